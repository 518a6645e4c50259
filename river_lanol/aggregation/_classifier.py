"""A weighted ensemble of classifiers."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from river import base

from river_lanol._inputs import frames
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol._timing import replay
from river_lanol._timing.health import watched_class
from river_lanol._timing.ids import Id, named
from river_lanol._upgrade import labels as upgrade
from river_lanol.aggregation._ensemble import Aggregated, Keywords, Row, call
from river_lanol.combiners._compiled import CompiledCombiner
from river_lanol.combiners._convex import ConvexCombiner
from river_lanol.combiners._running import HEAVIEST_ROW

Probabilities = dict[Any, float]
Advice = dict[int, Probabilities]  # by member, for those awake
Said = tuple[Advice, dict[Any, list[float]], Probabilities]  # each class's mixes, and the answer


def _votes(model: Any, x: Row, keywords: Keywords) -> Probabilities:
    """Return a member's probabilities, scaled so that the largest is 1, or {} if it sleeps."""
    votes = None
    # Not left to the exception alone, by which time a pipeline may have learned from the row.
    if type(checks.last_step(model)).predict_proba_one is not base.Classifier.predict_proba_one:
        with contextlib.suppress(NotImplementedError):
            votes = call(model, "predict_proba_one", x, keywords=keywords)
            votes = {} if checks.is_missing(votes) else votes
    if votes is None:
        label = call(model, "predict_one", x, keywords=keywords)
        return {} if checks.is_missing(label) else {label: 1.0}
    if any(checks.is_missing(vote) or not 0 <= vote < math.inf for vote in votes.values()):
        return {}
    top = max(votes.values(), default=0.0)
    return {label: float(vote / top) for label, vote in votes.items()} if top else {}


def _sharpened(votes: Probabilities, power: float) -> Probabilities:
    raised = {label: vote**power for label, vote in votes.items()}
    total = math.fsum(raised.values())
    return {label: vote / total for label, vote in raised.items()}


def _likeliest(probabilities: Probabilities) -> Any:
    return max(probabilities, key=probabilities.__getitem__, default=None)


