import itertools

import numba
import numpy as np
import pytest

from river_lanol._math import least_squares
from river_lanol._runtime import lanes
from river_lanol._runtime.access import four, opener
from river_lanol._runtime.compiling import entry
from river_lanol._runtime.fields import integer, real, scratch, size, table
from river_lanol._runtime.tables import Tables


class Sample(Tables):
    rows = size()
    n_rows = integer(at_most="rows")
    sum = real()
    values = table(np.float32, "rows", 8, used="n_rows")
    links = table(np.int32, "rows", used="n_rows", below="n_rows")
    shorts = table(np.uint16, 3, 8)
    results = scratch(np.float64, 6, 8)
    inputs = scratch(np.float64, 2, 4)
    gain = scratch(np.float64, 2, 4)
    coefficients = table(np.float64, 1, 1, 2, 4)
    covariance = table(np.float64, 1, 8, 2, 4)


open_sample = opener(Sample)


@entry
def apply_lanes(address):
    s = open_sample(address)
    a, b = s.values[0], s.values[1]
    s.results[0] = 2 * a - b / 4.0 + abs(a)
    s.results[1] = lanes.exp(a)
    s.results[2] = lanes.log(b)
    s.results[3] = lanes.minimum(a, 0.5) + lanes.maximum(a, b) + lanes.above(a, 0.0)
    s.results[4] = lanes.filled(b, lanes.greatest(a))
    s.results[5] = lanes.sqrt(b)
    s.shorts[2] = lanes.scaled(lanes.minimum(abs(s.shorts[0] - s.shorts[1]), 5000), 16384)
    s.sum += lanes.total(a) + lanes.least(b) + a[3] + len(s.values)


@entry
def fit_row(address, y):
    s = open_sample(address)
    error = y - least_squares.fitted(s.coefficients, 0, 0, s.inputs, 6)
    factor = least_squares.observe(s.covariance, 0, s.inputs, 6, 1.0, s.gain)
    least_squares.correct(s.coefficients, 0, 0, s.gain, 6, factor * error)


def test_a_checked_read_of_four_looks_at_the_last_index():
    @numba.njit(boundscheck=True)
    def sum_of_four(address, row, column):
        return lanes.total(four(open_sample(address).covariance, (0, row, 1, column)))

    s = Sample()
    s.covariance[0, 7, 1] = [1, 2, 3, 4]
    assert sum_of_four(s.address, 7, 0) == 10
    with pytest.raises(IndexError, match="axis=3"):
        sum_of_four(s.address, 0, 1)


def test_tables_leave_no_gaps_and_their_vectors_are_aligned():
    s = Sample(rows=3)
    arrays = [getattr(s, name) for name, field in s.tables.items() if not field.is_scratch]
    spans = sorted((a.ctypes.data, a.ctypes.data + a.nbytes) for a in arrays)
    assert all(end == start for (_, end), (start, _) in itertools.pairwise(spans))
    assert s.covariance.ctypes.data % 64 == s.values.ctypes.data % 32 == 0


def test_lanes_agree_with_numpy():
    s = Sample(rows=3)
    a, b = s.values[:2] = np.linspace(-20, 9, 8), np.geomspace(1e-9, 1e4, 8)
    s.shorts[:2] = [0, 8, 400, 65532, 30000, 0, 7, 7], [8, 0, 0, 4, 0, 32768, 7, 11]
    apply_lanes(s.address)
    assert s.shorts[2].tolist() == [2, 2, 100, 2, 1250, 1250, 0, 1]
    picked = np.minimum(a, 0.5) + np.maximum(a, b) + (a > 0)
    expected = [2 * a - b / 4 + abs(a), np.exp(a), np.log(b), picked, [9] * 8, np.sqrt(b)]
    np.testing.assert_allclose(s.results, expected, rtol=2e-5)
    assert s.sum == pytest.approx(a.sum() + b.min() + a[3] + 3)


def test_recursive_least_squares_is_ridge_regression():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 6)), rng.normal(size=40)
    s = Sample()
    s.covariance.reshape(8, 8)[:] = np.eye(8) / 3
    for row, target in zip(X, y):
        s.inputs.flat[:6] = row
        fit_row(s.address, target)
    ridge = np.linalg.solve(X.T @ X + 3 * np.eye(6), X.T @ y)
    np.testing.assert_allclose(s.coefficients.flat[:6], ridge)


def test_only_rows_in_use_are_saved_and_resizing_keeps_them():
    s = Sample(rows=1000, n_rows=2, sum=1.5)
    s.values[:2] = 7
    assert s.save()["values"].shape == (2, 8)
    other = Sample.load(s.save()).resized(rows=5)
    assert other.sum == 1.5
    assert other.values[:, 0].tolist() == [7, 7, 0, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        {"n_rows": 11},
        {"rows": -1},
        {"values": np.zeros((2, 7), np.float32)},
        {"values": np.zeros((2, 8))},
        {"links": np.array([0, 2], np.int32)},
        {"extra": 1},
    ],
)
def test_fields_that_do_not_fit_together_are_refused(damage):
    with pytest.raises(ValueError):
        Sample.load(Sample(rows=10, n_rows=2).save() | damage)
