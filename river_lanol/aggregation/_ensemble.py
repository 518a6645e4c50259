"""What the regressor and the classifier share: the order of a round, batches and saving."""

import abc
import contextlib
import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from river import compose

from river_lanol._inputs import frames, schedule
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress, learn_in_chunks
from river_lanol._runtime.saving import Saved
from river_lanol.aggregation._history import History
from river_lanol.aggregation._ledger import Ledger, fingerprint
from river_lanol.aggregation._members import Members
from river_lanol.combiners import Combiner

Row = dict[Any, Any]
Keywords = dict[str, Any]

_CHUNK = 100  # rows
_LEAST_PATIENCE = 256  # rows without a note, before such rows are taken for history again


def _rows(frame: frames.Frame) -> list[Row]:
    """Return a frame's rows with None for each null, which pandas spells in several ways."""
    columns = [
        [None if null else value for value, null in zip(each.to_list(), each.is_null().to_list())]
        for each in frame.iter_columns()
    ]
    rows = zip(*columns) if columns else [()] * len(frame)
    return [dict(zip(frame.columns, row)) for row in rows]


@functools.lru_cache(maxsize=1024)
def _parameters(kind: type, method: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(getattr(kind, method)).parameters


def call(model: Any, method: str, *arguments: Any, keywords: Keywords) -> Any:
    """Call a member with those keywords that it takes. If it overflows, return None."""
    if keywords:
        kind: type = type(model)
        taken = _parameters(kind, method)
        if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            keywords = {name: value for name, value in keywords.items() if name in taken}
    with contextlib.suppress(OverflowError):  # one that diverges must not stop the others
        return getattr(model, method)(*arguments, **keywords)


class Aggregated(Members):
    """Members that all learn every row, and a private copy of `combiner` that weighs them."""

    def __init__(self, models: Iterable[Any], combiner: Combiner | None) -> None:
        super().__init__(models, combiner)
        self._mix = self._own_copy(self._recipe)
        self._ledger, self._history = Ledger(), History()
        self._patience = 0  # while above 0, labels are known to follow predictions

    @property
    def _n_outputs(self) -> int:
        return 1

    def _own_copy(self, recipe: Combiner) -> Combiner:
        return recipe.clone()

    @abc.abstractmethod
    def _ask(self, x: Row, keywords: Keywords) -> Any:
        """Return the members' advice, as plain data."""

    @abc.abstractmethod
    def _blend(self, advice: Any) -> Any:
        """Return the answer that the advice gives."""

    @abc.abstractmethod
    def _judge(self, said: Any, y: Any, w: float) -> None:
        """Learn from what `_consult` gave for a row."""

    @abc.abstractmethod
    def _count(self, y: Any, w: float, is_judged: bool) -> None:
        """Take in the target of a row that is being learned."""

    @staticmethod
    @abc.abstractmethod
    def _distance(y: Any, other: Any) -> float:
        """Return how far apart two targets are."""

    def _consult(self, x: Row, keywords: Keywords) -> tuple[Any, Any]:
        """Return the answer, and what must be kept to learn from it."""
        advice = self._ask(x, keywords)
        return self._blend(advice), advice

    def _answer(self, x: Row, keywords: Keywords) -> Any:
        row = fingerprint(x)
        with self._lock:
            answer, said = self._consult(x, keywords)
            self._ledger.note(row, said, len(self) * self._n_outputs)
        return answer

    def _check_members_take(self, w: float) -> None:
        for i, model in enumerate(self if w not in (0.0, 1.0) else ()):
            if not checks.takes_weight(model):
                raise ValueError(
                    f"The weight w is {w}, but models[{i}] ({model}) takes no weights. Give 0 or "
                    "1, or replace that member."
                )

    def _judge_history(self, x: Row, y: Any, w: float, keywords: Keywords) -> bool:
        """Test the members, since nobody has. Say whether this row served as a test."""
        if earlier := self._history.add((x, y, keywords), self._distance):
            self._judge(self._consult(earlier[0], earlier[2])[1], earlier[1], w)
            # Our own models would take a question just before its label for prompt feedback.
            if any(isinstance(checks.last_step(model), Saved) for model in self):
                return False
        self._judge(self._consult(x, keywords)[1], y, w)
        return True

    def _teach(self, x: Row, y: Any, w: float, keywords: Keywords) -> None:
        if w == 0:
            return
        row = fingerprint(x)
        with self._lock:
            if note := self._ledger.take(row):
                self._judge(note[0], y, w)
                self._patience, is_judged = max(note[1], _LEAST_PATIENCE), True
            elif self._patience or compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT:
                # Asking now would flatter the quick members, or teach their scalers twice.
                self._patience, is_judged = max(self._patience - 1, 0), False
            else:
                is_judged = self._judge_history(x, y, w, keywords)
            self._count(y, w, is_judged)
            for model in self:
                call(model, "learn_one", x, y, keywords=keywords if w == 1 else keywords | {"w": w})

    def _learn_row(self, x: Row, y: Any, w: Any, keywords: Keywords) -> None:
        weight = checks.read_weight(w)
        self._check_members_take(weight)
        self._teach(x, y, weight, keywords)

    def _predict_rows(self, frame: frames.Frame) -> list[Any]:
        with self._lock:
            return [self._answer(x, {}) for x in _rows(frame)]

    def _learn_rows(
        self,
        frame: frames.Frame,
        targets: list[Any],
        w: Any,
        progress: Progress,
        timing: tuple[schedule.Delay, schedule.Moment] | None = None,
    ) -> list[Any]:
        """Learn checked targets. With a `timing`, also predict each row and return the answers."""
        rows, weights = _rows(frame), frames.read_weights(w, len(frame)).tolist()
        self._check_members_take(next((w for w in weights if w not in (0.0, 1.0)), 1.0))
        events: Iterable[tuple[int, bool]] = ((i, True) for i in range(len(rows)))
        if timing:
            events = zip(*(each.tolist() for each in schedule.events(frame, *timing, targets)))
        answers: list[Any] = []

        def learn_from(n_learned: int) -> int:
            stop = min(n_learned + _CHUNK, len(rows))
            for i, is_label in events:
                try:
                    if is_label:
                        self._teach(rows[i], targets[i], weights[i], {})
                    else:
                        answers.append(self._answer(dict(rows[i]), {}))
                except Exception as error:
                    error.add_note(f"Row {i} of the batch failed, after {n_learned} were learned.")
                    raise
                if (n_learned := n_learned + is_label) == stop:
                    break
            return stop

        learn_in_chunks(learn_from, len(rows), progress)
        return answers

    def _save(self) -> Any:
        return {
            "combiner": self._mix,
            "ledger": self._ledger.save(),
            "history": self._history.save(),
            "patience": self._patience,
        }

    @classmethod
    def _upgrade(cls, state: dict[str, Any]) -> dict[str, Any]:
        blank = {"ledger": Ledger().save(), "history": History().save(), "patience": 0}
        return state | {"learned": blank | state["learned"]}

    def _load(self, learned: Any) -> None:
        if not isinstance(learned["combiner"], Combiner):
            raise ValueError("its combiner is missing")
        self._mix, self._patience = learned["combiner"], int(learned["patience"])
        self._ledger.load(learned["ledger"])
        self._history.load(learned["history"])

    def _label(self, i: int) -> str:
        return f"{i}: {self[i]}"
