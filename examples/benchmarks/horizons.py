"""Forecast many series from rolling origins, beside statsforecast and the last season's values.

    python examples/benchmarks/horizons.py FILE.csv --seasons 24 168 --horizon 48 --every 17

The file, which may be gzipped, has a date first, the target last, and between them the columns
that name a series. Series with gaps are left out. The peer is AutoETS for one season and MSTL for
two, refitted to each series at each origin. The forest learns the history with `learn_many`, and
then each value once.
"""

import argparse
import pathlib
import time

import numpy as np
import pandas as pd

LEVEL = 90


def read(path, one_in):
    """Return a table with a row for each date and a column for each series."""
    rows = pd.read_csv(path, parse_dates=[0])
    date, *key, target = rows.columns
    table = rows.pivot(index=date, columns=key, values=target)
    return table.dropna(axis=1).iloc[:, ::one_in]


def forest(table, origins, horizon, seed):
    import river_lanol as lanol

    n = table.shape[1]
    X = table.columns.to_frame(index=False).iloc[np.tile(np.arange(n), len(table))]
    X, y = X.assign(date=table.index.repeat(n)), table.to_numpy(float).ravel()
    lanol.NetForestRegressor().predict_learn_many(X[:9], y[:9])  # compiles, or loads the cache
    began, model = time.process_time(), lanol.NetForestRegressor(seed=seed)
    model.mutate({"confidence_level": LEVEL / 100})
    said = []
    for start, origin in zip([0, *origins], origins):
        model.learn_many(X[start * n : origin * n], y[start * n : origin * n])
        ahead = model.predict_many(X[origin * n : (origin + horizon) * n], with_interval=True)
        said.append(ahead.to_numpy().reshape(horizon, n, 3))
    return np.array(said), time.process_time() - began


def peer(table, origins, horizon, seasons):
    from statsforecast.models import MSTL, AutoETS

    model = MSTL(seasons) if len(seasons) > 1 else AutoETS(seasons[0])

    def forecast(values):
        said = model.forecast(values, horizon, level=[LEVEL])
        return [said["mean"], said[f"lo-{LEVEL}"], said[f"hi-{LEVEL}"]]

    series = np.ascontiguousarray(table.to_numpy(float).T)
    forecast(series[0])
    began = time.process_time()
    said = [[forecast(values[:origin]) for values in series] for origin in origins]
    return np.transpose(said, (0, 3, 1, 2)), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--seasons", type=int, nargs="+", default=[12])
    parser.add_argument("--horizon", type=int, default=12)
    parser.add_argument("--origins", type=int, default=20)
    parser.add_argument("--every", type=int, default=5, help="periods between origins")
    parser.add_argument("--one-in", type=int, default=1, help="take every so many series")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=pathlib.Path, help="an .npz file for the peer's forecasts")
    args = parser.parse_args()
    table, horizon, season = read(args.path, args.one_in), args.horizon, args.seasons[0]
    values = table.to_numpy(float)
    origins = len(table) - horizon - args.every * np.arange(args.origins)[::-1]
    if args.cache and args.cache.exists():
        theirs, their_seconds = np.load(args.cache).values()
    else:
        theirs, their_seconds = peer(table, origins, horizon, args.seasons)
        if args.cache:
            np.savez(args.cache, theirs, their_seconds)
    ours, seconds = forest(table, origins, horizon, args.seed)

    truth = values[origins[:, None] + np.arange(horizon)]
    naive = values[origins[:, None] - season + np.arange(horizon) % season]
    scale = abs(values[season : origins[0]] - values[: origins[0] - season]).mean(axis=0)
    columns = {}
    for name, said in {"forest": ours[..., 0], "peer": theirs[..., 0], "naive": naive}.items():
        columns["MASE", name] = (abs(said - truth) / scale).mean(axis=(0, 2))
        columns["RMSE", name] = np.sqrt(np.square(said - truth).mean(axis=(0, 2)))
    for name, said in {"forest": ours, "peer": theirs}.items():
        is_covered = (said[..., 1] <= truth) & (truth <= said[..., 2])
        columns[f"{LEVEL}% covers", name] = 100 * is_covered.mean(axis=(0, 2))
    steps = pd.DataFrame(columns, index=range(1, horizon + 1)).sort_index(axis=1)
    print(pd.concat([steps, steps.mean().to_frame("mean").T]).round(3).to_string())
    print(f"{table.shape[1]} series. CPU: {seconds:.1f} s, and the peer {their_seconds:.0f} s.")


if __name__ == "__main__":
    main()
