"""Pictures of nets, fits, contributions, weights and regret. They need the extra `plot`.

Each function draws on the Axes `ax`, or on a new figure, and returns the Axes. None changes a
model.
"""

try:
    from river_lanol.plot._contributions import contributions
    from river_lanol.plot._curves import regret, weights
    from river_lanol.plot._fit import fit
    from river_lanol.plot._nets import balls, depth
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"lanol.plot needs {error.name}. Install the extra river_lanol[plot].",
        name=error.name,
    ) from error

__all__ = ["balls", "contributions", "depth", "fit", "regret", "weights"]
