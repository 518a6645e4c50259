"""Pictures along one axis: a fit with its interval, weights over time, and regret."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from river_lanol._runtime.checks import NUMBER_TYPES, check_integer, is_missing, shown
from river_lanol.plot._axes import add_legend, labelled_axes

_MOST_POINTS = 2000  # of a curve: more than a picture has pixels across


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

    Parameters
    ----------
    model
        A regressor whose `predict_one` takes `with_interval=True`.
    x
        The numeric feature that goes across.
    rows
        Pairs of features and target. They are drawn as dots and set the range, and not learned.
    at
        The values of the other features. Those left out are missing.
    resolution
        The number of points on the curve.
    ax
        Where to draw.
    """
    check_integer("resolution", resolution, 2, 100_000)
    points = [(row[x], target) for row, target in rows if not is_missing(row.get(x))]
    if not points or not all(isinstance(value, NUMBER_TYPES) for value, _ in points):
        found = shown([value for value, _ in points])
        raise ValueError(f"The rows must hold numbers for the feature {shown(x)}, not {found}.")
    values, targets = zip(*points)
    grid = np.linspace(float(min(values)), float(max(values)), resolution).tolist()
    queries = [{**(at or {}), x: value} for value in grid]
    intervals = [model.predict_one(query, with_interval=True) for query in queries]
    if not hasattr(intervals[0], "lower") or isinstance(intervals[0], str):
        raise TypeError(f"plot.fit takes a regressor with intervals, not a {type(model).__name__}.")

    ax = labelled_axes(ax, x, "target")
    lower, upper = [i.lower for i in intervals], [i.upper for i in intervals]
    band = ax.fill_between(grid, lower, upper, color="C0", alpha=0.25, linewidth=0)
    dots = ax.scatter(values, targets, s=4, color="0.35", alpha=0.5, linewidths=0)
    (line,) = ax.plot(grid, [model.predict_one(query) for query in queries], color="C0")
    add_legend(ax, [dots, line, band], ["rows", "prediction", "interval"])
    return ax


def weights(
    history: Iterable[Mapping[Any, float]], *, most: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw a combiner's weights over time, stacked, or as lines if any is negative.

    Parameters
    ----------
    history
        The combiner's `weights` after each round. An expert that has yet to join has 0.
    most
        How many experts are named, by their peak weight. The rest are drawn as their sum.
    ax
        Where to draw.
    """
    check_integer("most", most, 1, 20)
    rounds = list(history)
    if not all(isinstance(one, Mapping) for one in rounds) or not any(rounds):
        raise ValueError(
            f"history must hold a dict of weights for each round, not {shown(history)}."
        )
    times = _thinned(np.linspace(1, len(rounds), _MOST_POINTS))
    names = list(dict.fromkeys(name for one in rounds for name in one))
    series = np.array([[rounds[time - 1].get(name, 0.0) for time in times] for name in names])
    palette = colormaps["tab10" if min(most, len(names)) <= 10 else "tab20"]
    colours: list[Any] = [palette(i) for i in range(min(most, len(names)))]
    if len(names) > most:
        ranked = np.argsort(-np.abs(series).max(axis=1), kind="stable")
        named, rest = np.sort(ranked[:most]), ranked[most:]
        series = np.vstack([series[named], series[rest].sum(axis=0)])
        names = [*(names[i] for i in named), f"{len(rest)} more"]
        colours.append("0.85")

    ax = labelled_axes(ax, "round", "weight")
    if series.min() < 0.0:
        handles: list[Any] = [ax.plot(times, s, color=c)[0] for s, c in zip(series, colours)]
    else:
        handles = ax.stackplot(times, series, colors=colours, alpha=0.85, linewidth=0)
        ax.margins(0)
    # From the top down, as they are stacked.
    add_legend(ax, handles[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def regret(curves: Mapping[Any, ArrayLike], *, log: bool = False, ax: Axes | None = None) -> Axes:
    """Draw cumulative regret against the round.

    Parameters
    ----------
    curves
        For each name, the regret after each round. Several runs, one to a row, are drawn as
        their mean with a band of two standard errors.
    log
        Make both axes logarithmic, so that a power law is a line. Regret up to 0 is left out.
    ax
        Where to draw.
    """
    if not isinstance(curves, Mapping) or not curves:
        raise ValueError(f"curves must be a dict from names to regrets, not {shown(curves)}.")
    arrays = [np.asarray(curve, dtype=np.float64) for curve in curves.values()]
    for name, array in zip(curves, arrays):
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(
                f"The curve {shown(name)} has the shape {array.shape}, but needs a number for "
                "each round, or a row of them for each run."
            )
    ax, handles = labelled_axes(ax, "round", "regret"), []
    for runs in map(np.atleast_2d, arrays):
        times = _thinned((np.geomspace if log else np.linspace)(1, runs.shape[1], _MOST_POINTS))
        mean = runs[:, times - 1].mean(axis=0)
        (line,) = ax.plot(times, mean)
        handles.append(line)
        if len(runs) > 1:
            margin = 2 * runs[:, times - 1].std(axis=0, ddof=1) / np.sqrt(len(runs))
            low, high = mean - margin, mean + margin
            ax.fill_between(times, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    if log:
        ax.set_xscale("log")
        ax.set_yscale("log", nonpositive="mask")
    add_legend(ax, handles, curves)
    return ax


def _thinned(times: Any) -> Any:
    return np.unique(np.rint(times).astype(int))
