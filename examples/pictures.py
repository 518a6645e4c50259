"""Draw the pictures of the README and of docs/explaining.md.

python examples/pictures.py FOLDER [--rows 200000]
"""

import argparse
import io
from pathlib import Path

import mixing_forecasters
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import river_lanol as lanol


def pond(a, b):
    """Still water, but for one ring of ripples and a straight bank."""
    distance = np.hypot(a - 0.68, b - 0.66)
    ripples = np.cos(60 * distance) * np.exp(-((distance / 0.2) ** 6))
    return ripples + (b < 0.42 - 0.9 * a)


def local_adaptivity(n_rows):
    rng, model = np.random.default_rng(1), lanol.LocallyAdaptiveRegressor()
    X = pd.DataFrame(rng.random((n_rows, 2)), columns=["a", "b"])
    y = pond(X.a, X.b) + rng.normal(0, 0.3, n_rows)
    model.learn_many(X, y)
    grid = np.linspace(0, 1, 250)
    points = pd.DataFrame([(a, b) for b in grid for a in grid], columns=["a", "b"])
    fitted = model.predict_many(points).to_numpy().reshape(len(grid), -1)

    figure = Figure(figsize=(11.2, 3.7), layout="compressed")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.08)
    seen, learned, favoured = axes = figure.subplots(1, 3)
    colours = {"cmap": "RdBu_r", "vmin": -1.3, "vmax": 1.3}
    seen.scatter(X.a[:25_000], X.b[:25_000], c=y[:25_000], s=5, linewidths=0, **colours)
    learned.pcolormesh(grid, grid, fitted, **colours)
    lanol.plot.depth(model, "a", "b", resolution=160, ax=favoured)
    titles = "A noisy stream", "Learned in one pass, untuned", "Small balls only where they pay"
    for ax, title in zip(axes, titles):
        ax.set(title=title, xlim=(0, 1), ylim=(0, 1), aspect=1)
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    return figure


def balls(n_rows):
    rng, net = np.random.default_rng(1), lanol.presets.local_lipschitz((0.02, 0.3, 4), dim=2)
    for turn in rng.random(min(n_rows, 1500)):
        a, b = (0.2 + 0.7 * turn) * np.array([np.cos(9 * turn), np.sin(9 * turn)])
        net.learn_one({"a": a + rng.normal(0, 0.02), "b": b + rng.normal(0, 0.02)}, turn)
    figure = Figure(figsize=(5.6, 4.4), layout="compressed")
    lanol.plot.balls(net, "a", "b", ax=figure.subplots()).set_aspect(1)
    return figure


def fit(n_rows):
    rng, model = np.random.default_rng(1), lanol.NetForestRegressor(seed=1, confidence_level=0.9)
    rows = []
    for hour in rng.uniform(0, 24, min(n_rows, 5000)):
        rush = np.exp(-(((hour - 8) / 1.2) ** 2)) + 0.7 * np.exp(-(((hour - 17.5) / 2) ** 2))
        rows.append(({"hour": hour}, 20 + 30 * rush + rng.normal(0, 0.7 + 6 * rush)))
        model.learn_one(*rows[-1])
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    ax = lanol.plot.fit(model, "hour", rows[-1500:], resolution=200, ax=figure.subplots())
    ax.set_ylabel("minutes of travel")
    return figure


def contributions(n_rows):
    rng, model = np.random.default_rng(1), lanol.NetForestRegressor(seed=1)
    for _ in range(min(n_rows, 5000)):
        area, age, floor = rng.uniform(20, 120), rng.uniform(0, 80), rng.integers(8)
        city, has_lift = str(rng.choice(["Oslo", "Rome"])), bool(rng.random() < 0.5)
        rent = area * (30 if city == "Oslo" else 20) - 6 * age + floor * (40 if has_lift else -60)
        x = {"area": area, "city": city, "age": age, "floor": floor, "lift": has_lift}
        model.learn_one(x, rent + rng.normal(0, 50))
    x = {"area": 95, "city": "Oslo", "age": 70, "floor": 6, "lift": False}
    figure = Figure(figsize=(7.5, 3), layout="constrained")
    lanol.plot.contributions(model, x, ax=figure.subplots()).set_xlabel("predicted rent")
    return figure


def weights(n_rows):
    rows = list(mixing_forecasters.simulate(min(n_rows, 3000)))
    _, history = mixing_forecasters.mix(lanol.combiners.FixedShare(), rows)
    figure = Figure(figsize=(7.5, 3), layout="constrained")
    lanol.plot.weights(history, ax=figure.subplots())
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=200_000, help="the most that a model learns")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for draw in (local_adaptivity, balls, fit, contributions, weights):
        full_colour, path = io.BytesIO(), args.folder / f"{draw.__name__}.png"
        draw(args.rows).savefig(full_colour, dpi=100)
        # A palette makes the file a third of the size.
        Image.open(full_colour).convert("RGB").quantize(255).save(path, optimize=True)
        print(path)


if __name__ == "__main__":
    main()
