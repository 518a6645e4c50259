"""The Groups member: the last labels of a shop, a customer, or a shop on Mondays."""

from collections.abc import Sequence

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP
from river_lanol._ensemble.member import Member, Task
from river_lanol._math import buckets
from river_lanol._math.buckets import FIRST_BUCKETS
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import read_numbers
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.saving import public
from river_lanol.members._groups import groupings, labels
from river_lanol.members._groups.groupings import FIRST_MEAN
from river_lanol.members._groups.labels import BEFORE, NOW, Labels
from river_lanol.members._recent import FULLEST_ADVICE

_PRIOR_MASS = 1 / 15  # of a horizon: the rows' worth of belief in the base, for a long mean
_open = opener(Labels)


@kernel
def _advise(s: Labels) -> None:
    advice = s.board.advice
    groupings.read_groups(s)
    for kind in range(2):
        grouping, lane, base = s.best[kind], s.best_lanes[kind], advice[0, s.bases[0]]
        key = groupings.key_of(s, kind, grouping)
        bucket = buckets.find_bucket(s.hashed, key) if key and lane else 0
        step = groupings.shares(s, kind, grouping) * labels.gaps(s, bucket, NOW, base)
        advice[0, s.first + kind] = base + step[lane] if lane else ASLEEP


@kernel
def _take_label(s: Labels, is_test: bool) -> None:
    """Score each grouping on the row, and unless it is a test, note its label in each group."""
    board, n_noted = s.board, 0
    base = board.issued[0, s.bases[0]] if board.is_late else board.advice[0, s.bases[0]]
    # History is scored by its tests. After a change of frame, the base is in the old one.
    is_scored = base != ASLEEP and (is_test or not (s.timing.is_history or s.inputs.n_changes))
    for i in range(s.n_present):
        for kind in range(2):
            key = groupings.key_of(s, kind, s.present[i])
            if key == 0:
                continue
            bucket = buckets.find_bucket(s.hashed, key)
            is_due = is_test or labels.recall_means(s, bucket)
            if is_scored and is_due:
                gaps = labels.gaps(s, bucket, NOW if is_test else BEFORE, base)
                groupings.score(s, kind, s.present[i], gaps, board.target - base)
            if not is_test:
                labels.note(s, bucket if bucket else buckets.claim_bucket(s.hashed, key))
                n_noted += 1
    buckets.make_room(s.hashed, n_noted)


@stage
def run_groups(address: int, step: int, unused: int) -> None:
    s = _open(address)
    board = s.board
    if board.has_series and step != steps.REFRAME and step != steps.RESET:
        if step == steps.ADVISE:
            board.advice[0, s.first] = board.advice[0, s.first + 1] = ASLEEP
        s.n_present = 0
    elif step == steps.ADVISE:
        _advise(s)
    elif step == steps.JUDGE and board.is_test:
        _take_label(s, True)
    elif step == steps.REVIEW:  # not at LEARN, where the first targets have no frame yet
        if not board.is_held:
            _take_label(s, False)
        groupings.review(s)
    elif step == steps.REFRAME:
        labels.reframe(s)
        groupings.meet_columns(s)
    elif step == steps.RESET:
        buckets.clear_buckets(s.hashed)
        groupings.begin(s)


@public("river_lanol.members")
class Groups(Member):
    """For a regressor: the last labels of the row's own shop, customer or other group.

    It finds the category or whole number whose groups best correct the members before it, and the
    best partner for that: another category, the time of day, the hour of the week or the month.

    A group's mean m moves by (y − m) / horizon. The advice is base + b · (m − base), where least
    squares finds b. It needs no dates, and sleeps while `Series` follows the rows.

    Parameters
    ----------
    horizons
        One or two running means for each group: about how many of its labels each covers.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestRegressor(members=[lanol.members.Groups()], seed=1)
    >>> evaluate.progressive_val_score(datasets.ChickWeights(), model, metrics.MAE())
    MAE: 2...

    References
    ----------
    Brown, Statistical Forecasting for Inventory Control, 1959.
    """

    code = run_groups
    builds_on = (FULLEST_ADVICE,)

    def __init__(self, horizons: Sequence[float] = (1, 8)) -> None:
        self.horizons = read_numbers("horizons", horizons, 1.0, labels.MOST_MASS)
        if len(horizons) > 2:
            raise ValueError(f"horizons takes one or two numbers, not {len(horizons)}.")

    def advice(self, task: Task) -> dict[str, float]:
        return {} if task.is_classifier else {"Groups": 0.1, "Groups paired": 0.1}

    def new_state(self, task: Task) -> Labels:
        s = Labels(buckets=FIRST_BUCKETS, n_buckets=FIRST_BUCKETS)
        horizons = np.resize(self.horizons, 2)
        s.rates[0, FIRST_MEAN:], s.prior_masses[0, FIRST_MEAN:] = (
            1 / horizons,
            (horizons - 1) * _PRIOR_MASS,
        )
        return s
