"""A prediction shared out among the user's features, by Shapley values.

The game is played against each of a few typical rows: a coalition's features take the explained
row's values, and the others keep the typical row's. The values are the means over those games.
"""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain import examples, text
from river_lanol._explain.hybrids import Pair, Prober
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import PREDICT
from river_lanol._inputs.zeros import Flags
from river_lanol._runtime.checks import is_missing, shown

MOST_EXACT = 6  # features
_TYPICAL_ROWS, _FEWEST_TYPICAL_ROWS = 16, 2
_MOST_VALUES = 2**23  # read for one explanation, unless rows are very wide
_LEAST_PROBABILITY = 1e-15
_LONGEST_VALUE = 40  # characters
_MOST_LINES = 10


@dataclasses.dataclass(frozen=True)
class Explanation(Mapping[str, Any]):
    """`base` and the `contributions` add up to the prediction, or to the log odds of `label`.

    Each can be read as an attribute or as a key.
    """

    base: float
    contributions: dict[Hashable, float]  # the largest in size first
    label: Any = None

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


@functools.cache
def _all_coalitions(n: int) -> tuple[Flags, Floats]:
    """Return every coalition of `n` players, the empty one first, and its weight for each."""
    members = (np.arange(2**n)[:, None] >> np.arange(n)) & 1 > 0
    chances = np.array([*(1 / (n * math.comb(n - 1, k)) for k in range(n)), 0.0])
    sizes = members.sum(axis=1, keepdims=True)
    return members, np.where(members, chances[sizes - 1], -chances[sizes])


def _scores(answers: Floats, output: int | None) -> Floats:
    if output is None:
        return answers[:, 0]
    rest = answers[:, :output].sum(axis=1) + answers[:, output + 1 :].sum(axis=1)
    odds = np.maximum(answers[:, output], _LEAST_PROBABILITY) / np.maximum(rest, _LEAST_PROBABILITY)
    return np.log(odds)  # type: ignore[no-any-return]


def _play(
    prober: Prober, pair: Pair, output: int | None, final: float, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Return the other row's score, and each feature's share of the way from there to `final`."""
    n = len(pair.features)
    if n <= MOST_EXACT:
        members, weights = _all_coalitions(n)
        scores = np.append(_scores(prober.answers(pair, members[:-1]), output), final)
        return scores[0], (scores - scores[0]) @ weights
    # One order and its reverse, which together are exact for interactions of two features.
    turns = rng.permutation(n)
    has_joined = turns < np.arange(n)[:, None]
    scores = _scores(prober.answers(pair, np.vstack([has_joined, ~has_joined[1:]])), output)
    forward = np.append(scores[:n], final)
    backward = np.concatenate([[final], scores[n:], scores[:1]])
    return scores[0], (np.diff(forward) - np.diff(backward))[turns] / 2.0


def background(engine: Engine) -> list[examples.Numbers]:
    """Return the rows that every explanation starts from."""
    width = examples.usual_width(engine)
    affordable = max(int(_MOST_VALUES / (2 * width * width)), _FEWEST_TYPICAL_ROWS)
    return examples.typical(engine, min(affordable, _TYPICAL_ROWS))


def _chosen_output(engine: Engine, answers: Floats, label: Any) -> int | None:
    if label is None:
        return int(answers.argmax()) if engine.is_classifier and engine.labels else None
    if not engine.is_classifier:
        raise TypeError(f"label is {shown(label)}, but a regressor has no classes. Leave it out.")
    if label not in engine.labels:
        raise ValueError(
            f"label is {shown(label)}, but the classes met so far are {shown(engine.labels)}."
        )
    return engine.classes[label]


def explain(engine: Engine, x: Mapping[Any, Any], label: Any = None) -> Explanation:
    answers = np.array([engine.predict(x, PREDICT)[: engine.inputs.n_outputs].tolist()])
    output, totals = _chosen_output(engine, answers, label), dict.fromkeys(x, 0.0)
    if not answers.size:
        return Explanation(0.0, totals)
    prober, rng, others = Prober(engine), np.random.default_rng(0), background(engine)
    own, final, base = prober.read(x), float(_scores(answers, output)[0]), 0.0
    for other in others:
        pair = prober.pair(own, other)
        start, shares = _play(prober, pair, output, final, rng)
        base += float(start) / len(others)
        for name, share in zip(pair.features, shares.tolist()):
            if share:
                totals[name] = totals.get(name, 0.0) + share / len(others)
    ranked = dict(sorted(totals.items(), key=lambda item: -abs(item[1])))
    return Explanation(base, ranked, None if output is None else engine.labels[output])


def value_text(x: Mapping[Any, Any], name: Hashable) -> str:
    """Write a row's value of a feature in a few characters."""
    if is_missing(value := x.get(name)):
        return "absent"
    written = text.number(value) if isinstance(value, float) else " ".join(str(value).split())
    return written if len(written) <= _LONGEST_VALUE else f"{written[: _LONGEST_VALUE - 1]}…"


def largest(
    explanation: Explanation, x: Mapping[Any, Any], most: int
) -> list[tuple[str, str, float]]:
    """Return the name, value and contribution of the `most` largest, and then of the rest."""
    ranked = list(explanation.contributions.items())
    lines = [(str(name), value_text(x, name), share) for name, share in ranked[:most]]
    if rest := ranked[most:]:
        lines.append((f"{len(rest)} more", "", math.fsum(share for _, share in rest)))
    return lines


def total_name(explanation: Explanation) -> str:
    label = explanation.label
    return "prediction" if label is None else f"log odds of {shown(label)}"


def report(engine: Engine, x: Mapping[Any, Any]) -> str:
    """Return the table with which `debug_one` begins, and a blank line, if there is an answer."""
    found = explain(engine, x)
    if engine.is_classifier and len(engine.labels) < 2:
        return ""
    total = found.base + math.fsum(found.contributions.values())
    lines = [("(base)", "", found.base), *largest(found, x, _MOST_LINES)]
    lines.append((f"({total_name(found)})", "", total))
    cells = [[name, value, text.number(share)] for name, value, share in lines]
    return text.table(["Feature", "Value", "Contribution"], cells, ["Feature", "Value"]) + "\n\n"
