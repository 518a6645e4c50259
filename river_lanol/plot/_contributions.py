"""One prediction as a waterfall, from the base through each feature's contribution."""

import itertools
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from river_lanol._explain import shapley
from river_lanol._runtime.checks import check_integer
from river_lanol.plot._axes import add_legend, labelled_axes, name_rows


def _rounded(value: float, sign: str = "") -> str:
    return format(value + 0.0, f"{sign},.0f" if 100 <= abs(value) < 1e12 else f"{sign}.3g")


def contributions(
    model: Any,
    x: Mapping[Any, Any],
    *,
    label: Any = None,
    most: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw `model.explain_one(x)`: a bar for each feature, from the base to the prediction.

    Parameters
    ----------
    model
        A forest, a `LocallyAdaptive*` or a preset.
    x
        The row to explain.
    label
        The class whose log odds are drawn. It is the predicted one by default.
    most
        How many features are named, the largest first. The rest are drawn as their sum.
    ax
        Where to draw.
    """
    if not hasattr(model, "explain_one"):
        raise TypeError(
            f"plot.contributions takes a model with explain_one, not a {type(model).__name__}."
        )
    check_integer("most", most, 1, 100)
    found = model.explain_one(x, label)
    if not found.contributions:
        raise ValueError("There is nothing to draw, since the row has no features.")
    names, values, shares = zip(*shapley.largest(found, x, most))
    *starts, total = itertools.accumulate(shares, initial=found.base)

    ax = labelled_axes(ax, shapley.total_name(found), "")
    colours = ["C3" if share < 0 else "C0" for share in shares]
    bars = ax.barh(range(len(shares)), shares, left=starts, height=0.6, color=colours)
    ax.bar_label(bars, [_rounded(share, "+") for share in shares], padding=3)
    name_rows(ax, [f"{name} = {value}" if value else name for name, value in zip(names, values)])
    lines = [
        ax.axvline(found.base, color="0.5", linestyle=":", zorder=0),
        ax.axvline(total, color="0.7", zorder=0),
    ]
    ax.use_sticky_edges = False
    ax.margins(x=0.15)  # room for the numbers
    legend = f"base {_rounded(found.base)}", f"total {_rounded(total)}"
    add_legend(ax, lines, legend, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
