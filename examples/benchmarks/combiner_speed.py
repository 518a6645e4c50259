"""Time a row (predict, then learn) of each combiner beside River's LinearRegression.

python examples/benchmarks/combiner_speed.py
"""

import time

import numpy as np
from river import linear_model, optim

from river_lanol import combiners

WIDTHS = 10, 100, 1_000, 10_000
REPEATS = 7
MODELS = {
    # The small step only keeps it from diverging on wide rows.
    "LinearRegression": lambda: linear_model.LinearRegression(optim.SGD(1e-6)),
    **{name: getattr(combiners, name) for name in combiners.__all__ if name != "Combiner"},
}


def make_rows(width):
    rng = np.random.default_rng(1)
    names = [f"expert {i}" for i in range(width)]
    noise = np.linspace(0.5, 2, width)
    targets = rng.normal(size=max(50_000 // width, 50)).tolist()
    return [(dict(zip(names, rng.normal(y, noise).tolist())), y) for y in targets]


def microseconds(model, rows):
    model.learn_one(*rows[0])  # leaves out compilation and the first meeting
    start = time.process_time()
    for x, y in rows:
        model.predict_one(x)
        model.learn_one(x, y)
    return (time.process_time() - start) / len(rows) * 1e6


def main():
    print(f"µs of CPU time a row, best of {REPEATS}, by the number of experts")
    best = {name: {} for name in MODELS}
    for width in WIDTHS:
        rows = make_rows(width)
        for name, make in list(MODELS.items()) * REPEATS:
            if name not in ("Ridge", "Stacker") or width <= 1_000:  # these refuse more
                taken = microseconds(make(), rows)
                best[name][width] = min(taken, best[name].get(width, taken))
    print(f"{'':18}" + "".join(f"{width:10,}" for width in WIDTHS))
    for name, by_width in best.items():
        print(f"{name:18}" + "".join(f"{taken:10.1f}" for taken in by_width.values()))


if __name__ == "__main__":
    main()