@public("river_lanol")
class AggregatedClassifier(Aggregated, base.Classifier):
    """A mix of River classifiers, weighted by the probability that each gave to the labels.

    A member that is usually right but timid, as nearest neighbours and forests are, would be
    outvoted by one that is confident. So each member enters once for every power in `powers`,
    with its probabilities raised to that power and scaled to sum to 1.

    A member that gives `{}` or NaN sleeps for that row. If all do, the prediction is the class
    frequencies. One that has no probabilities puts them all on its predicted label.

    Parameters
    ----------
    models
        Classifiers or pipelines. They learn in place, and get each row as it came.
    combiner
        The rule that weighs them, `combiners.MLPoly()` by default. It serves as a recipe, and is
        not itself trained. Its loss is the log loss unless it names another, and its `priors` name
        members by position. `Ridge`, `Stacker` or any River regressor learns each class's
        probability from `{(position, power): probability}`.
    powers
        `(1,)` mixes the members' probabilities just as they are.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing, tree
    >>> import river_lanol as lanol
    >>> model = lanol.AggregatedClassifier(
    ...     [
    ...         preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    ...         tree.HoeffdingTreeClassifier(),
    ...     ]
    ... )
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: 89...%
    """

    _member_kind = base.Classifier

    def __init__(
        self,
        models: Iterable[base.Classifier],
        combiner: base.Regressor | None = None,
        powers: Sequence[float] = (1, 3, 9, 27),
    ) -> None:
        if not isinstance(powers, list | tuple) or not powers:
            raise TypeError(f"powers must be a tuple of numbers, not {checks.shown(powers)}.")
        for power in powers:
            checks.check_number("Each of powers", power)
        self.powers = tuple(powers)
        self._counts: dict[Any, float] = {}
        super().__init__(models, combiner)
        if isinstance(self._mix, CompiledCombiner):
            self._mix._roster.check_width(len(self) * len(powers))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, preprocessing

        for linear in linear_model.LogisticRegression(), linear_model.SoftmaxRegression():
            yield {"models": [preprocessing.StandardScaler() | linear, dummy.PriorClassifier()]}

    @property
    def _multiclass(self) -> bool:
        return all(model._multiclass for model in self)

    @property
    def _n_outputs(self) -> int:
        return max(len(self._counts), 1)

    def _own_copy(self, recipe: base.Regressor) -> base.Regressor:
        from river.optim import losses

        changes: dict[str, Any] = {}
        if isinstance(recipe, CompiledCombiner) and recipe.priors:
            by_member = recipe.priors.items()
            changes["priors"] = {(i, k): prior for i, prior in by_member for k in self.powers}
        if isinstance(recipe, ConvexCombiner) and recipe.loss is None:
            # A subclass's constructor may have no such argument.
            changes |= {"loss": losses.Log()} if "loss" in recipe._arguments() else {}
        return recipe.clone(changes)

    @property
    def weights(self) -> dict[int, float]:
        """The weight of each member that has been awake, by position, summed over its powers."""
        by_member: dict[int, float] = {}
        for (i, _), weight in sorted(self._mix.weights.items()):
            by_member[i] = by_member.get(i, 0.0) + weight
        return by_member

    def _ask(self, x: Row, keywords: Keywords) -> Advice:
        return {i: votes for i, model in enumerate(self) if (votes := _votes(model, x, keywords))}

    def _forecasts(self, advice: Advice, labels: Iterable[Any]) -> dict[Any, dict[Any, float]]:
        """Return, for each class, the probability that each expert gives it."""
        experts = {(i, k): _sharpened(advice[i], k) for i in advice for k in self.powers}.items()
        return {y: {name: votes.get(y, 0.0) for name, votes in experts} for y in labels}

    def _mix_classes(self, advice: Advice) -> dict[Any, list[float]]:
        labels = dict.fromkeys(label for votes in advice.values() for label in votes)
        return {y: self._mix._issue(x) for y, x in self._forecasts(advice, labels).items()}

    def _blend(self, mixes: dict[Any, list[float]]) -> Probabilities:
        mix = dict.fromkeys(self._counts, 0.0) | {y: max(p[0], 0.0) for y, p in mixes.items()}
        if not any(mix.values()):
            mix |= self._counts or dict.fromkeys(mix, 1.0)
        if not self._multiclass and len(mix) < 2 and set(mix) <= {False, True}:
            mix |= {y: 0.0 if mix else 0.5 for y in (False, True) if y not in mix}
        total = math.fsum(mix.values())
        return {label: mass / total for label, mass in mix.items()}

    def _consult(self, x: Row, keywords: Keywords) -> tuple[Probabilities, Said]:
        advice = self._ask(x, keywords)
        mixes = self._mix_classes(advice)
        answer = self._blend(mixes)
        return answer, (advice, mixes, dict(answer))

    def _judge(self, said: Said, y: Any, w: float, delay: int) -> None:
        advice, mixes, _ = said
        # Weights that are positive and sum to 1 need only the label's own probability.
        is_convex = self.combiner is None or isinstance(self.combiner, ConvexCombiner)
        for label, x in self._forecasts(advice, [y] if is_convex else [*mixes, y]).items():
            self._mix._judge(x, float(label == y), w, mixes.get(label), delay)

    def _share(self, y: Any) -> float:
        return self._counts.get(y, 0.0) / (sum(self._counts.values()) or 1.0)

    @property
    def _watched(self) -> Any:
        labels = list(self._counts) or [None]
        return labels[watched_class(labels)]

    @property
    def health(self) -> dict[str, Any]:
        """How labels are finding their predictions, and how those fared. See docs/service.md."""
        with self._lock:
            return super().health | {"watched_class": str(self._watched) if self._counts else None}

    def _report(self, said: Said, y: Any, w: float) -> None:
        given, watched = said[2], self._watched
        if y in given and watched in given:
            hit = bool(y == watched)
            self._notebook.count_class(w, given[y], self._share(y), given[watched], hit)

    def _count(self, y: Any, w: float, is_judged: bool) -> None:
        self._counts[y] = self._counts.get(y, 0.0) + min(w, HEAVIEST_ROW)

    def _is_in_order(self, y: Any) -> bool:
        return self._notebook.is_in_order(float([*self._counts, y].index(y)), self._share(y))

    def learn_one(self, x: Row, y: Any, w: float = 1.0, *, id: Id = None, **kwargs: Any) -> None:
        """Weigh the members by what they predicted for `x`, and then let them learn the row.

        `id` finds that prediction. It and other keywords go to the members that take them.
        """
        self._teach(x, checks.read_label(y), checks.read_weight(w), **kwargs, **named(id))

    def predict_proba_one(self, x: Row, *, id: Id = None, **kwargs: Any) -> Probabilities:
        """Return the mix of the members' probabilities, with every class seen."""
        probabilities: Probabilities = self._answer(x, **kwargs, **named(id))
        return probabilities

    def debug_one(self, x: Row, decimals: int = 5) -> str:
        """Return a table of each member's part in the probability of the predicted class."""
        with self._lock:
            advice = self._ask(x, {})
            mix = self._blend(self._mix_classes(advice))
            label = _likeliest(mix)
            if not advice:
                return f"Every member is asleep. The class frequencies are {mix}."
            forecasts = self._forecasts(advice, [label])[label]
            everyone = {(i, power): None for i in range(len(self)) for power in self.powers}
            table = self._mix._tabulate(
                everyone | forecasts, decimals, lambda name: f"{self._label(name[0])} ^{name[1]}"
            )
        return f"Probability of {label!r}\n{table}"

    def _lesson(self, frame: frames.Frame, y: Any, w: Any, progress: Progress) -> replay.Lesson:
        return replay.labels(frames.read_labels(y, len(frame)), w, progress)

    def _write_probabilities(self, rows: list[Probabilities], like: frames.Frame) -> Any:
        with self._lock:
            classes = list(self._counts | {label: 0.0 for row in rows for label in row})
        values = np.array([[row.get(label, 0.0) for label in classes] for row in rows])
        return frames.write_probabilities(values.reshape(len(rows), len(classes)), classes, like)

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Any = None, progress: Progress = None
    ) -> None:
        """Learn from a frame as `learn_one` would, row by row. A null is passed on as None."""
        frame = frames.read_frame(X)
        self._play(frame, self._lesson(frame, y, w, progress), ids)

    def predict_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        ids: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Predict and learn each row as `progressive_val_score` would, and return the labels."""
        frame = frames.read_frame(X)
        rows = self._play(
            frame, self._lesson(frame, y, w, progress).timed(frame, delay, moment), ids
        )
        return frames.write_labels([_likeliest(row) for row in rows], frame)

    def predict_proba_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        ids: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Do as `predict_learn_many`, but return the probabilities."""
        frame = frames.read_frame(X)
        lesson = self._lesson(frame, y, w, progress).timed(frame, delay, moment)
        return self._write_probabilities(self._play(frame, lesson, ids), frame)

    def predict_many(self, X: Any, *, ids: Any = None) -> Any:
        """Return the likeliest label for each row of a frame."""
        frame = frames.read_frame(X)
        return frames.write_labels([_likeliest(row) for row in self._play(frame, None, ids)], frame)

    def predict_proba_many(self, X: Any, *, ids: Any = None) -> Any:
        """Return a frame with a column of probabilities for each class."""
        frame = frames.read_frame(X)
        return self._write_probabilities(self._play(frame, None, ids), frame)

    def _save(self) -> Any:
        return super()._save() | {"class_counts": self._counts}

    def _load(self, learned: Any) -> None:
        super()._load(upgrade.ensemble(learned))
        self._counts = dict(learned["class_counts"])
        if not all(0 < count < math.inf for count in self._counts.values()):
            raise ValueError("a class count is not a positive number")
