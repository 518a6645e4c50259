"""Any River model as the expert of each ball, between the same net and combiner kernels."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble.batches import check_batch
from river_lanol._ensemble.engine import Ends
from river_lanol._inputs import frames
from river_lanol._inputs.batch import Batch
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import PREDICT
from river_lanol._learner.engine import LearnerEngine
from river_lanol._learner.kernels import ROUTE
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress, learn_in_chunks, uninterrupted

_SAMPLED = 16  # experts weighed at each review of their size
_REVIEW_EVERY = 512  # rows; weighing an expert costs as much as teaching it many
_SIZE_STEP = 1.25
_ROWS_PER_CHUNK = 64


def _size_of(model: Any) -> int:
    # A copy has no slack left from its past, so a resumed model measures the same.
    return int(copy.deepcopy(model)._raw_memory_usage)


class RiverExpertsEngine(LearnerEngine):
    def __init__(self, expert: Any, *args: Any) -> None:
        self.blank = expert.clone()
        self.experts: dict[int, Any] = {}  # by ball id
        self.expert_bytes = 2 * _size_of(self.blank)
        self.takes_weights = checks.takes_weight(expert)
        super().__init__(*args)

    def bytes_beside_ball(self) -> int:
        return self.expert_bytes

    def refitted(self) -> None:
        super().refitted()
        s = self.tables
        self.path, self.ball_id, self.advice = s.path[0], s.ball_id, s.advice[0, :, :, 0]

    def _awake_ids(self) -> list[int]:
        return self.ball_id[self.path[: self.tables.path_length[0]]].tolist()  # type: ignore[no-any-return]

    def _ask_experts(self, x: Any) -> None:
        """Route the reader's row and fill in the advice. NaN puts an expert to sleep."""
        self.run(self.address, self.reader.address, 1, ROUTE)
        experts = [self.experts.get(ball, self.blank) for ball in self._awake_ids()]
        experts += [self.blank] * (self.tables.n_awake[0] - len(experts))
        self.advice[:] = math.nan
        for level, expert in enumerate(experts):
            if not self.is_classifier:
                forecast = expert.predict_one(x)
                if forecast is not None and math.isfinite(forecast):
                    self.advice[level] = forecast
                continue
            try:
                proba = expert.predict_proba_one(x) or {}
            except NotImplementedError:
                proba = {expert.predict_one(x): 1.0}
            shares = [proba.get(label) or 0.0 for label in self.labels]
            if 0.0 < (mass := sum(shares)) < math.inf:
                self.advice[level, : len(shares)] = np.divide(shares, mass)

    def predict(self, x: Any, mode: int = PREDICT) -> Any:
        reader = self.reader
        if not reader.shortcut(x, reader.values):
            reader.read(x)
        self._ask_experts(x)
        self.run(self.address, reader.address, 1, mode)
        return reader.answers

    def _check_weight(self, w: float) -> None:
        if w not in (0.0, 1.0) and not self.takes_weights:
            raise ValueError(
                f"The weight w is {checks.shown(w)}, but {self.blank} takes no weights. Leave w "
                "out, or choose an expert whose learn_one takes it."
            )

    def learn(self, x: Any, y: Any, w: float, issued: Ends | None = None) -> None:
        self._check_weight(w)
        with self.lock:
            if hasattr(x, "keys") and not self.vocabulary.slots.keys() >= x.keys():
                # If the experts refuse a new feature, they must do so before its kind is settled.
                self.predict(x)
            super().learn(x, y, w, issued)

    def step(self, x: Any, y: Any, mode: int) -> None:
        self._ask_experts(x)
        s, w = self.tables, self.reader.weights[0]
        super().step(x, y, mode | PREDICT)
        parent, awake = self.blank, []
        for ball in self._awake_ids():
            if ball not in self.experts:
                # An adaptive net trusts a new ball as it does the parent, so it must start as good.
                self.experts[ball] = copy.deepcopy(self.blank if s.is_euclidean else parent)
            parent = self.experts[ball]
            awake.append(parent)
        for expert in awake:
            expert.learn_one(x, y, **({} if w == 1.0 else {"w": w}))
        if s.now & (s.now - 1) == 0 or s.now % _REVIEW_EVERY == 0:
            self._review_size()
        elif len(self.experts) > s.n_balls + s.balls // 16:
            self.experts = self._live_experts()

    def _live_experts(self) -> dict[int, Any]:
        ids = sorted(self.ball_id[: self.tables.n_balls].tolist())
        return {ball: self.experts[ball] for ball in ids if ball in self.experts}

    @uninterrupted()  # or a kernel could be left with the address of freed tables
    def _review_size(self) -> None:
        """Drop the experts of recycled balls, and fit the number of balls to the others' size."""
        self.experts = self._live_experts()
        experts = list(self.experts.values())
        # The oldest have seen the most rows, so they are weighed one by one.
        oldest, rest = experts[: _SAMPLED // 4], experts[_SAMPLED // 4 :]
        sample = rest[:: len(rest) // _SAMPLED + 1]
        n_bytes = sum(map(_size_of, oldest)) + sum(map(_size_of, sample)) * len(rest) / max(
            len(sample), 1
        )
        mean = max(1.2 * n_bytes / max(len(experts), 1), 1.0)
        rounded = int(_SIZE_STEP ** math.ceil(math.log(mean, _SIZE_STEP)))
        if not self.expert_bytes / _SIZE_STEP**2 < rounded <= self.expert_bytes:
            self.expert_bytes = rounded
            self.refit(self.tables.slots, self.tables.outputs)
            self.experts = self._live_experts()

    def predict_batch(self, X: Any) -> tuple[Floats, list[Any]]:
        with self.lock:
            batch, n = Batch(X, self.vocabulary, self.habits()), self.tables.n_outputs
            answers = [self.predict(x)[:n].tolist() for x in batch.dicts()]
            return np.reshape(answers, (batch.n_rows, n)), list(self.labels)

    def learn_batch(
        self, X: Any, y: Any, w: Floats, progress: Progress, keeps_answers: bool
    ) -> tuple[Floats, list[Any]]:
        frames.read_each(self._check_weight, w.tolist())
        batch, n_answers = check_batch(self, X, y, w)
        rows = batch.dicts()
        answers = np.zeros((len(rows), n_answers))

        def learn_from(start: int) -> int:
            stop = min(start + _ROWS_PER_CHUNK, len(rows))
            for row in range(start, stop):
                if keeps_answers:
                    with self.lock:
                        n = min(self.tables.n_outputs, n_answers)
                        answers[row, :n] = self.predict(rows[row])[:n]
                self.learn(
                    rows[row], y[row] if self.is_classifier else float(y[row]), float(w[row])
                )
            return stop

        learn_in_chunks(learn_from, len(rows), progress)
        return answers, self.labels[:n_answers]

    def save(self) -> dict[str, Any]:
        experts = copy.deepcopy(self.experts)
        return super().save() | {"experts": experts, "expert_bytes": self.expert_bytes}

    def load(self, saved: Mapping[str, Any]) -> None:
        super().load(saved)
        self.experts, self.expert_bytes = dict(saved["experts"]), saved["expert_bytes"]
        checks.check_integer("expert_bytes", self.expert_bytes, 1, 2**62)
        if any(type(expert) is not type(self.blank) for expert in self.experts.values()):
            raise ValueError("its experts are not copies of `expert`")
