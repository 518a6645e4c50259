"""A forest's prediction as a sum over its members, and where the row falls in each net."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain import balls, text
from river_lanol._forest import members
from river_lanol._forest.importance import slot_importances
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.scales import TARGET
from river_lanol._inputs.values import Clock
from river_lanol._runtime.checks import shown

# Each display name covers a group of `members`, or one lane of it.
MEMBERS: dict[str, Any] = {
    "nets": np.s_[members.SINGLES, members.NETS],
    "sums over balls": np.s_[members.SUMS],
    "nearest rows": np.s_[members.NEIGHBOURS],
    "slow linear model": np.s_[members.SINGLES, members.SLOW_LINEAR],
    "fast linear model": np.s_[members.SINGLES, members.FAST_LINEAR],
    "perceptron": np.s_[members.SINGLES, members.PERCEPTRON],
    "recent targets": np.s_[members.RECENT_TARGETS],
    "recent errors": np.s_[members.RECENT_ERRORS],
}
_HEADERS = ["Member", "Advice", "Weight", "Contribution"]


def _answers(s: Any, output: int) -> Floats:
    return np.asarray(s.members[output, : members.N_GROUPS], dtype=np.float64)


def _member_lines(departures: Floats, weights: Floats, base: float) -> list[list[str]]:
    """Return a line for each member, whose advice is `base` plus its departure."""
    lines = []
    for name, part in MEMBERS.items():
        ends = (text.number(base + end(departures[part])) for end in (np.min, np.max))
        weight, contribution = weights[part].sum(), (weights * departures)[part].sum()
        advice = " to ".join(dict.fromkeys(ends))
        lines.append([name, advice, text.share(weight), text.number(contribution)])
    return lines


def _explain_target(s: Any, prediction: float) -> str:
    usual, departures = s.centre[TARGET], _answers(s, 0) * s.spread[TARGET]
    lines = [["usual target", "", "", text.number(usual)]]
    lines += _member_lines(departures, s.member_weights(), usual)
    return f"{text.table(_HEADERS, lines, left=['Member'])}\nPrediction: {text.number(prediction)}"


def _explain_class(s: Any, proba: dict[Any, float]) -> str:
    labels = list(proba)
    first, *others = sorted(range(len(labels)), key=lambda output: -proba[labels[output]])
    verdict = f"Prediction: {shown(labels[first])}. {text.probabilities(proba)}"
    if not others:
        return f"Only one class has been met.\n{verdict}"
    log_odds = _answers(s, first) - _answers(s, others[0])
    weights = s.member_weights()
    table = text.table(_HEADERS, _member_lines(log_odds, weights, 0.0), left=["Member"])
    contest = f"{shown(labels[first])} against {shown(labels[others[0]])}"
    return f"{table}\nLog odds of {contest}: {text.number((weights * log_odds).sum())}\n{verdict}"


def _deepest_balls(engine: Engine[Any], x: Mapping[Any, Any]) -> str:
    s, lines = engine.tables, []
    for net, axes in enumerate(balls.net_axes(engine)):
        if level := int(s.path_length[net]):
            row = s.path[net, level - 1]
            centre = balls.centre(s, row, axes)
            where = ", ".join(text.coordinate(engine, x, axis, centre[axis.name]) for axis in axes)
            sizes = text.number(balls.mass(s, row), 9), text.number(balls.radius(s, row, level), 3)
            lines.append([str(net), str(level), *sizes, where])
    if not lines:
        return "No net has a ball yet."
    centre_header = "Centre of the deepest awake ball"
    return text.table(["Net", "Level", "Rows", "Radius", centre_header], lines, [centre_header])


def explain_forest(engine: Engine[Any], x: Mapping[Any, Any]) -> str:
    answers = engine.predict(x).tolist()
    if not engine.is_classifier:
        verdict = _explain_target(engine.tables, answers[0])
    elif engine.labels:
        verdict = _explain_class(engine.tables, dict(zip(engine.labels, answers)))
    else:
        verdict = "No class has been met yet, so there is no prediction."
    return f"{_deepest_balls(engine, x)}\n\n{verdict}"


def feature_importances(engine: Engine[Any]) -> dict[Hashable, float]:
    importances = slot_importances(engine.tables)
    if not importances.any():  # nothing is explained yet, so no feature is ahead
        importances[list(engine.vocabulary.slots.values())] = 1.0
    total = importances.sum()
    shares: dict[Hashable, float] = {}
    for name, at in engine.vocabulary.slots.items():
        feature = name.feature if type(name) is Clock else name
        shares[feature] = shares.get(feature, 0.0) + float(importances[at] / total)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
