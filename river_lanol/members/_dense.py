"""A wide network for dense vectors, such as embeddings, which it sees whole."""

import math
from typing import Any

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.scalars import clamp, softmax, uniform
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_integer
from river_lanol._runtime.compiling import call_stage, kernel, stage
from river_lanol._runtime.fields import integer, link, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import above, maximum, total
from river_lanol._runtime.saving import public
from river_lanol._store import UNPACK, Store
from river_lanol._store.log import first_since

_LEAST_DENSE = 48  # numbers in a row
_BUDGET_PER_SLOT = 2**15  # bytes; its weights take a sixteenth of that
_BLOCKS, _UNITS = 4, 64
_TRAINED, _AVERAGED = range(2)
_USUAL_GAP = 1.5  # rows between two values of a dense feature
_LARGEST_Z = 5.0
_FIRST_SCALE, _BIAS, _LEAST_LENGTH = 0.7, 3.0, 30.0
_HIDDEN_RATE, _OUTPUT_RATE, _SLOPE_RATE = 3.0, 0.6, 1.3
_TARGET_RATE = 0.5  # times those, for a number
_DECAY, _SLOPE_DECAY, _MOST_DECAY = 0.1, 0.4, 0.002
_AVERAGED_SHARE, _MOST_AVERAGED = 0.25, 4000.0  # of the rows
_TURNS = 16  # rows, in which each weight is averaged once


