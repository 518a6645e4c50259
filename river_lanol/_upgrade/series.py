"""Series' records in place of hashed levels, which name no series and so cannot be carried over."""

from river_lanol._upgrade.old import Old


def upgrade(old: Old) -> None:
    for levels in old.of_kind("Series"):
        levels.clear()
