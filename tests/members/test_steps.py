"""Each member's answer and learning step, against an oracle or a numerical gradient."""

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from river_lanol import members
from river_lanol._math.outliers import least_noise
from river_lanol._math.terms import CERTAINTY, WEIGHT
from river_lanol._net.knn.neighbours import AGES, DISTANCES, TARGETS
from river_lanol.members._mlp.network import AVERAGED, TRAINED
from tests.naive import members as naive
from tests.naive import neighbours
from tests.scores import back_test, both_tasks, forest, named, wavy


def alone(member, X, y):
    """Return a forest of one member that has learned the rows, and that member's tables."""
    model = forest(y, members=[member])
    back_test(model, X, y)
    return model, model._engine.parts[f"member {member.name}"]


def lessons(model, X, y, look):
    """Ask and teach each row. Yield what `look` saw between the two, unless the scales moved."""
    n_yielded = 0
    for x, target in zip(pd.DataFrame(X).to_dict("records"), y.tolist()):
        model.predict_one(x)
        seen = look()
        model.learn_one(x, target)
        if model._engine.inputs.n_changes == 0:
            n_yielded += 1
            yield seen
    assert n_yielded > len(y) / 2


def test_linear_takes_a_kalman_step():
    X, y = wavy(540)
    model, s = alone(members.Linear(drifts=[1e-3]), X[:500], y[:500])

    def look():
        covariance = s.covariance[0, :4, 0].copy()
        return s.fits[0, 0, 0].copy(), covariance, s.inputs.z[0, :4].copy(), s.noises[0]

    for fit, covariance, row, usual in lessons(model, X[500:], y[500:], look):
        assert s.board.advice[0, s.first] == pytest.approx(fit @ row, abs=1e-2)
        noise = usual + least_noise(s.board.error_peak)
        row = s.row.values[0]  # with any part that lies past the range learned
        fit, covariance = naive.kalman_step(fit, covariance, row, s.board.target - fit @ row, noise)
        covariance += 1e-3 * usual * np.diag([2, 1, 1, 1])  # the intercept drifts twice
        assert s.fits[0, 0, 0] == pytest.approx(fit, abs=1e-6)
        assert s.covariance[0, :4, 0] == pytest.approx(covariance, abs=1e-9)


def layers_of(s, copy):
    n = s.inputs.n_outputs
    first = np.concatenate([s.first_layer[:4], s.knots[:24]])
    layers = first, s.second_layer, s.last_layer[:n], s.last_bias[:n]
    return [layer[:, copy].astype(float) for layer in layers]


@both_tasks
def test_the_mlp_answers_with_its_averaged_weights(is_classifier):
    X, y = wavy(500, is_classifier)
    model, s = alone(members.MLP(), X, y)
    for x in X[:20].to_dict("records"):
        model.predict_one(x)
        expected = naive.perceptron(s.inputs.z[0, 1:4], *layers_of(s, AVERAGED))
        assert s.board.advice[: len(expected), s.first] == pytest.approx(expected, abs=1e-4)


@both_tasks
def test_each_unit_of_the_mlp_moves_down_its_gradient(is_classifier):
    X, y = wavy(2520, is_classifier)  # by then it replays no row unless asked to
    model, s = alone(members.MLP(replays=0), X[:2500], y[:2500])
    cosines = []
    for before in lessons(model, X[2500:], y[2500:], lambda: layers_of(s, TRAINED)):
        row, target = s.inputs.z[0, 1:4].astype(float), s.board.target

        def loss(first, layers=before[1:], row=row, target=target):
            said = naive.perceptron(row, first, *layers)
            return naive.log_loss(said, int(target)) if is_classifier else (said[0] - target) ** 2

        if loss(before[0]) > 0.01:
            downhill = -naive.gradient(loss, before[0]) * s.first_rates[0]
            moved = layers_of(s, TRAINED)[0] - before[0]
            idle = before[0] * (downhill == 0)  # these show each row's weight decay
            moved -= before[0] * np.c_[(moved * idle).sum(1) / ((idle * idle).sum(1) + 1e-30)]
            cosines.append(
                np.vdot(moved, downhill) / np.linalg.norm(moved) / np.linalg.norm(downhill)
            )
    assert len(cosines) >= 3 and min(cosines) > 0.99


def test_naive_bayes_keeps_each_class_s_mean_and_variance():
    X, y = wavy(1000, is_classifier=True)
    model, s = alone(members.NaiveBayes(horizon=1e9), X, y)
    z = (X.to_numpy() - s.inputs.centre[1:4]) / s.inputs.spread[1:4]
    for output, label in enumerate(model._engine.labels):
        means, variances, _ = s.gaussians[output, :, 0, 1:4]
        assert means == pytest.approx(z[y == label].mean(axis=0), abs=0.03)
        assert variances == pytest.approx(z[y == label].var(axis=0), rel=0.1)


def test_naive_bayes_counts_categories():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    X = named(rng.binomial(3, 0.3 + 0.2 * y[:, None], (500, 4)))
    model, s = alone(members.NaiveBayes(), X, y)
    for row in X[:20]:
        model.predict_one(dict(enumerate(row.tolist())))
        expected = naive.count_evidence(X, y, row)
        assert s.evidence[1, :3] == pytest.approx(expected - expected.max(), abs=1e-3)


