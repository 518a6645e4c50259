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
from river_lanol.aggregation._ensemble import Aggregated, Keywords, Row, call
from river_lanol.combiners import Combiner
from river_lanol.combiners._convex import ConvexCombiner
from river_lanol.combiners._running import HEAVIEST_ROW

Probabilities = dict[Any, float]
Advice = dict[int, Probabilities]  # by member, for those awake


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
        The rule that weighs them, `combiners.MLPoly()` by default, and any but `Ridge` and
        `Stacker`. It serves as a recipe, and is not itself trained. Its loss is the log loss unless
        it names another, and its `priors` name members by position.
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
    Accuracy: 89.12%
    """

    _member_kind = base.Classifier

    def __init__(
        self,
        models: Iterable[base.Classifier],
        combiner: Combiner | None = None,
        powers: Sequence[float] = (1, 3, 9, 27),
    ) -> None:
        if not isinstance(powers, list | tuple) or not powers:
            raise TypeError(f"powers must be a tuple of numbers, not {checks.shown(powers)}.")
        for power in powers:
            checks.check_number("Each of powers", power)
        self.powers = tuple(powers)
        self._counts: dict[Any, float] = {}
        super().__init__(models, combiner)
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

    def _own_copy(self, recipe: Combiner) -> Combiner:
        from river.optim import losses

        if not isinstance(recipe, ConvexCombiner):
            raise ValueError(f"{recipe} can give negative probabilities. Use MLPoly() or BOA().")
        by_member = (recipe.priors or {}).items()
        priors = {(i, power): prior for i, prior in by_member for power in self.powers}
        loss = losses.Log() if recipe.loss is None else recipe.loss
        return recipe.clone({"loss": loss, "priors": priors or None})

    @property
    def weights(self) -> dict[int, float]:
        """The weight of each member that has been awake, by position, summed over its powers."""
        by_member: dict[int, float] = {}
        for (i, _), weight in sorted(self._mix.weights.items()):
            by_member[i] = by_member.get(i, 0.0) + weight
        return by_member

    def _ask(self, x: Row, keywords: Keywords) -> Advice:
        return {i: votes for i, model in enumerate(self) if (votes := _votes(model, x, keywords))}

    def _experts(self, advice: Advice) -> dict[tuple[int, float], Probabilities]:
        return {(i, power): _sharpened(advice[i], power) for i in advice for power in self.powers}

    def _forecasts(self, advice: Advice, label: Any) -> dict[tuple[int, float], float]:
        return {name: votes.get(label, 0.0) for name, votes in self._experts(advice).items()}

    def _blend(self, advice: Advice) -> Probabilities:
        mix = dict.fromkeys(self._counts, 0.0) if advice else dict(self._counts)
        experts = self._experts(advice)
        for name, share in self._mix._explain(dict.fromkeys(experts, 0.0))[1].items():
            for label, probability in experts[name].items():
                mix[label] = mix.get(label, 0.0) + share * probability
        if not self._multiclass and len(mix) < 2 and set(mix) <= {False, True}:
            for label in False, True:
                mix.setdefault(label, 0.0 if advice or self._counts else 0.5)
        total = math.fsum(mix.values())
        return {label: mass / total for label, mass in mix.items()}

    def _judge(self, said: Advice, y: Any, w: float) -> None:
        self._mix.learn_one(self._forecasts(said, y), 1.0, w)

    def _count(self, y: Any, w: float, is_judged: bool) -> None:
        self._counts[y] = self._counts.get(y, 0.0) + min(w, HEAVIEST_ROW)

    @staticmethod
    def _distance(y: Any, other: Any) -> float:
        return float(y != other)

    def learn_one(self, x: Row, y: Any, w: float = 1.0, **kwargs: Any) -> None:
        """Weigh the members by what they predicted for `x`, and then let them learn the row.

        Other keywords, such as `t`, go to the members that take them.
        """
        self._learn_row(x, checks.read_label(y), w, kwargs)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> Probabilities:
        """Return the mix of the members' probabilities, with every class seen."""
        probabilities: Probabilities = self._answer(x, kwargs)
        return probabilities

    def debug_one(self, x: Row, decimals: int = 5) -> str:
        """Return a table of each member's part in the probability of the predicted class."""
        with self._lock:
            advice = self._ask(x, {})
            mix = self._blend(advice)
            label = _likeliest(mix)
            if not advice:
                return f"Every member is asleep. The class frequencies are {mix}."
            forecasts = self._forecasts(advice, label)
            everyone = {(i, power): None for i in range(len(self)) for power in self.powers}
            table = self._mix._tabulate(
                everyone | forecasts, decimals, lambda name: f"{self._label(name[0])} ^{name[1]}"
            )
        return f"Probability of {label!r}\n{table}"

    def _learn_frame(
        self, X: Any, y: Any, w: Any, progress: Progress, timing: tuple[Delay, Moment] | None
    ) -> tuple[list[Probabilities], frames.Frame]:
        frame = frames.read_frame(X)
        labels = frames.read_labels(y, len(frame))
        return self._learn_rows(frame, labels, w, progress, timing), frame

    def _write_probabilities(self, rows: list[Probabilities], like: frames.Frame) -> Any:
        with self._lock:
            classes = list(self._counts | {label: 0.0 for row in rows for label in row})
        values = np.array([[row.get(label, 0.0) for label in classes] for row in rows])
        return frames.write_probabilities(values.reshape(len(rows), len(classes)), classes, like)

    def learn_many(self, X: Any, y: Any, w: Any = None, *, progress: Progress = None) -> None:
        """Learn from a frame as `learn_one` would, row by row. A null is passed on as None."""
        self._learn_frame(X, y, w, progress, None)

    def predict_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        progress: Progress = None,
    ) -> Any:
        """Predict and learn each row as `progressive_val_score` would, and return the labels."""
        rows, frame = self._learn_frame(X, y, w, progress, (delay, moment))
        return frames.write_labels([_likeliest(row) for row in rows], frame)

    def predict_proba_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        progress: Progress = None,
    ) -> Any:
        """Do as `predict_learn_many`, but return the probabilities."""
        return self._write_probabilities(*self._learn_frame(X, y, w, progress, (delay, moment)))

    def predict_many(self, X: Any) -> Any:
        """Return the likeliest label for each row of a frame."""
        frame = frames.read_frame(X)
        return frames.write_labels([_likeliest(row) for row in self._predict_rows(frame)], frame)

    def predict_proba_many(self, X: Any) -> Any:
        """Return a frame with a column of probabilities for each class."""
        frame = frames.read_frame(X)
        return self._write_probabilities(self._predict_rows(frame), frame)

    def _save(self) -> Any:
        return super()._save() | {"class_counts": self._counts}

    def _load(self, learned: Any) -> None:
        super()._load(learned)
        self._counts = dict(learned["class_counts"])
        if not all(0 < count < math.inf for count in self._counts.values()):
            raise ValueError("a class count is not a positive number")
