"""Score payments for fraud, when fraud is reported in days and the rest is cleared after a month.

    python examples/rare_events.py [--days 240] [--picture PNG]

The payments are generated. Halfway through, a new kind of fraud begins.
"""

import argparse
import datetime

import numpy as np
import pandas as pd

import river_lanol as lanol

PAYMENTS_A_DAY = 400
DAYS_TO_REPORT = 3
DAYS_TO_CLEAR = 30
UNSCORED_DAYS = 2 * DAYS_TO_CLEAR
REVIEWED_SHARE = 0.02


def simulate(days):
    """Return the payments in time order, whether each is a fraud, and its true probability."""
    rng, n = np.random.default_rng(1), days * PAYMENTS_A_DAY
    day = np.sort(rng.uniform(0, days, n))
    X = pd.DataFrame(
        {
            "when": (pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")).round("s"),
            "amount": rng.lognormal(3.5, 1, n).round(2),
            "shop": rng.choice(["food", "fuel", "games", "travel"], n, p=[0.5, 0.25, 0.15, 0.1]),
            "abroad": rng.random(n) < 0.1,
            "account_days": rng.exponential(400, n).round(),
        }
    )
    log_odds = -7 + 1.2 * (np.log(X.amount) - 3.5) + 2.5 * X.abroad + 1.5 * (X.when.dt.hour < 5)
    log_odds += 2 * (X.account_days < 60) + 3 * ((X.shop == "games") & (day > days / 2))
    chance = 1 / (1 + np.exp(-log_odds))
    return X, rng.random(n) < chance, chance


def rows_to_label(x, is_fraud):
    return PAYMENTS_A_DAY * (DAYS_TO_REPORT if is_fraud else DAYS_TO_CLEAR)


def back_test(X, is_fraud):
    """Return each payment's score, as the model gave it at the time."""
    model = lanol.NetForestClassifier(seed=1)
    return model.predict_proba_learn_many(X, is_fraud, delay=rows_to_label)[True]


def report(table, names):
    print(
        "| scores | mean score | log loss | frauds among the top 2% of scores |\n|---|--:|--:|--:|"
    )
    for name in names:
        scores = table[name]
        log_loss = -np.log(scores.where(table.fraud, 1 - scores).clip(lower=1e-6)).mean()
        reviewed = scores.nlargest(int(REVIEWED_SHARE * len(table))).index
        caught = table.fraud[reviewed].sum() / table.fraud.sum()
        print(f"| {name} | {scores.mean():.2%} | {log_loss:.4f} | {caught:.0%} |")


def draw(table, path):
    from matplotlib.dates import DateFormatter
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    groups = {"Games": table.shop == "games", "Other shops": table.shop != "games"}
    for ax, (title, chosen) in zip(figure.subplots(1, 2, sharey=True), groups.items()):
        weeks = table[chosen].resample("7D", on="when")[["fraud", "forest", "true probability"]]
        percent = 100 * weeks.mean()
        ax.plot(percent.fraud, "k.", label="frauds")
        ax.plot(percent["true probability"], color="gray", linestyle=":", label="true probability")
        ax.plot(percent.forest, label="forest's score")
        ax.set(title=title)
        ax.xaxis.set_major_formatter(DateFormatter("%b"))
    figure.axes[0].set(ylabel="% of the week's payments", ylim=(0, None))
    ax.legend()
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=240)
    parser.add_argument("--picture", help="draw each week's scores and frauds into this file")
    args = parser.parse_args()
    if args.days <= UNSCORED_DAYS:
        parser.error(f"--days must be over {UNSCORED_DAYS}, since scoring starts then")

    X, is_fraud, chance = simulate(args.days)
    scores = {
        "forest": back_test(X.drop(columns="when").assign(hour=X.when.dt.hour), is_fraud),
        "forest, given the date": back_test(X, is_fraud),
        "true probability": chance,
    }
    table = X.assign(fraud=is_fraud, **scores)
    table = table[table.when >= table.when.min() + datetime.timedelta(days=UNSCORED_DAYS)]
    print(f"{table.fraud.sum():,} frauds in {len(table):,} scored payments\n")
    report(table.assign(constant=table.fraud.mean()), [*scores, "constant"])
    if args.picture:
        draw(table, args.picture)


if __name__ == "__main__":
    main()
