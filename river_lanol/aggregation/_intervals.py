"""Prediction intervals from the quantiles of recent errors."""

import bisect
import collections
import math
from collections.abc import Iterable

WINDOW = 1000  # errors


class RecentErrors:
    """Targets less their predictions, in order of arrival and in order of size."""

    def __init__(self, errors: Iterable[float] = ()) -> None:
        self.arrived = collections.deque(errors, maxlen=WINDOW)
        self._ranked = sorted(self.arrived)

    def add(self, error: float) -> None:
        """Take in an error, and drop the oldest if the window is full."""
        if len(self.arrived) == WINDOW:
            del self._ranked[bisect.bisect_left(self._ranked, self.arrived[0])]
        self.arrived.append(error)
        bisect.insort(self._ranked, error)

    def margins(self, confidence_level: float) -> tuple[float, float]:
        """Return what to add to a prediction for each end, by the conformal ranks."""
        if not self._ranked:
            return 0.0, 0.0
        rank = max(math.floor((len(self._ranked) + 1) * (1 - confidence_level) / 2), 1)
        return min(self._ranked[rank - 1], 0.0), max(self._ranked[-rank], 0.0)
