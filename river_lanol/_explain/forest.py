"""A forest's prediction as a sum over its members, and where the row falls in each net."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble.assembly import Span
from river_lanol._ensemble.board import FIRST_ADVICE
from river_lanol._ensemble.engine import Engine
from river_lanol._explain import balls, rows, text
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import PREDICT
from river_lanol._inputs.scales import TARGET
from river_lanol._runtime.checks import shown

_HEADERS = ["Member", "Advice", "Weight", "Contribution"]


def _stack(engine: Engine) -> Any:
    return engine.parts["member stacker"].in_use


def _pieces(engine: Engine) -> dict[str, slice]:
    def of(span: Span) -> slice:
        return slice(span.first - FIRST_ADVICE, span.first - FIRST_ADVICE + len(span.advice))

    return {span.name: of(span) for span in engine.spans[: len(engine.recipe.members)]}


def member_weights(engine: Engine) -> dict[str, float]:
    stack, pieces = _stack(engine.leader), _pieces(engine)
    weights = stack.weights(stack.silences.ravel() < 1.0)
    return {name: float(weights[part].sum()) for name, part in pieces.items()}


def _member_lines(engine: Engine, departures: Floats, base: float) -> tuple[list[list[str]], float]:
    """Return a line for each member, whose advice is `base` plus its departure, and their sum."""
    stack, lines = _stack(engine), []
    awake = stack.awake.ravel() > 0
    weights = stack.weights(awake)
    for name, part in _pieces(engine).items():
        said = departures[part][awake[part]]
        ends = (text.number(base + end(said)) for end in (np.min, np.max) if len(said))
        weight, contribution = weights[part].sum(), (weights * departures)[part].sum()
        advice = " to ".join(dict.fromkeys(ends)) or "asleep"
        lines.append([name, advice, text.share(weight), text.number(contribution)])
    return lines, float(weights @ departures)


def _advice(engine: Engine, output: int) -> Floats:
    return np.asarray(_stack(engine).values[output, :-4], dtype=np.float64)


def _explain_target(engine: Engine, prediction: float) -> str:
    usual, spread = engine.inputs.centre[TARGET], engine.inputs.spread[TARGET]
    lines, total = _member_lines(engine, _advice(engine, 0) * spread, usual)
    lines.insert(0, ["usual target", "", "", text.number(usual)])
    if abs(rest := prediction - usual - total) > 1e-4 * spread:
        lines.append(["adjustment", "", "", text.number(rest)])
    return f"{text.table(_HEADERS, lines, left=['Member'])}\nPrediction: {text.number(prediction)}"


def _explain_class(engine: Engine, proba: dict[Any, float]) -> str:
    labels = list(proba)
    first, *others = sorted(range(len(labels)), key=lambda output: -proba[labels[output]])
    verdict = f"Prediction: {shown(labels[first])}. {text.probabilities(proba)}"
    if not others:
        return f"Only one class has been met.\n{verdict}"
    lines, log_odds = _member_lines(
        engine, _advice(engine, first) - _advice(engine, others[0]), 0.0
    )
    table = text.table(_HEADERS, lines, left=["Member"])
    contest = f"{shown(labels[first])} against {shown(labels[others[0]])}"
    return f"{table}\nLog odds of {contest}: {text.number(log_odds)}\n{verdict}"


def _deepest_balls(engine: Engine, x: Mapping[Any, Any]) -> str:
    nets = [
        (s, *net) for s in balls.nets_of(engine) for net in enumerate(balls.net_axes(engine, s))
    ]
    lines = []
    for number, (s, net, axes) in enumerate(nets):
        if level := int(s.path_length[net]):
            row = s.path[net, level - 1]
            centre = balls.centre(s, row, axes[: text.MOST_FEATURES + 1])
            where = [
                text.coordinate(engine, x, a, centre[a.name]) for a in axes if a.name in centre
            ]
            sizes = text.number(balls.mass(s, row), 9), text.number(balls.radius(s, row, level), 3)
            lines.append([str(number), str(level), *sizes, ", ".join(where)])
    if not lines:
        return "No net has a ball."
    centre_header = "Centre of the deepest awake ball"
    return text.table(["Net", "Level", "Rows", "Radius", centre_header], lines, [centre_header])


def explain_forest(engine: Engine, x: Mapping[Any, Any]) -> str:
    answers, engine = engine.predict(x, PREDICT).tolist(), engine.leader
    if not engine.is_classifier:
        verdict = _explain_target(engine, answers[0])
    elif engine.labels:
        verdict = _explain_class(engine, dict(zip(engine.labels, answers)))
    else:
        verdict = "No class has been met yet, so there is no prediction."
    place = _deepest_balls(engine, x) if balls.nets_of(engine) else rows.nearest(engine)
    return f"{place}\n\n{verdict}"