class DenseState(MemberState):
    store = link(Store)
    dense_slots = size()  # the first slots, each with a row of weights; slot 0 has the bias
    dense_outputs = size()
    replays = integer()
    n_drawn = integer(at_most="dense_slots")  # 0 until a dense row has come
    hidden_layer = table(np.float32, "dense_slots", 2, _BLOCKS, _UNITS, used="n_drawn")
    output_layer = table(np.float32, "dense_outputs", 2, _BLOCKS, _UNITS)
    slopes = table(np.float32, "dense_outputs", 2, "chunks", _UNITS)
    network_code = scratch_integer()
    n_dense = scratch_integer()
    z = scratch(np.float32, "chunks", _UNITS)  # by slot
    linear_sums = scratch(np.float32, "dense_outputs")
    units = scratch(np.float32, "blocks", _UNITS)
    sums = scratch(np.float32, "dense_outputs")  # the outputs, and then their errors

    @property
    def chunks(self) -> int:
        return -(-int(self.dense_slots) // _UNITS)

    @property
    def blocks(self) -> int:
        return _BLOCKS if self.dense_slots else 0


_open = opener(DenseState)


@kernel
def _read(s: DenseState, end: int) -> None:
    inputs, n = s.inputs, 1
    for chunk in range(len(s.z)):
        s.z[chunk] = 0.0
    for i in range(inputs.n_values):
        slot = inputs.row_slots[i]
        if slot < end and inputs.rows_between[slot] < _USUAL_GAP and not inputs.is_category[slot]:
            z = clamp(standardised(inputs, slot, inputs.row_values[i]), _LARGEST_Z)
            s.z[slot >> 6, slot & 63], n = z, n + 1
    s.n_dense, s.z[0, 0] = n, _BIAS


@kernel
def _meet_slots(s: DenseState) -> None:
    """Draw the weights of new slots, if the row is dense."""
    end = min(s.inputs.n_slots, s.dense_slots)
    _read(s, end)
    if s.n_dense > _LEAST_DENSE:
        for slot in range(s.n_drawn, end):
            for unit in range(_BLOCKS * _UNITS):
                weight = (uniform(s.board) - 0.5) * _FIRST_SCALE * math.sqrt(12.0 / s.n_dense)
                for copy in range(2):
                    s.hidden_layer[slot, copy, unit // _UNITS, unit % _UNITS] = weight
        s.n_drawn = end


@kernel
def _forward(s: DenseState, copy: int) -> None:
    _read(s, s.n_drawn)
    for block in range(_BLOCKS):
        sums = s.hidden_layer[0, copy, block] * s.z[0, 0]
        for slot in range(1, s.n_drawn):
            z = s.z[slot >> 6, slot & 63]
            if z:
                sums += s.hidden_layer[slot, copy, block] * z
        s.units[block] = maximum(sums, 0.0)
    for output in range(s.inputs.n_outputs):
        sums = s.units[0] * s.output_layer[output, copy, 0]
        for block in range(1, _BLOCKS):
            sums += s.units[block] * s.output_layer[output, copy, block]
        s.sums[output], sums = total(sums), s.z[0] * s.slopes[output, copy, 0]
        for chunk in range(1, len(s.z)):
            sums += s.z[chunk] * s.slopes[output, copy, chunk]
        s.linear_sums[output] = total(sums)


@kernel
def _backward(s: DenseState, rate: float) -> None:
    """Take a gradient step, divided by the squared length of each layer's input."""
    length, spread = _LEAST_LENGTH, float(s.n_dense)
    for block in range(_BLOCKS):
        length += total(s.units[block] * s.units[block])
    for chunk in range(len(s.z)):
        spread += total(s.z[chunk] * s.z[chunk])
    for output in range(s.inputs.n_outputs):
        for chunk in range(len(s.z)):
            step = s.linear_sums[output] * rate * _SLOPE_RATE / spread
            s.slopes[output, _TRAINED, chunk] += s.z[chunk] * step
    for block in range(_BLOCKS):
        units, errors = s.units[block], s.units[block] * 0.0
        for output in range(s.inputs.n_outputs):
            if abs(s.sums[output]) > 1e-4:
                errors += s.output_layer[output, _TRAINED, block] * s.sums[output]
                step = s.sums[output] * rate * _OUTPUT_RATE / length
                s.output_layer[output, _TRAINED, block] += units * step
        changes = errors * above(units, 0.0) * (rate * _HIDDEN_RATE / spread)
        for slot in range(s.n_drawn):
            z = s.z[slot >> 6, slot & 63]
            if z:
                s.hidden_layer[slot, _TRAINED, block] += changes * z


@kernel
def _to_errors(s: DenseState, sums: Any, y: float) -> float:
    """Turn outputs into their errors, and return the size of the miss."""
    if not s.inputs.is_classifier:
        sums[0] = clamp(standardised(s.inputs, TARGET, y) - sums[0], 3.0) * _TARGET_RATE
        return 1.0
    softmax(sums, s.inputs.n_outputs, 10.0)
    for output in range(s.inputs.n_outputs):
        sums[output] = (output == y) - sums[output]
    return float(sums[int(y)])


@kernel
def _train(s: DenseState, row: int) -> None:
    inputs, store, y = s.inputs, s.store, s.store.row_targets[row]
    call_stage(store.code, store.own_address, UNPACK, row)
    if store.row_draws[row] < s.board.holdout.share:
        return
    _forward(s, _TRAINED)
    if _to_errors(s, s.sums, y) + _to_errors(s, s.linear_sums, y) > 0.01:
        _backward(s, min(store.row_weights[row] / inputs.usual_weight, 4.0))


@kernel
def _average(
    s: DenseState, layer: Any, n_rows: int, n_blocks: int, kept: float, follow: float
) -> None:
    for row in range(s.inputs.now % _TURNS, n_rows, _TURNS):
        for block in range(n_blocks):
            weights = layer[row, _TRAINED, block] = layer[row, _TRAINED, block] * kept + 1e-20
            layer[row, _AVERAGED, block] += (weights - layer[row, _AVERAGED, block]) * follow


@kernel
def _review(s: DenseState) -> None:
    """Train on some stored rows of the present law, and last on the newest."""
    board, store = s.board, s.store
    first = first_since(store, s.inputs.now - board.alarm.regime_rows)
    n_rows = max(store.n_rows - first, 1)
    for _ in range(s.replays):
        _train(s, store.n_rows - 1 - int(uniform(board) * n_rows))
    _train(s, board.place)
    # As under a prior, the decay counts for less the more rows there are.
    kept = 1.0 - min(_DECAY / n_rows, _MOST_DECAY) * _TURNS
    follow = min(_TURNS / min(n_rows * _AVERAGED_SHARE, _MOST_AVERAGED), 1.0)
    _average(s, s.hidden_layer, s.n_drawn, _BLOCKS, kept, follow)
    _average(s, s.output_layer, s.inputs.n_outputs, _BLOCKS, kept, follow)
    kept = 1.0 - min(_SLOPE_DECAY / n_rows, _MOST_DECAY) * _TURNS
    _average(s, s.slopes, s.inputs.n_outputs, len(s.z), kept, follow)


@stage
def run_network(address: int, step: int, unused: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _forward(s, _AVERAGED)
        for output in range(s.inputs.n_outputs):
            s.board.advice[output, s.first] = s.sums[output]
            s.board.advice[output, s.first + 1] = s.linear_sums[output]
    elif step == steps.RESET:
        s.n_drawn = 0
        for output in range(s.dense_outputs):
            for copy in range(2):
                for block in range(_BLOCKS):
                    s.output_layer[output, copy, block] = 0.0
                for chunk in range(len(s.z)):
                    s.slopes[output, copy, chunk] = 0.0
    elif step == steps.REVIEW and s.board.place >= 0:
        if s.n_drawn < min(s.inputs.n_slots, s.dense_slots):
            _meet_slots(s)
        if s.n_drawn:
            _review(s)


@stage
def run_dense(address: int, step: int, is_heard: int) -> None:
    """The network is a stage of its own, so that a model with few features never compiles it."""
    s = _open(address)
    if step == steps.ADVISE and not (s.n_drawn and is_heard):
        for output in range(s.inputs.n_outputs):
            s.board.advice[output, s.first] = s.board.advice[output, s.first + 1] = ASLEEP
    elif s.network_code:
        call_stage(s.network_code, address, step, 0)


@public("river_lanol.members")
class Dense(Member):
    """A network of 256 hidden units, and a linear model, on all the numbers of an embedding.

    It sleeps, at no cost, unless rows have 48 or more numbers that are usually there. It then sees
    up to 32 features for each MiB of `max_size`. For each new row it takes a normalised gradient
    step on that row and on some stored ones. Weights decay in proportion to 1 / rows, and it
    answers with their running average.

    Parameters
    ----------
    replays
        How many stored rows it trains on for each new one.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import river_lanol as lanol
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 100)))
    >>> y = X.sum(axis=1) > 0
    >>> model = lanol.NetForestClassifier(members=[lanol.members.Dense()], seed=1)
    >>> bool((model.predict_learn_many(X, y) == y)[3000:].mean() > 0.9)
    True

    References
    ----------
    Polyak and Juditsky, Acceleration of Stochastic Approximation by Averaging, SIAM Journal on
    Control and Optimization, 1992.
    """

    code = run_dense
    uses_memory = True

    def __init__(self, replays: int = 3) -> None:
        check_integer("replays", replays, 0, 1000)
        self.replays = replays

    def advice(self, task: Task) -> dict[str, float]:
        return {"Dense": 0.15, "Dense linear": 0.1}

    def new_state(self, task: Task) -> DenseState:
        return DenseState(replays=self.replays)

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        slots = min(shared["slots"], shared["budget"] // _BUDGET_PER_SLOT)
        is_wide = slots > _LEAST_DENSE
        return {"dense_slots": slots * is_wide, "dense_outputs": shared["outputs"] * is_wide}

    def wire(self, state: DenseState) -> None:
        state.network_code = run_network() if state.dense_slots else 0
