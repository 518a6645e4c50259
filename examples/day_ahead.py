"""Forecast the hourly sales of several shops a day ahead, in one model, with quantiles.

    python examples/day_ahead.py [--days 120] [--picture PNG]

The sales are generated. Two weeks before the end, a rival closes and the harbour shop's sales jump.
"""

import argparse
import datetime

import numpy as np
import pandas as pd

import river_lanol as lanol

SHOPS = {"station": 300, "harbour": 40, "village": 4}  # sales in a usual hour
DAY = datetime.timedelta(days=1)
UNSCORED_DAYS = 14


def simulate(days):
    """Return what is known a day ahead, and the sales, for each hour and shop in time order."""
    rng, hours = np.random.default_rng(1), pd.date_range("2024-01-01", periods=24 * days, freq="h")
    X = pd.MultiIndex.from_product([hours, SHOPS], names=["when", "shop"]).to_frame(index=False)
    day, shop = (X.when - hours[0]).dt.days, X.index % len(SHOPS)
    X["warmth"] = (15 + 8 * np.sin(np.arange(days) / 20) + rng.normal(0, 3, days))[day]
    X["offer"] = (rng.random((days, len(SHOPS))) < 0.15)[day, shop]

    rate = X.shop.map(SHOPS) * (0.1 + np.exp(-(((X.when.dt.hour - 13) / 4) ** 2)))
    rate *= (1 + 0.03 * (X.warmth - 15)) * np.where(X.offer, 1.5, 1)
    rate *= np.where(X.when.dt.day_of_week < 5, 1, np.where(X.shop == "station", 0.5, 1.4))
    rate *= np.where((X.shop == "harbour") & (day >= days - 14), 1.6, 1)
    return X, pd.Series(rng.poisson(rate))


def report(table):
    table = table.assign(
        error=(table.prediction - table.sold).abs(),
        naive=table.groupby("shop").sold.diff(7 * 24).abs(),
        covered=100 * table.sold.between(table.lower, table.upper),
    )
    scored = table[table.when >= table.when.min() + UNSCORED_DAYS * DAY]
    print("| shop | MAE | last week's sales | 90% interval covers |")
    print("|---|--:|--:|--:|")
    for shop, rows in scored.groupby("shop", sort=False):
        means = rows[["error", "naive", "covered"]].mean()
        print("| {} | {:.2f} | {:.2f} | {:.1f}% |".format(shop, *means))


def draw(table, path):
    from matplotlib.dates import DateFormatter
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.4), layout="constrained")
    shown = table[table.when > table.when.max() - 18 * DAY]
    for ax, (shop, rows) in zip(
        figure.subplots(len(SHOPS), sharex=True), shown.groupby("shop", sort=False)
    ):
        ax.fill_between(rows.when, rows.lower, rows.upper, alpha=0.3, lw=0, label="90% interval")
        ax.plot(rows.when, rows.prediction, color="tab:blue", lw=1, label="forecast a day before")
        ax.plot(rows.when, rows.sold, "k.", markersize=2.5, label="sold")
        if shop == "harbour":
            closed = table.when.max().ceil("D") - 13 * DAY
            ax.axvline(closed, color="tab:red", linestyle=":", label="rival closes")
            figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
        ax.set(ylabel=f"{shop}\nsales an hour", xmargin=0)
        ax.xaxis.set_major_formatter(DateFormatter("%a %d %b"))
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=120)
    parser.add_argument("--picture", help="draw the last days into this file")
    args = parser.parse_args()
    if args.days <= UNSCORED_DAYS:
        parser.error(f"--days must be over {UNSCORED_DAYS}, since scoring starts then")

    X, sold = simulate(args.days + 1)
    is_past = X.when <= X.when.max() - DAY
    past, tomorrow = X[is_past], X[~is_past]

    model = lanol.NetForestRegressor(seed=1, confidence_level=0.9)
    forecasts = model.predict_learn_many(
        past, sold[is_past], moment="when", delay=DAY, with_interval=True
    )
    table = past.join(forecasts).assign(sold=sold)
    report(table)

    quantiles = model.predict_quantiles_many(tomorrow, [0.1, 0.5, 0.9])
    plan = tomorrow[["when", "shop"]].join(quantiles.round(1))
    print("\nQuantiles for tomorrow at noon")
    print(plan[plan.when.dt.hour == 12].to_string(index=False))
    if args.picture:
        draw(table, args.picture)


if __name__ == "__main__":
    main()
