"""Which zeros of a frame stand for features that its rows, as dicts, would leave out.

River's transformers leave words and indicators out of a dict, but write 0 in a frame. Only pandas
marks such columns, and `OneHotEncoder` marks them alike whether or not its dicts hold zeros. So
what the model has met decides first, and a column's type or shape only where that says nothing.
"""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from river_lanol._inputs.frames import Floats
from river_lanol._inputs.vocabulary import Vocabulary

Flags = NDArray[np.bool_]

# A dense table is all but sure to have no staircase of this size.
_FEWEST_WORDS = 16
_FEWEST_STEPS = 4


class Habits(NamedTuple):
    """What the learned rows have shown of each feature, by slot. Kernels keep the record."""

    held_zero: Flags
    was_absent: Flags  # from a row after its first


class Past(NamedTuple):
    """What a model knows of each of some columns."""

    is_known: Flags
    is_sparse: Flags
    held_zero: Flags
    was_absent: Flags

    @classmethod
    def of(cls, names: Sequence[Hashable], vocabulary: Vocabulary, habits: Habits) -> "Past":
        found = map(vocabulary.slots.get, names, itertools.repeat(-1))
        slots = np.fromiter(found, np.int64, len(names))
        is_sparse = np.fromiter(map(vocabulary.sparse.__contains__, names), bool, len(names))
        is_known = slots >= 0
        held_zero, was_absent = (flags[slots] & is_known for flags in habits)
        return cls(is_known, is_sparse, held_zero, was_absent)

    def omits_zeros(self) -> Flags:
        return self.is_sparse | (self.was_absent & ~self.held_zero)


def absent_in_sparse(past: Past, is_one_hot: Flags) -> Flags:
    """Say which of pandas' sparse columns mean absent by 0: all but those whose dicts spell it."""
    spells_zeros = past.held_zero & ~past.was_absent
    if (spells_zeros & is_one_hot).any():  # the newest level has had no row in which to be 0
        spells_zeros |= is_one_hot & past.is_known & ~past.omits_zeros()
    return ~spells_zeros


def absent_in_dense(past: Past, names: Sequence[Any], dtypes: list[Any], matrix: Floats) -> Flags:
    """Say which numeric columns from polars or pyarrow, with no sparse type, mean absent by 0."""
    lowest: Floats = matrix.min(axis=0)  # NaN if there are nulls, which then are the absences
    has_zero = (lowest == 0) & ~past.held_zero
    if not has_zero.any():
        return past.is_sparse
    kinds = [nw.Int8, nw.Int64, nw.Float64]  # of indicators, counts and TF-IDF
    kind_of = {kind: i for i, kind in enumerate(kinds)}
    kind: NDArray[np.int64] = np.array([kind_of.get(type(dtype), -1) for dtype in dtypes])
    could_be: Flags = (lowest >= 0) & ~past.held_zero & (kind >= 0)
    suspects: Flags = has_zero & could_be & past.omits_zeros()
    # One feature with gaps may meet its first 0 by chance.
    if suspects.any() and np.sum(suspects | (has_zero & could_be & ~past.is_known)) > 1:
        is_output: Flags = np.isin(kind, kind[suspects])
        return past.is_sparse | (could_be & is_output)
    is_nonzero = matrix != 0
    is_shaped = _word_columns(is_nonzero, np.where(could_be & (kind > 0), kind, 0))
    is_flag = could_be & (kind == 0) & (matrix.max(axis=0) <= 1)
    is_shaped |= _one_hot_columns(is_nonzero, names, is_flag)
    return past.is_sparse | (is_shaped & (suspects | ~past.is_known))


def _word_columns(is_nonzero: Flags, kind: NDArray[np.int64]) -> Flags:
    """Find runs of one kind that are mostly 0, and in order of first appearance, as words come."""
    first = is_nonzero.argmax(axis=0)
    kind = np.where(is_nonzero.any(axis=0), kind, 0)
    breaks = np.flatnonzero((np.diff(first) < 0) | (np.diff(kind) != 0)) + 1
    found = np.zeros(len(kind), bool)
    for start, stop in itertools.pairwise([0, *breaks.tolist(), len(kind)]):
        if kind[start] and stop - start >= _FEWEST_WORDS:
            has_steps = len(np.unique(first[start:stop])) >= _FEWEST_STEPS
            found[start:stop] = has_steps and is_nonzero[:, start:stop].mean() < 0.5
    return found


def _one_hot_columns(is_nonzero: Flags, names: Sequence[str], is_flag: Flags) -> Flags:
    """Find the flags named `feature_level`, if a feature has one of several levels in each row."""
    groups: dict[str, list[int]] = {}
    for i in np.flatnonzero(is_flag).tolist():
        feature, underscore, _ = names[i].rpartition("_")
        if underscore:
            groups.setdefault(feature, []).append(i)
    found = np.zeros(len(names), bool)
    if any(len(at) > 1 and (is_nonzero[:, at].sum(axis=1) == 1).all() for at in groups.values()):
        found[list(itertools.chain(*groups.values()))] = True
    return found
