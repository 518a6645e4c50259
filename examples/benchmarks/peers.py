"""River's models that the benchmarks compare with, and the preprocessing that they need."""

import time

import numpy as np
from river import (
    compose,
    evaluate,
    forest,
    linear_model,
    metrics,
    neighbors,
    preprocessing,
    stats,
    tree,
)

import river_lanol as lanol

FORESTS = {"regression": lanol.NetForestRegressor, "classification": lanol.NetForestClassifier}
SINGLE_NETS = {
    "regression": lanol.LocallyAdaptiveRegressor,
    "classification": lanol.LocallyAdaptiveClassifier,
}
AMF = {"regression": forest.AMFRegressor, "classification": forest.AMFClassifier}


def our_model(task, seed, is_single_net=False, **params):
    return SINGLE_NETS[task](**params) if is_single_net else FORESTS[task](seed=seed, **params)


def river_peers(task):
    """Return River's five best kinds of model, at their defaults, for `encoded` rows."""

    def scaled(model):
        return preprocessing.StandardScaler() | model

    if task == "regression":
        constant = compose.FuncTransformer(lambda x: x | {"constant": 1.0})
        return {
            "amf": scaled(forest.AMFRegressor(seed=1)),
            "arf": scaled(forest.ARFRegressor(seed=1)),
            "hat": scaled(tree.HoeffdingAdaptiveTreeRegressor(seed=1)),
            "knn": scaled(neighbors.KNNRegressor(engine=neighbors.LazySearch(1000))),
            "bayes_linear": scaled(constant) | linear_model.BayesianLinearRegression(),
        }
    return {
        "amf": scaled(forest.AMFClassifier(seed=1)),
        "arf": forest.ARFClassifier(seed=1),
        "hat": tree.HoeffdingAdaptiveTreeClassifier(seed=1),
        "knn": scaled(neighbors.KNNClassifier(engine=neighbors.LazySearch(1000))),
        "softmax": scaled(linear_model.SoftmaxRegression()),
    }


def encoded(rows):
    """Yield each x with one-hot categories, and the running mean for a missing number."""
    cells = {(k, v if isinstance(v, str) else None) for x, _ in rows for k, v in x.items()}
    means = {k: stats.Mean() for k in sorted((k for k, v in cells if v is None), key=str)}
    levels = dict.fromkeys(sorted(f"{k}={v}" for k, v in cells if v is not None), 0.0)
    for x, _ in rows:
        row = {k: x.get(k, mean.get()) for k, mean in means.items()} | levels
        for k, v in x.items():
            if isinstance(v, str):
                row[f"{k}={v}"] = 1.0
            else:
                means[k].update(v)
        yield row


def encoded_rows(rows):
    return list(zip(encoded(rows), (y for _, y in rows)))


def standardised_rows(rows):
    """Encode and scale ahead of time, so that a peer can be timed without its preprocessing."""
    xs = list(encoded(rows))
    values = np.array([list(x.values()) for x in xs])
    values = (values - values.mean(axis=0)) / np.where(values.std(axis=0), values.std(axis=0), 1)
    return [(dict(zip(xs[0], row)), y) for row, (_, y) in zip(values.tolist(), rows)]


def cpu_microseconds(call, n_rows):
    start = time.process_time()
    call()
    return (time.process_time() - start) / n_rows * 1e6


def microseconds(model, rows, task):
    """Return the CPU time for each row through `progressive_val_score`."""
    metric = metrics.MAE() if task == "regression" else metrics.Accuracy()
    return cpu_microseconds(lambda: evaluate.progressive_val_score(rows, model, metric), len(rows))
