"""Some of the user's own values, so that a row of numbers can become a dict again.

The tables hold a category only as a hash, and a date as seconds. River models need the real thing.
"""

import datetime
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from river_lanol._inputs.vocabulary import Vocabulary

Spellings = dict[Hashable, dict[float, Any]]  # by feature and code; one example for a number

_FEWEST_LEVELS, _MOST_LEVELS = 4, 64
_LONGEST_TEXT = 200
_BUDGET_PER_FEATURE, _BUDGET_PER_LEVEL = 2**19, 2**15  # bytes
_FEWEST_FEATURES = 4
_EPOCH = datetime.datetime(1970, 1, 1)


def note_spellings(
    spellings: Spellings, vocabulary: Vocabulary, x: Mapping[Any, Any], budget: int
) -> None:
    """Keep the first levels of each category, and the type of other values that are no floats."""
    room = max(budget // _BUDGET_PER_FEATURE, _FEWEST_FEATURES)
    n_levels = min(max(budget // _BUDGET_PER_LEVEL, _FEWEST_LEVELS), _MOST_LEVELS)
    for name, value in x.items():
        is_category, known = name in vocabulary.categories, spellings.get(name, {})
        if is_category:
            is_wanted = len(known) < n_levels and (bool(known) or len(spellings) < 2 * room)
        else:
            is_wanted = not known and len(spellings) < room and not isinstance(value, float)
        if is_wanted and name in vocabulary.slots:
            number = vocabulary.read(name, value, is_category)[0]
            if number == number:
                known[number] = value[:_LONGEST_TEXT] if isinstance(value, str) else value
                spellings[name] = known


def spelt(known: Mapping[float, Any], number: float, is_category: bool) -> Any:
    """Return the value behind a number. A level that was not kept becomes one that was."""
    if number in known or not known:
        return known.get(number, None if is_category else number)
    values = list(known.values())
    like = values[int(number) % len(values)]
    if is_category:
        return like
    if isinstance(like, datetime.date | np.datetime64):
        moment = _EPOCH + datetime.timedelta(seconds=number)
        if zone := getattr(like, "tzinfo", None):
            return moment.replace(tzinfo=datetime.UTC).astimezone(zone)
        return moment.date() if type(like) is datetime.date else moment
    if isinstance(like, datetime.timedelta | np.timedelta64):
        return datetime.timedelta(seconds=number)
    if isinstance(like, bool | np.bool_) and number in (0.0, 1.0):
        return bool(number)
    return int(number) if isinstance(like, int | np.integer) and number.is_integer() else number
