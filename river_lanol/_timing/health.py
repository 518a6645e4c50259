"""How a model's answers have fared as they were issued, and whether labels still find them."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, table
from river_lanol._runtime.tables import Tables
from river_lanol._timing.ledger import Ledger

logger = logging.getLogger("river_lanol")

_N_TOTALS = 10
(
    _LABELS,
    _MATCHED,
    _DELAY,
    _WEIGHT,
    _LOSS,
    _CONSTANT,
    _PREDICTION,
    _TARGET,
    _INTERVALS,
    _COVERED,
) = range(_N_TOTALS)
_BLOCK = 500  # labels. Two blocks forget a wild value at once, which a running mean would not
_HUGE = 1e100
_PATIENCE = 500  # labels without a note
_FIRST_PATIENCE = 1200  # a new service first gets the labels of rows from before its time
_ONE_MATCH_FOR = 50  # so many labels is enough for a model to go by
_MATCH_OUTWEIGHS = 9  # labels without a note
_LEAST_TURNS = 10  # from predictions to labels; a test set between two histories makes few


def watched_class(labels: Sequence[Any]) -> int:
    """Return the place of the class whose rate is followed: True or 1, or else the last one met."""
    return labels.index(True) if True in labels else max(len(labels) - 1, 0)


class Health(Tables):
    n_labels = integer()
    totals = table(np.float64, 2, _N_TOTALS)  # of the current block, and of the one before
    has_matched = integer(at_most=1)
    opened_by_last_label = integer()
    # The present spell of labels without a note.
    n_unmatched = integer()
    n_questions = integer()
    n_turns = integer()
    has_warned = integer(at_most=1)
    must_warn = integer(at_most=1)

    def summary(self, ledger: Ledger, is_classifier: bool) -> dict[str, Any]:
        """Return the keys of `health` that all estimators have. None stands for unknown."""
        totals = self.totals.sum(axis=0).tolist()

        def mean(total: int, count: int, power: float = 1.0) -> float | None:
            return (totals[total] / totals[count]) ** power if totals[count] else None

        power = 1.0 if is_classifier else 0.5
        return {
            "rows_learned": self.n_labels,
            "predictions_waiting": ledger.n_notes - ledger.n_vacant,
            "notes_dropped": ledger.n_dropped,
            "matched_share": mean(_MATCHED, _LABELS),
            "usual_delay": mean(_DELAY, _MATCHED),
            "metric": "log loss" if is_classifier else "RMSE",
            "loss": mean(_LOSS, _WEIGHT, power),
            "constant_loss": mean(_CONSTANT, _WEIGHT, power),
            "mean_prediction": mean(_PREDICTION, _WEIGHT),
            "mean_target": mean(_TARGET, _WEIGHT),
            "coverage": mean(_COVERED, _INTERVALS),
        }

    def warn(self, ledger: Ledger) -> None:
        """Log the warning that a kernel has asked for, if any."""
        if self.must_warn:
            self.must_warn = 0
            logger.warning(
                "Predictions are being made, but of late hardly any labels have matched them, "
                "so the model cannot judge its answers as it gave them. Their rows may have "
                "changed on the way: pass the same id= to predict and to learn (ids= for frames). "
                "If you do already, check that the ids agree, and that labels come within the %d "
                "predictions that are waiting.",
                ledger.n_notes - ledger.n_vacant,
            )


@kernel
def _follow_unmatched(s: Health, n_questions: int, is_matched: bool) -> None:
    patience = _PATIENCE if s.has_matched else _FIRST_PATIENCE
    if is_matched:
        s.has_matched, s.n_unmatched = 1, max(s.n_unmatched - _MATCH_OUTWEIGHS, 0)
        if s.n_unmatched == 0:
            s.n_questions = s.n_turns = 0
    elif not s.has_warned:
        s.n_unmatched += 1
        s.n_questions += n_questions
        s.n_turns += n_questions > 0
        if s.n_unmatched > 2 * s.n_questions:  # this is history
            s.n_unmatched = s.n_questions = s.n_turns = 0
        s.must_warn = s.has_warned = s.n_unmatched >= patience and s.n_turns >= _LEAST_TURNS


@kernel
def count_label(s: Health, ledger: Ledger, place: int, now: int) -> None:
    """Take in a label that comes after `now` others, and whose note is at `place`, or -1."""
    if s.totals[0, _LABELS] >= _BLOCK:
        s.has_warned &= 2.0 * s.totals[0, _MATCHED] < _BLOCK
        for total in range(_N_TOTALS):
            s.totals[1, total], s.totals[0, total] = s.totals[0, total], 0.0
    s.n_labels += 1
    s.totals[0, _LABELS] += 1.0
    if place >= 0:
        s.totals[0, _MATCHED] += 1.0
        s.totals[0, _DELAY] += now - ledger.times[place]
    _follow_unmatched(s, ledger.n_opened - s.opened_by_last_label, place >= 0)
    s.opened_by_last_label = ledger.n_opened


@kernel
def matches_are_rare(s: Health) -> bool:
    n_matched = s.totals[0, _MATCHED] + s.totals[1, _MATCHED]
    return bool(n_matched * _ONE_MATCH_FOR < s.totals[0, _LABELS] + s.totals[1, _LABELS])


@kernel
def _count_answer(
    s: Health, w: float, said: float, y: float, loss: float, constant_loss: float
) -> None:
    w = min(w, 1e12)
    s.totals[0, _WEIGHT] += w
    s.totals[0, _PREDICTION] += w * clamp(said, _HUGE)
    s.totals[0, _TARGET] += w * clamp(y, _HUGE)
    s.totals[0, _LOSS] += w * min(loss, _HUGE)
    s.totals[0, _CONSTANT] += w * min(constant_loss, _HUGE)


@kernel
def count_forecast(s: Health, w: float, said: float, y: float, mean: float) -> None:
    """Take in a regressor's answer as it was issued, beside the mean of the targets so far."""
    _count_answer(s, w, said, y, (said - y) * (said - y), (mean - y) * (mean - y))


@kernel
def count_probability(
    s: Health, w: float, of_label: float, frequency: float, of_watched: float, is_watched: bool
) -> None:
    """Take in the probabilities that were issued for a row's label and for the watched class."""
    loss, constant_loss = -math.log(max(of_label, 1e-6)), -math.log(max(frequency, 1e-6))
    _count_answer(s, w, of_watched, 1.0 * is_watched, loss, constant_loss)


@kernel
def count_interval(s: Health, is_covered: bool) -> None:
    s.totals[0, _INTERVALS] += 1.0
    s.totals[0, _COVERED] += is_covered
