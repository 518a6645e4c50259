import numpy as np
import pytest

from river_lanol._forest.buckets import CERTAINTY, WEIGHT
from river_lanol._forest.members import ON_PERCEPTRON, PERCEPTRON, SINGLES, SUMS
from river_lanol._forest.perceptron import AVERAGED
from river_lanol._math.outliers import least_noise
from tests.learners import CLASSIFIERS, REGRESSORS, each, smooth, teach
from tests.naive import members

FORESTS = {name: make for name, make in (REGRESSORS | CLASSIFIERS).items() if "forest" in name}


@each(FORESTS)
def test_the_perceptron_answers_as_the_oracle_does(make):
    model = teach(make(), smooth(make(), 500))
    s, n = model._engine.tables, model._engine.tables.n_outputs
    first = s.first_layer[s.embeddings : s.embeddings + 4]
    layers = [each[:, AVERAGED] for each in (first, s.second_layer, s.last_layer, s.last_bias)]
    for x, _ in smooth(model, 50, seed=1):
        model.predict_one(x)
        expected = members.perceptron(s.z[0, 1:4], *layers)[:n]
        assert s.members[:n, SINGLES, PERCEPTRON] == pytest.approx(expected, abs=1e-4)


def test_the_sum_over_balls_and_its_step_equal_the_oracle():
    make, lane = FORESTS["forest_regressor"], ON_PERCEPTRON
    model = teach(make(), smooth(make(), 1500))
    s = model._engine.tables
    for x, y in smooth(model, 50, seed=1):
        model.predict_one(x)
        awake = np.arange(s.depth) < s.path_length[:, None]
        balls, inputs = s.path[awake], s.level_priors[awake, lane]
        weights, certainties = s.ball_terms[balls, 0, :, lane].T
        answer = s.members[0, SINGLES, PERCEPTRON] + weights @ inputs
        assert s.members[0, SUMS, lane] == pytest.approx(answer, abs=1e-5)
        error, usual = (y - s.centre[0]) / s.spread[0] - answer, s.sum_noise[0, lane]
        model.learn_one(x, y)
        noise = 0.8 * usual + least_noise(s.error_peak)
        weights, left = members.diagonal_kalman_step(weights, 1 - certainties, inputs, error, noise)
        assert s.ball_terms[balls, 0, WEIGHT, lane] == pytest.approx(weights, abs=1e-4)
        kept = 1 - s.sum_drift[0, lane]
        assert s.ball_terms[balls, 0, CERTAINTY, lane] == pytest.approx((1 - left) * kept, abs=1e-5)
