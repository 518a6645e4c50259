"""Forecast one series many steps ahead, with this package's forecasters and River's.

    python examples/benchmarks/forecasting.py [FILE.csv --period 48 --horizon 48 --every 7]

The file, which may be gzipped, has a header and a row for each step. Its last column is the series,
and the others are features known in advance: numbers, ISO dates or text. Without a file, the series
is River's WaterFlow.
"""

import argparse
import collections
import contextlib
import datetime
import time

import numpy as np
from river import datasets, linear_model, optim, preprocessing, stream, time_series

import river_lanol as lanol


class SeasonalNaive(time_series.base.Forecaster):
    def __init__(self, period):
        self.period = period
        self.season = collections.deque(maxlen=period)

    def learn_one(self, y, x=None):
        self.season.append(y)

    def forecast(self, horizon, xs=None):
        return [self.season[step % self.period] for step in range(horizon)]


def parsed(text):
    for kind in float, datetime.datetime.fromisoformat:
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def read(path):
    rows = [{k: parsed(v) for k, v in x.items()} for x, _ in stream.iter_csv(path)]
    return [(x, x.pop(list(x)[-1])) for x in rows]


def peers(period):
    """River's forecasters need tuning, so each comes in several settings."""
    yield "Seasonal naive", SeasonalNaive(period)
    yield "Seasonal naive", SeasonalNaive(7 * period)
    for season in period, 7 * period:
        for alpha in 0.02, 0.2, 0.8:
            yield "Holt-Winters", time_series.HoltWinters(alpha, 1e-4, 0.2, season)
        for rate in 0.0003, 0.003:
            linear = linear_model.LinearRegression(optim.SGD(rate), intercept_lr=rate)
            regressor = preprocessing.StandardScaler() | linear
            yield "SNARIMAX", time_series.SNARIMAX(2, 0, 1, season, 1, 1, 1, regressor=regressor)


def score(model, rows, horizon, every, start):
    """Return the RMSE over all steps and at the last, and the CPU seconds."""
    began, errors = time.process_time(), []
    for t, (x, y) in enumerate(rows[:-horizon]):
        if t >= start and t % every == 0:
            xs, ys = zip(*rows[t : t + horizon])
            errors.append(np.subtract(model.forecast(horizon, xs), ys))
        model.learn_one(y, x)
    squares = np.square(np.clip(errors, -1e100, 1e100))
    return np.sqrt(squares.mean()), np.sqrt(squares[:, -1].mean()), time.process_time() - began


def compare(rows, period, *protocol):
    # River's own take only numbers.
    numeric = [({k: v for k, v in x.items() if isinstance(v, float)}, y) for x, y in rows]
    results = {}
    for name, model in peers(period):
        result = score(model, numeric, *protocol)
        results[name] = min(results.get(name, result), result)
    mix = lanol.time_series.AggregatedForecaster([model for _, model in peers(period)])
    results["Mix of all their settings"] = score(mix, numeric, *protocol)
    results["Forest"] = score(lanol.time_series.NetForestForecaster(period), rows, *protocol)
    for name, (overall, last, seconds) in results.items():
        print(f"{name:28}{overall:12.4g}{last:12.4g}{seconds:9.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--period", type=int, default=24)
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--every", type=int, default=7, help="steps between forecasts")
    args = parser.parse_args()
    rows = read(args.path) if args.path else list(datasets.WaterFlow())
    protocol = args.horizon, args.every, 15 * args.period
    for title, series in ("With features", rows), ("Series alone", [({}, y) for _, y in rows]):
        print(f"\n{title:28}{'RMSE':>12}{'last step':>12}{'CPU s':>9}")
        compare(series, args.period, *protocol)


if __name__ == "__main__":
    main()
