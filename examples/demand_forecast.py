"""Forecast hourly demand a day ahead, with intervals, when each label comes a day late.

    python examples/demand_forecast.py [--days 120]

The shops are simulated. Halfway through, a rival closes and the harbour shop's demand jumps.
"""

import argparse
import collections
import math
import statistics

import numpy as np

import river_lanol as lanol

SHOPS = {"harbour": 40, "station": 90, "village": 12}  # sales in a usual hour
DELAY = 24 * len(SHOPS)  # rows between a forecast and its label
WEEK = 7 * DELAY
CONFIDENCE = 0.9


def simulate(days):
    """Yield (features known a day ahead, units sold) for each hour and shop."""
    rng = np.random.default_rng(1)
    for day in range(days):
        warmth = 15 + 8 * math.sin(day / 20) + rng.normal(0, 3)
        offers = {shop: rng.random() < 0.15 for shop in SHOPS}
        for hour in range(24):
            for shop, usual in SHOPS.items():
                rate = usual * (0.1 + math.exp(-(((hour - 13) / 4) ** 2)))
                rate *= (1 + 0.03 * (warmth - 15)) * (1.5 if offers[shop] else 1.0)
                if day % 7 >= 5:
                    rate *= 0.5 if shop == "station" else 1.4
                if shop == "harbour" and day >= days // 2:
                    rate *= 1.6
                x = {"shop": shop, "hour": hour, "weekday": day % 7}
                yield x | {"warmth": warmth, "offer": offers[shop]}, int(rng.poisson(rate))


def forecast(rows):
    """Yield (features, units sold, forecast, interval), learning each row a day after."""
    model = lanol.NetForestRegressor(seed=1, confidence_level=CONFIDENCE)
    waiting = collections.deque()
    for x, sold in rows:
        if len(waiting) == DELAY:
            old_x, old_sold, issued = waiting.popleft()
            # Coverage is then held for the intervals that were really given out.
            model.learn_one(old_x, old_sold, issued=issued)
        interval = model.predict_one(x, with_interval=True)
        yield x, sold, model.predict_one(x), interval
        waiting.append((x, sold, interval))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=120)
    days = parser.parse_args().days
    if days < 8:
        parser.error("--days must be 8 or more, since scoring starts in the second week")

    results, scores = list(forecast(simulate(days))), collections.defaultdict(list)
    for (x, sold, point, interval), (_, last_week, *_) in zip(results[WEEK:], results):
        score = abs(point - sold), abs(last_week - sold), sold in interval, interval.width
        scores[x["shop"]].append(score)
        scores["all"].append(score)
    print(f"shop       MAE  MAE of last week's sales  coverage at {CONFIDENCE:.0%}  width")
    for shop in [*SHOPS, "all"]:
        error, naive, coverage, width = map(statistics.fmean, zip(*scores[shop]))
        print(f"{shop:8} {error:5.2f} {naive:25.2f} {coverage:16.1%} {width:6.1f}")


if __name__ == "__main__":
    main()
