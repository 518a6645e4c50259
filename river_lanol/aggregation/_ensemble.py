"""What the regressor and the classifier share: the order of a round, batches and saving."""

import abc
import contextlib
import functools
import inspect
import random
from collections.abc import Iterable, Mapping
from typing import Any

from river import base, compose

from river_lanol._inputs import frames
from river_lanol._runtime import checks
from river_lanol._runtime.saving import Saved
from river_lanol._timing import replay
from river_lanol._timing.ids import id_code, read_ids
from river_lanol._timing.notebook import Notebook, read_features
from river_lanol.aggregation._members import Members
from river_lanol.combiners._hosted import as_mix, load_mix, save_mix

Row = dict[Any, Any]
Keywords = dict[str, Any]

_SAMPLE = 256  # rows of history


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
    """Call a member with those keywords that it takes. If its arithmetic fails, return None."""
    if keywords:
        kind: type = type(model)
        last: type = type(checks.last_step(model))
        taken = _parameters(kind, method)
        if "id" in keywords and "id" not in _parameters(last, method):
            # River's wrappers take any keyword, and pass it on to models that do not.
            keywords = {name: value for name, value in keywords.items() if name != "id"}
        if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            keywords = {name: value for name, value in keywords.items() if name in taken}
    with contextlib.suppress(ArithmeticError):  # one that diverges must not stop the others
        return getattr(model, method)(*arguments, **keywords)


class Aggregated(Members):
    """Members that all learn every row, and a private copy of `combiner` that weighs them."""

    def __init__(self, models: Iterable[Any], combiner: base.Regressor | None) -> None:
        super().__init__(models, combiner)
        self._mix, self._notebook = as_mix(self._own_copy(self._recipe)), Notebook()
        self._sample: list[tuple[Row, Any, float, Keywords]] = []  # uniform, of history
        self._n_history = 0

    @property
    def _n_outputs(self) -> int:
        return 1

    def _own_copy(self, recipe: base.Regressor) -> base.Regressor:
        return recipe.clone()

    @abc.abstractmethod
    def _consult(self, x: Row, keywords: Keywords) -> tuple[Any, Any]:
        """Return the answer, and as plain data what must be kept to learn from it."""

    @abc.abstractmethod
    def _judge(self, said: Any, y: Any, w: float, delay: int) -> None:
        """Learn from what `_consult` gave for a row, `delay` labels ago."""

    @abc.abstractmethod
    def _report(self, said: Any, y: Any, w: float) -> None:
        """Count an answer that was given out, for `health`."""

    @abc.abstractmethod
    def _count(self, y: Any, w: float, is_judged: bool) -> None:
        """Take in the target of a row that is being learned."""

    @abc.abstractmethod
    def _is_in_order(self, y: Any) -> bool:
        """Take in a target of history, and say whether such targets come in long runs."""

    @property
    def health(self) -> dict[str, Any]:
        """How labels are finding their predictions, and how those fared. See docs/service.md."""
        with self._lock:
            books = self._notebook.books
            summary = books.health.summary(books.ledger, self._member_kind is base.Classifier)
            return summary | {"is_history": bool(books.is_history)}

    def _answer(self, x: Row, **keywords: Any) -> Any:
        features, id = read_features(x), id_code(keywords.get("id"))
        with self._lock:
            answer, said = self._consult(x, keywords)
            self._notebook.note(features, id, said, (len(self) + 8) * self._n_outputs)
        return answer

    def _check_weight(self, w: float) -> None:
        for model in [*self, self.combiner] if w not in (0.0, 1.0) else ():
            if model is not None and not checks.takes_weight(model):
                name = f"models[{self.index(model)}]" if model in self else "the combiner"
                raise ValueError(
                    f"The weight w is {w}, but {name} ({model}) takes no weights. Give 0 or 1, or "
                    "replace it."
                )

    def _judge_history(self, x: Row, y: Any, w: float, keywords: Keywords) -> bool:
        """Test the members, since nobody has. Say whether this row served as a test.

        In a table sorted by its target, the next row is no fair test. An earlier one is.
        """
        keywords = {name: value for name, value in keywords.items() if name != "id"}
        rng, self._n_history = random.Random(self._n_history), self._n_history + 1
        earlier = rng.choice(self._sample) if self._sample else None
        place = rng.randrange(self._n_history) if len(self._sample) == _SAMPLE else _SAMPLE - 1
        if place < _SAMPLE:
            self._sample[place : place + 1] = [(dict(x), y, w, keywords)]
        if self._is_in_order(y) and earlier:
            self._judge(self._consult(earlier[0], earlier[3])[1], earlier[1], earlier[2], 0)
            # Our own models would take a question just before its label for prompt feedback.
            if any(isinstance(checks.last_step(model), Saved) for model in self):
                return False
        self._judge(self._consult(x, keywords)[1], y, w, 0)
        return True

    def _teach(self, x: Row, y: Any, w: float = 1.0, **keywords: Any) -> None:
        features, id = read_features(x), id_code(keywords.get("id"))
        self._check_weight(w)
        if w == 0:
            return
        with self._lock:
            said, books = self._notebook.take(features, id), self._notebook.books
            if is_judged := said is not None:
                self._report(said, y, w)
                self._judge(said, y, w, books.delay)
            elif books.is_history and not compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT:
                # At other times, asking would flatter quick members or teach their scalers twice.
                is_judged = self._judge_history(x, y, w, keywords)
            self._count(y, w, is_judged)
            for model in self:
                call(model, "learn_one", x, y, keywords=keywords if w == 1 else keywords | {"w": w})

    def _play(self, frame: frames.Frame, lesson: replay.Lesson | None, ids: Any) -> list[Any]:
        """Go through a batch, which without a lesson is only asked about. Return the answers."""
        names, rows = read_ids(ids, len(frame)), _rows(frame)
        if lesson is None:
            with self._lock:
                return replay.play(
                    replay.questions(len(rows)), rows, names, self._answer, self._teach
                )
        self._check_weight(next((w for w in lesson.weights.tolist() if w not in (0.0, 1.0)), 1.0))
        return replay.play(lesson, rows, names, self._answer, self._teach)

    def _save(self) -> Any:
        history = {"sample": self._sample, "n_history": self._n_history}
        return {"combiner": save_mix(self._mix), "notebook": self._notebook.save()} | history

    def _load(self, learned: Any) -> None:
        self._mix, self._notebook = load_mix(learned["combiner"]), Notebook(learned["notebook"])
        self._sample, self._n_history = list(learned["sample"]), int(learned["n_history"])

    def _label(self, i: int) -> str:
        return f"{i}: {self[i]}"
