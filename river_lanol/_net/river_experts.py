"""Any River model as the expert of each ball, between the same net and combiner kernels."""

import copy
import math
import sys
from typing import Any

import numpy as np

from river_lanol._ensemble.member import External, forecast_of
from river_lanol._net.fits import is_credible
from river_lanol._runtime import checks

_SAMPLED = 16  # experts weighed at each review of their size
_REVIEW_EVERY = 512  # rows; weighing an expert costs as much as teaching it many
_SIZE_STEP = 1.25
_BYTES_PER_DICT = 80
_LONGEST_SILENCE = 500  # rows of a ball without credible advice, before its expert starts anew
_MARGIN = 1.2  # on the measured size, for growth until the next review


def _size_of(model: Any) -> int:
    # A copy has no slack left from its past, so a resumed model measures the same.
    copies: dict[int, Any] = {}
    n_bytes = int(copy.deepcopy(model, copies)._raw_memory_usage)
    # CPython sizes an object's dict by how many of its class the process has made.
    for each in copies.values():
        if type(attributes := getattr(each, "__dict__", None)) is dict:
            n_bytes += _BYTES_PER_DICT + 8 * len(attributes) - sys.getsizeof(attributes)
    return n_bytes


def _rounded(n_bytes: float) -> int:
    return int(_SIZE_STEP ** math.ceil(math.log(n_bytes, _SIZE_STEP)))


class RiverExperts(External):
    needs_route = True

    def __init__(self, expert: Any, engine: Any, part: str) -> None:
        self.model, self.engine, self.part, self.net = (
            expert.clone(),
            engine,
            part,
            engine.parts[part],
        )
        self.experts: dict[int, Any] = {}  # by ball id
        self.silences: dict[int, int] = {}
        self.silent: set[int] = set()  # on the row last asked about
        engine.bytes_beside[part] = _rounded(2 * _size_of(self.model))

    def _awake_ids(self) -> list[int]:
        s = self.net
        return s.ball_id[s.path[0, : s.path_length[0]]].tolist()  # type: ignore[no-any-return]

    def ask(self, x: Any) -> None:
        inputs, ids = self.engine.inputs, self._awake_ids()
        experts = [self.experts.get(ball, self.model) for ball in ids]
        experts += [self.model] * (self.net.n_awake - len(experts))
        advice = self.net.advice[0, :, :, 0]
        advice[:] = math.nan
        for level, expert in enumerate(experts):
            forecast = forecast_of(expert, x, self.engine)
            is_screened = forecast and self.net.notes_advice and not inputs.is_classifier
            if not is_screened or is_credible(inputs, forecast[0]):
                advice[level, : len(forecast)] = forecast
        self.silent = {ball for ball, said in zip(ids, advice) if np.isnan(said[:1]).all()}

    def _has_failed(self, ball: int) -> bool:
        """Count a ball's rows of silence. The paper's rules keep their experts whatever happens."""
        n_rows = self.silences.pop(ball, 0) + 1
        if ball in self.silent and self.net.notes_advice and n_rows < _LONGEST_SILENCE:
            self.silences[ball] = n_rows
        return ball in self.silent and n_rows >= _LONGEST_SILENCE

    def teach(self, x: Any, y: Any, w: float) -> None:
        s, inputs, parent, awake = self.net, self.engine.inputs, self.model, []
        for ball in self._awake_ids():
            if self._has_failed(ball):
                self.experts[ball] = copy.deepcopy(self.model)
            elif ball not in self.experts:
                # An adaptive net trusts a new ball as it does the parent, so it must start as good.
                self.experts[ball] = copy.deepcopy(self.model if inputs.is_euclidean else parent)
            parent = self.experts[ball]
            awake.append(parent)
        for expert in awake:
            expert.learn_one(x, y, **({} if w == 1.0 else {"w": w}))
        if inputs.now & (inputs.now - 1) == 0 or inputs.now % _REVIEW_EVERY == 0:
            self._review_size()
        elif len(self.experts) > s.n_balls + s.balls // 16:
            self._drop_recycled()

    def _drop_recycled(self) -> None:
        ids = sorted(self.net.ball_id[: self.net.n_balls].tolist())
        self.experts = {ball: self.experts[ball] for ball in ids if ball in self.experts}
        self.silences = {ball: self.silences[ball] for ball in ids if ball in self.silences}

    def _review_size(self) -> None:
        """Fit the number of balls to the size of their experts."""
        self._drop_recycled()
        engine, experts = self.engine, list(self.experts.values())
        # The oldest have seen the most rows, so they are weighed one by one.
        oldest, rest = experts[: _SAMPLED // 4], experts[_SAMPLED // 4 :]
        sample = rest[:: len(rest) // _SAMPLED + 1]
        n_bytes = sum(map(_size_of, sample)) * len(rest) / max(len(sample), 1)
        mean = max(_MARGIN * (n_bytes + sum(map(_size_of, oldest))) / max(len(experts), 1), 1.0)
        rounded, assumed = _rounded(mean), engine.bytes_beside[self.part]
        if rounded <= assumed / _SIZE_STEP**2 or mean > _MARGIN * assumed:
            engine.bytes_beside[self.part] = rounded
            engine.refit(engine.inputs.slots, engine.inputs.outputs)
            self._drop_recycled()

    def save(self) -> dict[str, Any]:
        n_bytes = self.engine.bytes_beside[self.part]
        experts, silences = copy.deepcopy(self.experts), dict(self.silences)
        return {"experts": experts, "expert_bytes": n_bytes, "silences": silences}

    def load(self, saved: dict[str, Any]) -> None:
        checks.check_integer("expert_bytes", saved["expert_bytes"], 1, 2**62)
        self.experts, self.engine.bytes_beside[self.part] = (
            dict(saved["experts"]),
            saved["expert_bytes"],
        )
        self.silences = dict(saved["silences"])
        if any(type(expert) is not type(self.model) for expert in self.experts.values()):
            raise ValueError("its experts are not copies of `expert`")
