"""The recipe of a model that is one net: a learner, an expert alone or a transformer."""

from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import MIB
from river_lanol._ensemble.member import Task
from river_lanol._ensemble.quantiles import QuantileStage
from river_lanol._net.knn import KNN
from river_lanol._net.member import SingleNet
from river_lanol.radii import Scheduled

SMALLEST_SIZE = 0.1  # MiB
_MOST_COLUMNS = 32


def single_recipe(net: SingleNet, task: Task, level: float = 0.0) -> Recipe:
    """`level` is the quantile that a regressor is to predict, or 0 for the mean."""
    hosting, is_euclidean = net.hosting, isinstance(net.radius, Scheduled)
    is_wide = net.depth == 1 or hosting.linear_columns > _MOST_COLUMNS
    most_columns = _MOST_COLUMNS * (2 if is_wide and task.budget >= MIB else 1)
    has_neighbours = hosting.scalars.get("has_neighbours") and not is_euclidean
    has_quantiles = not task.is_classifier and hosting.horizons
    return Recipe(
        task,
        [KNN(), net] if has_neighbours else [net],
        [QuantileStage(hosting.target_range, level)] if has_quantiles else [],
        most_columns=None if is_euclidean else most_columns,
        keeps_notes=net.notes_advice,
        weights_are_absolute=is_euclidean or net.depth == 1,
        target_range=hosting.target_range,
        is_binary=hosting.is_binary,
    )
