"""The methods through which users look inside a net, a learner and a forest."""

from collections.abc import Hashable
from typing import Any

from river_lanol._ensemble.capacity import users_name
from river_lanol._ensemble.estimators import Compiled, Row
from river_lanol._explain import balls, forest, importances, path, rows, shapley
from river_lanol._explain.hybrids import unchanged
from river_lanol._store.growth import FREE

_FRAME_TYPES = {
    "ball": "int64",
    "net": "int64",
    "parent": "Int64",
    "is_leaf": "bool",
    "depth": "int64",
    "n_rows": "float64",
    "radius": "float64",
    "centre": "object",
}


class _Inspected(Compiled):
    @property
    def n_balls(self) -> int:
        """The number of balls, over all nets."""
        return self.summary["n_balls"]

    @property
    def summary(self) -> dict[str, int]:
        """The numbers of balls, leaves, levels (`height`), features and rows learned."""
        engine = self._engine
        with engine.lock:
            nets = [(s, list(balls.live_balls(s))) for s in balls.nets_of(engine)]
            leaves = (s.first_child[[place.row for place in places]] < 0 for s, places in nets)
            levels = (every := rows.levels(engine))[every != FREE].tolist()
            depths = [place.level for _, places in nets for place in places]
            return {
                "n_balls": len(depths) + len(levels),
                "n_leaves": sum(int(is_leaf.sum()) for is_leaf in leaves) + levels.count(0),
                "height": max([0, *depths, *(level + 1 for level in levels)]),
                "n_features": len(set(map(users_name, engine.vocabulary.slots))),
                "n_rows": engine.inputs.now + engine.parts["contest"].rows_before,
            }

    def to_dataframe(self) -> Any:
        """Return a pandas frame with a row for each ball, indexed by its id.

        The columns are `net`, `parent`, `is_leaf`, `depth` (0 at the top, as in River's trees),
        `n_rows`, `radius` and `centre`, a dict of the net's numeric features. A forest lists the
        net that holds its rows, unless it has further nets.
        """
        import pandas as pd

        engine, records, first_id, first_net = self._engine, list[Any](), 0, 0
        with engine.lock:
            records += rows.records(engine)
            for s in balls.nets_of(engine):
                ids, parents, children = s.ball_id[: s.n_balls] + first_id, s.parent, s.first_child
                axes = [[a for a in net if not a.is_category] for net in balls.net_axes(engine, s)]
                for row, net, level in balls.live_balls(s):
                    parent = ids[parents[row]] if level > 1 else None
                    place = ids[row], first_net + net, parent, children[row] < 0, level - 1
                    sizes = balls.mass(s, row), balls.radius(s, row, level)
                    records.append((*place, *sizes, balls.centre(s, row, axes[net])))
                first_id, first_net = first_id + s.balls_opened, first_net + s.nets
        frame = pd.DataFrame(records, columns=list(_FRAME_TYPES)).astype(_FRAME_TYPES)
        return frame.set_index("ball").sort_index()


class ExplainedNet(_Inspected):
    def debug_one(self, x: Row) -> str:
        """List the stored balls that are awake for `x`. This changes nothing."""
        with self._engine.lock:
            return path.explain_net(self._engine, x)


class _Explained(_Inspected):
    def explain_one(self, x: Row, label: Any = None) -> shapley.Explanation:
        """Share the prediction for `x` out among the features, by Shapley values.

        The result has `base`, the mean answer on some typical rows, and `contributions`, a dict by
        feature. They add up to the prediction, or for a classifier to the log odds of `label`,
        which is the predicted class by default. This changes nothing.
        """
        with unchanged(self._engine) as engine:
            return shapley.explain(engine, x, label)


class ExplainedLearner(_Explained):
    def debug_one(self, x: Row) -> str:
        """List what each feature adds to the prediction, and then the balls that are awake.

        The balls' contributions add up to the prediction, or to the probability of the predicted
        class. This changes nothing.
        """
        with unchanged(self._engine) as engine:
            return shapley.report(engine, x) + path.explain_learner(engine, x)


class ExplainedForest(_Explained):
    def debug_one(self, x: Row) -> str:
        """List what each feature adds, the nearest rows or balls, and what each member adds.

        In a classifier, the members' contributions add up to the log odds of the likeliest class
        against the next. This changes nothing.
        """
        with unchanged(self._engine) as engine:
            return shapley.report(engine, x) + forest.explain_forest(engine, x)

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """Each feature's share of what the model loses when features are shuffled, one at a time.

        The shares sum to 1, and the largest comes first. Each call measures them anew, on rows
        that the model has kept, which takes up to about a second.
        """
        with unchanged(self._engine) as engine:
            return importances.measure(engine)

    @property
    def weights(self) -> dict[str, float]:
        """Each member's weight in the prediction, by name. A weight may be negative."""
        with self._engine.lock:
            return forest.member_weights(self._engine)