def stepped_terms(model, s, weights, X, y, lane):
    """Yield the lane's terms before and after each row: (weights, variances), with their inputs."""

    def look():
        places = s.row.places[: s.row.n].copy()
        inputs, noise = s.row.values[: s.row.n, lane].copy(), float(s.row.noise[0, lane])
        return places, read(places), inputs, noise

    def read(places):
        return weights()[places, 0, WEIGHT, lane], 1 - weights()[places, 0, CERTAINTY, lane]

    for places, before, inputs, noise in lessons(model, X, y, look):
        yield before, inputs, noise, read(places)


def check_step(before, inputs, error, noise, kept, after):
    weights, variances = naive.diagonal_kalman_step(*before, inputs, error, noise)
    assert after[0] == pytest.approx(weights, abs=1e-4)
    assert 1 - after[1] == pytest.approx((1 - variances) * kept, abs=1e-5)


def shops(n_rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(n_rows, 2))
    return named(codes), np.exp(codes @ [0.3, -0.2] + rng.uniform(0, 0.1, n_rows))


@pytest.mark.parametrize("lane", [1, 3])
@pytest.mark.parametrize(
    ("member", "stream", "weights"),
    [
        (members.Additive(), shops, lambda s: s.hashed.weights),
        (members.Nets(), wavy, lambda s: s.ball_terms),
    ],
    ids=["Additive", "Nets"],
)
def test_a_sum_of_terms_takes_a_diagonal_kalman_step(member, stream, weights, lane):
    X, y = stream(1540)
    model, s = alone(member, X[:1500], y[:1500])
    steps = stepped_terms(model, s, lambda: weights(s), X[1500:], y[1500:], lane)
    for before, inputs, usual, after in steps:
        answer = before[0] @ inputs
        assert s.board.advice[0, s.first + lane] == pytest.approx(answer, abs=1e-5)
        noise = 0.8 * usual + least_noise(s.board.error_peak)
        check_step(before, inputs, s.board.target - answer, noise, 1 - s.row.drift[0, lane], after)


def test_recent_keeps_running_means_through_changes_of_scale():
    X, y = wavy(400)
    y, horizons = y * np.linspace(1, 5, 400) + np.linspace(0, 9, 400), (1, 3, 30, np.inf)
    model, s = alone(members.Recent(horizons), X, y)
    model.predict_one({})
    said = s.inputs.centre[0] + s.inputs.spread[0] * s.board.advice[0, s.first : s.first + 4]
    assert said == pytest.approx([naive.running_mean(y, each) for each in horizons], rel=0.01)


def test_while_every_row_is_a_neighbour_the_vote_is_exact():
    X, model = (
        np.random.default_rng(0).normal(size=(32, 3)),
        lanol.NetForestRegressor(members=[members.KNN()]),
    )
    y = np.sin(2 * X).sum(axis=1)
    for t, row in enumerate(X):
        model.predict_one(x := dict(enumerate(row.tolist())))
        s = model._engine.parts["member KNN"]
        if t >= 16:
            z, weights = (X - s.inputs.centre[1:4]) * s.inputs.inverse[1:4], s.store.weights
            distances = neighbours.distances(z[:t], s.inputs.z[0, 1:4], weights[1:4], weights[0])
            targets = (y[:t] - s.inputs.centre[0]) * s.inputs.inverse[0]
            distances += 5e-4 + 0.1 * distances.max()
            expected = [neighbours.vote(distances, targets, p) for p in (4, 10)]
            assert s.board.advice[0, s.first : s.first + 2] == pytest.approx(expected, abs=0.01)
        model.learn_one(x, y[t])


def test_the_local_plane_is_weighted_ridge_regression():
    X, y = wavy(600)
    model, s = alone(members.KNN(), X[:500], y[:500])
    for row in X[500:].to_numpy():
        model.predict_one(dict(zip(X, row.tolist())))
        rows, weights = 499 - s.found[AGES].astype(int), s.store.weights[1:4]
        offsets = ((X.to_numpy()[rows] - row) * s.inputs.inverse[1:4])[:, weights > 0.04].clip(
            -3, 3
        )
        distances, targets = s.found[DISTANCES], s.found[TARGETS]
        widths = neighbours.vote(distances, distances, 4) / weights[weights > 0.04]
        expected = neighbours.plane(offsets, distances**-4.0, targets, 0.01 * widths**2)
        assert s.board.advice[0, s.first + 4] == pytest.approx(expected, abs=0.03)


def test_the_metric_follows_the_gradient_of_the_vote_s_loss():
    X, y = wavy(320)
    model, s = alone(members.KNN(), X[:300], y[:300])

    def look():
        ages = s.found[AGES].astype(int)
        z = (X.to_numpy()[s.store.n_rows - 1 - ages] - s.inputs.centre[1:4]) * s.inputs.inverse[1:4]
        gaps = np.minimum(abs(z - s.inputs.z[0, 1:4]), 3.0)
        return (
            gaps,
            s.found[DISTANCES].astype(float),
            s.found[TARGETS].copy(),
            s.store.weights[1:4].copy(),
        )

    for gaps, distances, targets, weights in lessons(model, X[300:], y[300:], look):

        def loss(change, gaps=gaps, distances=distances, targets=targets):
            return (neighbours.vote(distances + gaps @ change, targets, 4) - s.board.target) ** 2

        # It learns the logarithms of the weights, which sum to 1.
        expected = naive.gradient(loss, np.zeros(3), step=1e-8) * weights
        expected -= weights * expected.sum()
        assert 2 * 4 * s.metric.gradient[0, 1:4] == pytest.approx(expected, rel=0.03, abs=1e-3)
