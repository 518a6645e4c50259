"""Streams that no default was tuned on: River's generators and scikit-learn's bundled data."""

import math
import random

import numpy as np
from river import stream
from river.datasets import synth
from sklearn import datasets
from streams import Stream

N_ROWS = 8000


def _shuffled(bunch):
    rows = [
        ({str(name): float(value) for name, value in x.items()}, y)
        for x, y in stream.iter_sklearn_dataset(bunch)
    ]
    random.Random(0).shuffle(rows)
    return rows


def _from_arrays(X, y):
    return [(dict(enumerate(row)), target) for row, target in zip(X.tolist(), y.tolist())]


def _with_irrelevant(rows, count):
    rng = random.Random(1)
    return [(x | {len(x) + i: rng.gauss(0, 1) for i in range(count)}, y) for x, y in rows]


def _xor():
    rng = np.random.default_rng(2)
    X = rng.uniform(-1, 1, (N_ROWS, 8))
    return _from_arrays(X, (X[:, :3].prod(axis=1) > 0) ^ (rng.random(N_ROWS) < 0.05))


def _rare_classes():
    shares = [0.9, 0.06, 0.025, 0.01, 0.005]
    return _from_arrays(
        *datasets.make_classification(
            N_ROWS, 12, n_informative=6, n_classes=5, weights=shares, random_state=3
        )
    )


def _regime_switch():
    rng = np.random.default_rng(4)
    X, laws = rng.normal(size=(N_ROWS, 8)), rng.normal(size=(2, 8))
    return _from_arrays(X, (X * laws[(X[:, 0] > 0.3) * 1]).sum(axis=1) + rng.normal(0, 0.5, N_ROWS))


def _heavy_tails():
    X, y = datasets.make_friedman1(N_ROWS, 8, random_state=5)
    return _from_arrays(X, np.exp(y / 6) + np.random.default_rng(5).standard_t(2.5, N_ROWS))


def _trend():
    rng = random.Random(6)
    rows = []
    for t in range(N_ROWS):
        x = {"hour": t % 24, "price": rng.uniform(5, 15), "shop": rng.choice("abcd")}
        daily = 1 + 0.3 * math.sin(x["hour"] / 24 * math.tau) + 0.1 * "abcd".index(x["shop"])
        rows.append((x, (100 + t / 20) * daily * 10 / x["price"] + rng.gauss(0, 15)))
    return rows


def held_out():
    """Return the streams. They are the same on every call."""
    moving = synth.RandomRBFDrift(
        7, 7, n_classes=4, n_features=10, n_centroids=50, change_speed=0.001, n_drift_centroids=50
    )
    switching = synth.ConceptDriftStream(
        synth.SEA(0, noise=0.1, seed=8),
        synth.SEA(3, noise=0.1, seed=9),
        position=N_ROWS // 2,
        width=50,
        seed=8,
    )
    regression = {
        "diabetes": _shuffled(datasets.load_diabetes()),
        "planes": synth.Planes2D(seed=10).take(N_ROWS),
        "friedman_local_drift": synth.FriedmanDrift("lea", (2000, 4000, 6000), seed=11).take(
            N_ROWS
        ),
        "friedman_irrelevant": _with_irrelevant(synth.Friedman(seed=12).take(N_ROWS), 50),
        "impedance": _from_arrays(*datasets.make_friedman3(N_ROWS, noise=0.1, random_state=13)),
        "regime_switch": _regime_switch(),
        "heavy_tails": _heavy_tails(),
        "trend": _trend(),
    }
    classification = {
        "digits": _shuffled(datasets.load_digits()),
        "breast_cancer": _shuffled(datasets.load_breast_cancer()),
        "xor": _xor(),
        "sine_irrelevant": _with_irrelevant(synth.Sine(2, seed=14).take(N_ROWS), 50),
        "moving_clusters": moving.take(N_ROWS),
        "sea_drift": switching.take(N_ROWS),
        "rare_classes": _rare_classes(),
        "random_tree": synth.RandomTree(15, 15, n_classes=3, max_tree_depth=6).take(N_ROWS),
        "led": synth.LED(16, noise_percentage=0.1, irrelevant_features=True).take(N_ROWS),
    }
    return [Stream(name, "regression", list(rows)) for name, rows in regression.items()] + [
        Stream(name, "classification", list(rows)) for name, rows in classification.items()
    ]
