"""Axes, labels and legends that show a user's names to the letter."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def labelled_axes(ax: Axes | None, across: object, up: object) -> Axes:
    """Return `ax`, or the Axes of a new figure, with these labels."""
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only when a figure is needed

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_xlabel(str(across), **_PLAIN)
    ax.set_ylabel(str(up), **_PLAIN)
    return ax


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the heights 0, 1 and so on, from the top down."""
    ax.set_yticks(range(len(names)), names, **_PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)


def add_legend(ax: Axes, handles: Sequence[Any], names: Iterable[object], **options: Any) -> None:
    # The names go in afterwards, since some versions drop one that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(handles), **options)
    for label, name in zip(legend.get_texts(), names):
        label.set(text=str(name), **_PLAIN)
