import numpy as np
import pytest

import river_lanol as lanol
from river_lanol._forest.members import NEIGHBOURS
from river_lanol._forest.memory import BLOCK
from tests.naive import neighbours


def searches(n_rows, max_size):
    """Yield the tables after each prediction, every row's distance, and the ring's order."""
    rng, model = np.random.default_rng(0), lanol.NetForestRegressor(max_size=max_size, seed=1)
    for t, row in enumerate(rng.normal(size=(n_rows, 3))):
        x = dict(enumerate(row.tolist()))
        model.predict_one(x)
        s = model._engine.tables
        if t >= 3:
            order = np.roll(np.arange(s.n_remembered), -s.next_place)
            past, weights = s.past_rows[order, 0, 1:], s.emphasis[0]
            yield s, neighbours.distances(past, s.z[0, 1:], weights[1:], weights[0]), order
        model.learn_one(x, float(np.sin(2 * row).sum()))


def test_while_every_row_is_a_neighbour_the_vote_is_exact():
    for s, distances, order in searches(32, 32):
        expected = neighbours.vote(distances, s.past_targets[order], power=6)
        assert s.members[0, NEIGHBOURS, 0] == pytest.approx(expected, abs=1e-3)


def test_the_scan_finds_the_nearest_row_also_after_the_ring_wraps():
    found = []
    for s, distances, order in searches(3000, 0.25):
        # The oldest rows share their block with the newest, and are no longer scanned.
        stale = -s.next_place % BLOCK if s.n_remembered == s.ring else 0
        found.append(order[stale + distances[stale:].argmin()] in s.nearest)
    assert s.ring < 2000 and np.mean(found) > 0.995
