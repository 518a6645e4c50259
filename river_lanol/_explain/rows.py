"""A forest's net of rows: its balls in the user's units, and the rows nearest to a question."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain import balls, text
from river_lanol._net.knn.neighbours import DISTANCES, Neighbours
from river_lanol._runtime.checks import shown
from river_lanol._store.growth import FREE

_MOST_SHOWN = 5  # rows


def levels(engine: Engine) -> Any:
    """Return each ball's level above the leaves, unless the model has other nets to show."""
    store = engine.parts["store"]
    return store.level[: 0 if balls.nets_of(engine) or not store.is_searched else store.n_balls]


def records(engine: Engine) -> Iterator[tuple[Any, ...]]:
    """Describe each ball as `to_dataframe` does. A radius is the mean distance of its entries."""
    store, inputs, level = engine.parts["store"], engine.inputs, levels(engine)
    slots, n_rows = inputs.slot_of[1 : inputs.n_columns], store.count[: len(level)].astype(float)
    gains, origins, weights = (
        t[1 : 1 + len(slots)] for t in (store.gains, store.origins, store.weights)
    )
    names = {slot: balls.shown_name(name) for name, slot in engine.vocabulary.slots.items()}
    numeric = {at: names[slot] for at, slot in enumerate(slots) if not inputs.is_category[slot]}
    count, children, parent, points = store.count, store.children, store.parent, store.points
    centres, spreads = inputs.centre[slots], inputs.spread[slots]
    for ball in np.argsort(level, kind="stable")[: np.sum(level != FREE)].tolist():
        if level[ball]:
            n_rows[ball] = n_rows[children[ball, : count[ball]]].sum()
        z = (points[ball, : len(slots), : count[ball]].T - origins) / gains
        centre = z.mean(axis=0)
        radius = (np.abs(z - centre).clip(max=3.0) @ weights).mean()
        values, depth = (centres + spreads * centre).tolist(), level[store.root] - level[ball]
        place = ball, 0, parent[ball] if depth else None, not level[ball], depth
        yield *place, n_rows[ball], radius, {name: values[at] for at, name in numeric.items()}


def nearest(engine: Engine) -> str:
    """List the stored rows that are nearest to the one just answered."""
    store, lines = engine.parts["store"], []
    for s in [s for s in map(engine.state_of, engine.spans) if isinstance(s, Neighbours)][-1:]:
        for i, row in enumerate(store.beam[1, : min(s.n_found, _MOST_SHOWN)].tolist()):
            y, age = float(store.row_targets[row]), engine.inputs.now - store.row_times[row]
            target = shown(engine.labels[int(y)]) if engine.is_classifier else text.number(y)
            vote = text.share(s.shares[0, i])  # type: ignore[attr-defined]
            lines.append([str(age), text.number(s.found[DISTANCES, i], 3), vote, target])
    headers = ["Rows ago", "Distance", "Vote", "Target of the nearest rows"]
    return text.table(headers, lines, headers[-1:]) if lines else "No stored row is near."
