from functools import partial

import numpy as np
import pytest

import river_lanol as lanol
from tests.learners import balls, smooth
from tests.naive import adaptive


@pytest.mark.parametrize("rule", [(0.6, 12, 3), (0.3, 3, 1), (1.0, 4, 10)])
@pytest.mark.parametrize("read_target", [float, round])
@pytest.mark.parametrize("beam", [1, 3])
def test_the_adaptive_net_grows_and_routes_as_the_oracle_does(rule, read_target, beam):
    net = lanol.HierarchicalNet(lanol.radii.Adaptive(*rule, beam), depth=5)
    kind = partial(adaptive.BeamNet, beam=beam) if beam > 1 else adaptive.AdaptiveNet
    oracle = kind(*rule, depth=5, centre_memory=100)
    for t, (x, y) in enumerate(smooth(net, 600)):
        x["a"] += 2 * (t > 300)  # some balls are left idle
        row = np.array(list(x.values()))
        net.transform_one(x)
        s = balls(net)
        awake = s.ball_id[s.path[0, : s.path_length[0]]].tolist()
        assert awake == [ball.number for ball in oracle.path(row)]
        net.learn_one(x, read_target(y))
        oracle.learn(row, read_target(y))
        s = balls(net)
        oracle.set_metric(s.metric_scale[0, 0, 1:], s.metric_weight[0, 0, 1:])
    centres = [ball.centre for ball in oracle.balls]
    assert len(centres) > 30
    np.testing.assert_allclose(s.centres[: s.n_balls, 0, 1:], centres, atol=1e-9)


def test_no_ball_begins_with_a_rare_event():
    model = lanol.LocallyAdaptiveRegressor(expert=lanol.experts.Mean())
    for t in range(100):
        model.learn_one({"a": t % 10}, 0.0)
    model.learn_one({"a": 9}, 101.0)
    assert model.n_balls == 1
    model.learn_one({"a": 9}, 0.0)
    assert model.n_balls == 2
