"""Pictures along one axis: weights over time, and regret."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from river_lanol._runtime.checks import check_integer, shown
from river_lanol.plot._axes import add_legend, labelled_axes

_MOST_POINTS = 2000  # of a curve: more than a picture has pixels across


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
