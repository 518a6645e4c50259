"""A `Mixer` as the rule of a `Panel`."""

import numpy as np
from numpy.typing import NDArray

from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import real, scratch, scratch_integer, table
from river_lanol.combiners import _mixer
from river_lanol.combiners._mixer import LEDGER, PRIOR, ROUNDS, SPREAD, STANDING
from river_lanol.combiners._panel import MIX, RULE, UPDATE, Panel
from river_lanol.combiners._running import forget_scale


class MixerPanel(_mixer.Mixer, Panel):
    most_experts = 20_000

    rounds = real()
    loss_rate = real()  # what given losses are multiplied by
    standings = table(np.float64, "awake", LEDGER, used="n_experts")
    n_awake = scratch_integer()
    positions = scratch(np.int64, "awake")  # where in the row each awake expert stands

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.standings[: len(slots)] = self.standings[slots]
        super().keep(slots)

    def add_experts(self, n: int) -> None:
        # A prior of 0 marks a slot that `fresh` is to fill in the expert's first round.
        self.standings[self.n_experts : self.n_experts + n] = 0.0
        super().add_experts(n)

    def verify(self) -> None:
        super().verify()
        standings = self.standings[: self.n_experts]
        if (standings[:, [SPREAD, ROUNDS, PRIOR]] < 0).any() or self.rounds < 0:
            raise ValueError("its standings hold a negative count")
        if self.mix_rule == _mixer.FIXED_SHARE and (standings[:, STANDING] < 0).any():
            raise ValueError("its standings hold a negative weight")


_open = opener(MixerPanel)


@kernel
def _mix(s: MixerPanel, n: int) -> None:
    awake = newcomers = 0
    for i in range(n):
        s.rule_weights[i] = 0.0
        if s.admitted[i] == s.admitted[i]:
            slot = s.slots[i]
            if slot >= 0 and s.standings[slot, PRIOR] > 0.0:
                s.hand[awake] = s.standings[slot]
            else:
                _mixer.fresh(s, awake, -1, s.row_priors[i])
                newcomers += slot < 0
            if s.mix_rule == _mixer.FTRL or s.mix_rule == _mixer.OMD:
                s.hand[awake, ROUNDS] = s.rounds  # one clock for all, sleepers included
            s.forecasts[awake] = s.row[i]
            s.positions[awake] = i
            awake += 1
    s.mix_crowd[0], s.n_awake = s.n_met + newcomers, awake
    _mixer.weigh(s, awake)
    for i in range(awake):
        s.rule_weights[s.positions[i]] = s.shares[i]
    s.mixes[0, RULE] = _mixer.blend(s, awake) if awake else s.mean


@kernel
def _update(s: MixerPanel, awake: int) -> None:
    s.mix_delay, s.mix_shrinkage = s.delay, 1.0
    if s.target == s.target:
        _mixer.update_as_issued(s, awake, s.target, s.weight, s.issued[0, RULE])
    else:
        for i in range(awake):
            s.mix_losses[i] = s.loss_rate * s.forecasts[i]
        _mixer.charge(s, awake, s.weight, _mixer.mean_loss(s, awake))
    if s.mix_shrinkage < 1.0:  # the sleepers' too
        for slot in range(s.n_experts):
            _mixer.shrink_regrets(s, s.standings, slot)
    for i in range(awake):
        s.standings[s.slots[s.positions[i]]] = s.hand[i]
    s.rounds += s.weight


@stage
def _rule(address: int, n: int, step: int) -> None:
    s = _open(address)
    if step == MIX:
        _mix(s, n)
    elif step != UPDATE:
        forget_scale(s)
        s.rounds = s.mix_record = 0.0
        for slot in range(s.n_experts):
            s.standings[slot, PRIOR] = 0.0
    elif s.n_awake:
        _update(s, s.n_awake)


MixerPanel.rule = staticmethod(_rule)
