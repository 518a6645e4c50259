"""Series' hashed levels name no series. The forest rebuilds them from its stored rows."""

from river_lanol._upgrade.old import Old, rename


def upgrade(old: Old) -> None:
    for levels in old.of_kind("Series"):
        levels.clear()
    for groups in old.of_kind("Groups"):
        rename(groups, prior_masses="leans")
    rename(old.parts.get("member quantiles", {}), skew_slopes="leanings")
