"""A regressor's prediction and interval along one feature."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from river_lanol._inputs.frames import Floats
from river_lanol._runtime.checks import NUMBER_TYPES, check_integer, is_missing, last_step, shown
from river_lanol.plot._axes import add_legend, labelled_axes

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 80
_ROWS_PER_NEIGHBOUR = 15


def _answer(model: Any, x: Mapping[Any, Any]) -> tuple[float, float, float]:
    interval = model.predict_one(x, with_interval=True)
    if not hasattr(interval, "lower") or isinstance(interval, str):
        raise TypeError(f"plot.fit takes a regressor with intervals, not a {type(model).__name__}.")
    return model.predict_one(x), interval.lower, interval.upper


def _neighbours(values: Floats, value: float) -> tuple[list[int], Floats]:
    """Return the nearest rows, with weights that fade so that the curve does not jump."""
    count = np.clip(len(values) // _ROWS_PER_NEIGHBOUR, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)
    gaps = np.abs(values - value)
    nearest = np.argsort(gaps, kind="stable")[:count]
    reach = 1.01 * gaps[nearest[-1]] or 1.0
    weights = (1.0 - (gaps[nearest] / reach) ** 2) ** 2
    return nearest.tolist(), weights / weights.sum()


def _blend(answers: Floats, weights: Floats, deviations: float) -> tuple[float, float, float]:
    """Return the mean prediction, and ends that add the predictions' spread to their errors'."""
    mean, lower, upper = weights @ answers
    spread = deviations * np.sqrt(weights @ (answers[:, 0] - mean) ** 2)
    below, above = (np.hypot(end - mean, spread) - abs(end - mean) for end in (lower, upper))
    # A mixture's quantile lies within those of its parts, and so within any bound that they keep.
    return mean, max(lower - below, answers[:, 1].min()), min(upper + above, answers[:, 2].max())


def fit(
    model: Any,
    x: Hashable,
    rows: Iterable[tuple[Mapping[Any, Any], float]],
    *,
    at: Mapping[Any, Any] | None = None,
    resolution: int = 400,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regressor's prediction and interval along one feature, over the data.

    At each point the other features take the values that they have in the nearest rows. The curve
    is the mean of those predictions, and the band is widened by how much they differ.

    Parameters
    ----------
    model
        A regressor whose `predict_one` takes `with_interval=True`.
    x
        The numeric feature that goes across.
    rows
        Pairs of features and target. They are drawn as dots and set the range, and not learned.
    at
        Values at which to hold other features instead.
    resolution
        The number of points on the curve.
    ax
        Where to draw.
    """
    check_integer("resolution", resolution, 2, 100_000)
    points = [(row, target) for row, target in rows if not is_missing(row.get(x))]
    if not points or not all(isinstance(row[x], NUMBER_TYPES) for row, _ in points):
        found = shown([row[x] for row, _ in points])
        raise ValueError(f"The rows must hold numbers for the feature {shown(x)}, not {found}.")
    values, held = np.array([float(row[x]) for row, _ in points]), dict(at or {})
    grid = np.linspace(values.min(), values.max(), resolution).tolist()
    is_all_held = all(row.keys() <= {x, *held} for row, _ in points)
    level = getattr(last_step(model), "confidence_level", 0.95)
    deviations = -NormalDist().inv_cdf(max((1.0 - level) / 2.0, 1e-15))
    twin, curves = copy.deepcopy(model), []  # a model notes each prediction, to await its label
    for value in grid:
        near, weights = ([0], np.ones(1)) if is_all_held else _neighbours(values, value)
        answers = [_answer(twin, {**points[i][0], **held, x: value}) for i in near]
        curves.append(_blend(np.array(answers), weights, deviations))
    means, lower, upper = zip(*curves)

    ax = labelled_axes(ax, x, "target")
    band = ax.fill_between(grid, lower, upper, color="C0", alpha=0.25, linewidth=0)
    dots = ax.scatter(values, [y for _, y in points], s=4, color="0.35", alpha=0.5, linewidths=0)
    (line,) = ax.plot(grid, means, color="C0")
    add_legend(ax, [dots, line, band], ["rows", "prediction", "interval"])
    return ax
