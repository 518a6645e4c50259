"""A frame's rows for the kernels, in any order, with the slots that the vocabulary has now."""

import itertools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from river_lanol._inputs import frames, zeros
from river_lanol._inputs.entries import Entries, Indices
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.values import Clock, name_code
from river_lanol._inputs.vocabulary import Unknown, Vocabulary
from river_lanol._runtime.checks import shown

_FIRST_LOOK = 16  # rows searched for a new feature at first, and eight times as many each time


class Batch:
    """A frame, read in full, or refused, before anything is learned from it.

    It follows the vocabulary by itself. While that stands still, threads may share a batch.
    """

    def __init__(
        self, X: Any, vocabulary: Vocabulary, habits: zeros.Habits, learned: Any = None
    ) -> None:
        """`learned` marks the rows that will be learned. Without it, the frame is only asked."""
        self.vocabulary, self.learned = vocabulary, learned
        entries = self._entries = Entries(frames.read_frame(X), vocabulary, habits, learned)
        self.frame, self.n_rows = entries.frame, entries.n_rows
        self._lengths = np.diff(entries.starts)
        self.widest = int(self._lengths.max(initial=0))  # the most entries in a row
        self._has_placeholders = bool(entries.is_placeholder.any())
        self._look_up_all()
        if learned is None and self._n_unknown == len(entries.names):
            self._check_acquaintance(habits)

    def _check_acquaintance(self, habits: zeros.Habits) -> None:
        """Refuse a frame of strange columns, unless it may well be a few texts of new words."""
        entries, known = self._entries, list(self.vocabulary.slots)
        is_dense = 2 * len(entries.values) > self.n_rows * len(entries.names)
        if not known or not is_dense or entries.sparse:
            return
        if not entries.categories and (entries.values >= 0).all():
            if zeros.Past.of(known, self.vocabulary, habits).omits_zeros().mean() > 0.5:
                return
        raise ValueError(
            f"The model has learned none of the frame's columns, {shown(entries.column_names)}. "
            f"It knows {shown([name for name in known if type(name) is not Clock])}. Rename the "
            "columns to match."
        )

    def _look_up_all(self) -> None:
        known = self.vocabulary.slots
        slots = [known[k] if k in known else -1 - name_code(k) for k in self._entries.names]
        self._slots = np.array(slots, np.int64)
        self._n_unknown = int(np.count_nonzero(self._slots < 0))
        self._n_known, self._n_removed = len(known), self.vocabulary.n_removed

    def _follow_vocabulary(self) -> None:
        known = self.vocabulary.slots
        if self._n_removed != self.vocabulary.n_removed:
            self._look_up_all()
        elif self._n_known != len(known):
            for name, slot in itertools.islice(reversed(known.items()), len(known) - self._n_known):
                if (feature := self._entries.index.get(name)) is not None:
                    self._slots[feature] = slot
                    self._n_unknown -= 1
            self._n_known = len(known)

    def _places(self, indices: Indices) -> tuple[Any, Any]:
        """Return where some rows' entries lie in the frame's, and where each row's end."""
        starts = self._entries.starts
        if len(indices) == 1:
            row = indices[0]
            return slice(starts[row], starts[row + 1]), self._lengths[row : row + 1]
        lengths = self._lengths[indices]
        ends = lengths.cumsum()
        shifts = (starts[indices] - ends + lengths).repeat(lengths)
        return shifts + np.arange(len(shifts)), ends

    def copy_into(self, rows: Rows, indices: Indices) -> None:
        """Lay some rows out as `Vocabulary.encode` would. Each may need `widest` entries."""
        self._follow_vocabulary()
        entries, (places, ends) = self._entries, self._places(indices)
        slots, values = self._slots[entries.features[places]], entries.values[places]
        if self._has_placeholders:
            values = np.where(entries.is_placeholder[places] & (slots < 0), math.nan, values)
        rows.starts[1 : len(indices) + 1] = ends
        rows.slots[: len(slots)], rows.values[: len(slots)] = slots, values

    def _is_new(self, places: Any) -> zeros.Flags:
        is_new: zeros.Flags = self._slots[self._entries.features[places]] < 0
        return is_new & ~self._entries.is_placeholder[places] if self._has_placeholders else is_new

    def count_unknown(self) -> int:
        """Return how many features without a slot the rows that will be learned bring."""
        self._follow_vocabulary()
        if not self._n_unknown:
            return 0
        is_new = self._is_new(slice(None)) & self.learned.repeat(self._lengths)
        return int(np.count_nonzero(np.bincount(self._entries.features[is_new])))

    def first_novel(self, indices: Indices) -> int:
        """Return the place in `indices` of the first row with a new feature, or their number."""
        self._follow_vocabulary()
        start, n = 0, _FIRST_LOOK
        while self._n_unknown and start < len(indices):
            places, ends = self._places(indices[start : start + n])
            if len(new := self._is_new(places).nonzero()[0]):
                return start + int(ends.searchsorted(new[0], "right"))
            start, n = start + n, 8 * n
        return len(indices)

    def introduce(self, row: int) -> tuple[Unknown, set[int]]:
        """Return a row's features without a slot, and the slots of the others.

        They must be admitted next, since the vocabulary now notes what the frame declares of them.
        """
        self._follow_vocabulary()
        entries, vocabulary = self._entries, self.vocabulary
        places = slice(entries.starts[row], entries.starts[row + 1])
        features = entries.features[places]
        names = [entries.names[i] for i in features[self._is_new(places)].tolist()]
        vocabulary.categorical.update(entries.categorical.intersection(names))
        vocabulary.sparse.update(entries.sparse.intersection(names))
        unknown = {name: name in entries.categories for name in names}
        return unknown, set(self._slots[features].tolist())

    def dicts(self) -> list[dict[Hashable, Any]]:
        """Return each row as the dict that the row loop would have been given."""
        return self._entries.dicts()
