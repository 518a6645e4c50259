"""A row's path through a lone net: the awake balls, their advice and their weights."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain import balls, text
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import PREDICT
from river_lanol._runtime.checks import shown


class Path(NamedTuple):
    """What each level makes of a row. `answers` is the sum of `advice` by `weights`.

    The paper's nets answer as if a row's new balls existed, so there may be more levels than
    `rows`. A ball that hosts several experts advises their weighted mean, and NaN if all sleep.
    """

    rows: list[int]  # of the stored balls, in the tables
    weights: Floats  # by level
    advice: Floats  # by level and output
    answers: list[float]  # by output


def follow(engine: Engine, x: Any) -> Path:
    """Predict `x`, and read how from the scratch tables."""
    answers, engine = engine.predict(x, PREDICT).tolist(), engine.leader
    (s,), n_outputs = balls.nets_of(engine), engine.inputs.n_outputs
    n_levels, n_experts = s.n_awake, s.n_experts
    levels, lanes = np.divmod(s.experts[:n_experts], 4)
    # The floor leaves a ball of no weight with the plain mean of its experts.
    shares = np.maximum(s.mixer.shares[:n_experts], 1e-200)
    if own := engine.externals.get("combiner"):
        shares = own.shares()
    by_level = (levels == np.arange(n_levels)[:, None]) * shares
    weights = by_level.sum(axis=1)
    with np.errstate(invalid="ignore"):
        advice = (by_level / weights[:, None]) @ s.advice[0, levels, :n_outputs, lanes]
    advice[weights == 0.0] = np.nan
    return Path(s.path[0, : s.path_length[0]].tolist(), weights, advice, answers[:n_outputs])


def _ball_cells(engine: Engine, x: Any, rows: list[int], n_levels: int) -> list[list[str]]:
    """Return each level's number, ball, rows, radius and centre."""
    (s,) = balls.nets_of(engine)
    axes, lines = balls.net_axes(engine, s)[0], []
    for level, row in enumerate(rows + [-1] * (n_levels - len(rows)), start=1):
        radius = balls.radius(s, row, level)
        if row < 0:
            lines.append([str(level), "new", "0", text.number(radius, 3), "this row"])
            continue
        centre = balls.centre(s, row, axes)
        where = [
            text.coordinate(engine, x, axis, centre[axis.name], balls.reach(s, radius, axis))
            for axis in axes[: text.MOST_FEATURES]
        ] + ["…"] * (len(axes) > text.MOST_FEATURES)
        count = text.number(balls.mass(s, row), 9)
        lines.append(
            [str(level), str(s.ball_id[row]), count, text.number(radius, 3), ", ".join(where)]
        )
    return lines


def explain_net(engine: Engine, x: Mapping[Any, Any]) -> str:
    rows = follow(engine, x).rows
    if not rows:
        return "No stored ball is awake for this row."
    headers = ["Level", "Ball", "Rows", "Radius", "Centre"]
    return text.table(headers, _ball_cells(engine, x, rows, len(rows)), left=["Centre"])


def explain_learner(engine: Engine, x: Mapping[Any, Any]) -> str:
    path = follow(engine, x)
    if not path.answers:
        return "No class has been met yet, so there is no prediction."
    output, advice_header = int(np.argmax(path.answers)), "Advice"
    verdict = f"Prediction: {text.number(path.answers[output])}"
    if engine.is_classifier:
        label, proba = shown(engine.labels[output]), dict(zip(engine.labels, path.answers))
        advice_header, verdict = f"P({label})", f"Prediction: {label}. {text.probabilities(proba)}"
    if not path.weights.any():
        return f"No ball gives advice, so the targets met so far decide, if any.\n{verdict}"

    lines = []
    cells = _ball_cells(engine.leader, x, path.rows, len(path.weights))
    for (*ball, centre), weight, advice in zip(cells, path.weights, path.advice[:, output]):
        said = [text.number(advice), text.share(weight), text.number(weight * advice)]
        lines.append([*ball, *(said if weight else ["asleep", "", ""]), centre])
    headers = ["Level", "Ball", "Rows", "Radius", advice_header, "Weight", "Contribution", "Centre"]
    return f"{text.table(headers, lines, left=['Centre'])}\n{verdict}"
