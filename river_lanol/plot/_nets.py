"""Pictures of a lone net: its balls, and the level that its combiner favours."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.lines import Line2D

from river_lanol._ensemble.engine import Engine
from river_lanol._explain import balls as stored
from river_lanol._explain.mixins import ExplainedLearner, ExplainedNet
from river_lanol._explain.path import follow
from river_lanol._runtime.checks import check_integer, shown
from river_lanol.plot._axes import add_legend, labelled_axes

_LEVEL = "level that the combiner favours"


def _numeric_axes(engine: Engine, names: Sequence[Hashable]) -> list[stored.Axis]:
    known = {
        axis.name: axis
        for axis in stored.net_axes(engine, stored.nets_of(engine)[0])[0]
        if not axis.is_category
    }
    if not stored.nets_of(engine)[0].n_balls:
        raise ValueError("The model has no balls yet. Let it learn some rows first.")
    for name in names:
        if name not in known:
            raise ValueError(
                f"{shown(name)} is not among the net's numeric features, {shown(list(known))}."
            )
    if len(set(names)) < len(names):
        raise ValueError(f"Choose two different features, not {shown(names[0])} twice.")
    return [known[name] for name in names]


def _centres(s: Any, axis: stored.Axis) -> Any:
    return s.centres[: s.n_balls].reshape(s.n_balls, -1)[:, axis.place]


def balls(
    model: ExplainedNet | ExplainedLearner,
    x: Hashable,
    y: Hashable,
    *,
    levels: Collection[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a net's balls over two features, with a colour for each level.

    Parameters
    ----------
    model
        A `HierarchicalNet`, a `LocallyAdaptive*` or a preset.
    x, y
        The features that go across and up. The balls are projected on them.
    levels
        The levels to draw, counted from 1. All by default.
    ax
        Where to draw.
    """
    if not isinstance(model, ExplainedNet | ExplainedLearner):
        raise TypeError(
            f"plot.balls takes a HierarchicalNet or a LocallyAdaptive model, not a "
            f"{type(model).__name__}."
        )
    engine = model._engine
    shapes: dict[int, list[list[float]]] = {}  # by level: each centre, and its reaches
    with engine.lock:
        s, axes = stored.nets_of(engine)[0], _numeric_axes(engine, [x, y])
        for row, _, level in stored.live_balls(s):
            reach = [stored.reach(s, stored.radius(s, row, level), axis) for axis in axes]
            shapes.setdefault(level, []).append([*stored.centre(s, row, axes).values(), *reach])
    drawn = sorted(shapes if levels is None else set(levels) & set(shapes))
    if not drawn:
        raise ValueError(f"levels is {shown(levels)}, but the net has 1 to {len(shapes)}.")

    ax, handles = labelled_axes(ax, x, y), []
    for level, shade in zip(drawn, np.linspace(0.0, 0.8, len(drawn))):
        centres, reaches = np.hsplit(np.nan_to_num(shapes[level], posinf=0.0), 2)
        colour, width = colormaps["viridis"](shade), 1.5 - 1.1 * shade
        ellipses = EllipseCollection(
            2 * reaches[:, 0],
            2 * reaches[:, 1],
            np.zeros(len(centres)),
            units="xy",
            offsets=centres,
            offset_transform=ax.transData,
            facecolors="none",
            edgecolors=[colour],
            linewidths=width,
        )
        ax.add_collection(ellipses, autolim=False)
        # A ball of one row has no scatter yet, so only its centre shows.
        ax.scatter(centres[:, 0], centres[:, 1], s=2, color=colour, linewidths=0)
        ax.update_datalim(np.vstack([centres - reaches, centres + reaches]))
        handles.append(Line2D([], [], color=colour, linewidth=width))
    ax.autoscale_view()
    add_legend(ax, handles, drawn, title="level", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _favoured_level(engine: Engine, x: Mapping[Any, Any]) -> float:
    with engine.lock:
        weights = follow(engine, x).weights
    return float(weights @ np.arange(1, len(weights) + 1)) if weights.any() else np.nan


def depth(
    model: ExplainedLearner,
    x: Hashable,
    y: Hashable | None = None,
    *,
    at: Mapping[Any, Any] | None = None,
    resolution: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean level of the awake balls, by their weights, across the inputs.

    It is high where the learner has found small balls to be worth their noise.

    Parameters
    ----------
    model
        A `LocallyAdaptive*` or a preset.
    x, y
        One feature gives a curve, and two a map. Each spans the centres of the balls.
    at
        The values of the other features. Those left out are missing.
    resolution
        The number of points along each feature.
    ax
        Where to draw.
    """
    if not isinstance(model, ExplainedLearner):
        raise TypeError(f"plot.depth takes a LocallyAdaptive model, not a {type(model).__name__}.")
    check_integer("resolution", resolution, 2, 10_000)
    engine, rest = model._engine, dict(at or {})
    with engine.lock:
        axes = _numeric_axes(engine, [x] if y is None else [x, y])
        spans = [_centres(stored.nets_of(engine)[0], axis) for axis in axes]
        grids = [np.linspace(span.min(), span.max(), resolution).tolist() for span in spans]
    if y is None:
        ax = labelled_axes(ax, x, _LEVEL)
        ax.plot(grids[0], [_favoured_level(engine, rest | {x: a}) for a in grids[0]])
        return ax
    levels = [[_favoured_level(engine, rest | {x: a, y: b}) for a in grids[0]] for b in grids[1]]
    ax = labelled_axes(ax, x, y)
    mesh = ax.pcolormesh(grids[0], grids[1], levels, cmap="magma", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_LEVEL)
    return ax
