"""From the records of older formats to today's, as pure functions on plain data.

A step changes the fields of an `Old` model in place. It need not add what is new or remove what is
gone: a field that a part lacks comes from an untrained part, and one that nothing declares is
dropped. So a step only renames, converts or moves what was learned.
"""

from collections.abc import Mapping
from typing import Any

from river_lanol._upgrade import core, format_1, labels, series, store
from river_lanol._upgrade.old import Old

_STEPS = (
    core.upgrade,
    labels.upgrade,
    series.upgrade,
    store.upgrade,
)


def upgraded(learned: Mapping[str, Any]) -> Old:
    """Take what a model of formats 1 to 4 has learned. Formats 2 and 3 only lack a few fields."""
    old = format_1.split(learned) if "tables" in learned else Old.of_records(learned)
    for step in _STEPS:
        step(old)
    return old
