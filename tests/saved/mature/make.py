"""Save mature models in today's format: rings wrapped, balls recycled, and a drift behind them.

Run `python -m tests.saved.mature.make` once for each format version, and keep the older files.
"""

import collections
import datetime as dt
import itertools
import lzma
import math
import pickle
import random
from pathlib import Path
from statistics import fmean

import river_lanol as lanol
from river_lanol._runtime.saving import FORMAT
from tests.saved.mature.observe import answer, losses

N_LEARNED, N_PROBES, N_LATER = 30_000, 40, 3000
DRIFT_AT = 20_000
# The rows that a label waits. The other models are never asked, so they take their rows as history.
DELAYS = {
    "forest_table": 50,
    "forest_shops": 0,
    "forest_words": 0,
    "forest_binary": 200,
    "net_classes": 0,
}
CITIES = {"Oslo": -0.5, "Lima": 0.2, "Pune": 0.6, "Graz": 0.0}
START = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)


def numbers(rng, t):
    x = {name: round(rng.uniform(-1, 1), 2) for name in "abc"}
    wave = math.sin(3 * x["a"]) * (1 if t < DRIFT_AT else -1)
    return x, round(wave + x["b"] * x["c"] + rng.gauss(0, 0.1), 2)


def table(rng, t):
    """Text, a declared category, a datetime, mixed scales, gaps and a feature that comes late."""
    x, y = numbers(rng, t)
    x |= {"c": round(x["c"] * 1e6), "city": rng.choice(list(CITIES)), "zip": rng.randrange(5)}
    x["when"] = START + dt.timedelta(minutes=10 * t)
    if t > 5000:
        x["late", 1] = rng.random() < 0.3
    y += CITIES[x["city"]] + 0.3 * (x["zip"] == 2) + 0.4 * x.get(("late", 1), 0)
    return {name: value for name, value in x.items() if rng.random() > 0.02}, round(y, 2)


def words(rng, t):
    """A few words that tell the target, among so many others that names are evicted."""
    telling = rng.sample(range(30), 3)
    x = {f"word{i}": 1 for i in telling} | {f"rare{rng.randrange(5000)}": 1}
    return x, round(sum(math.sin(i + (t >= DRIFT_AT)) for i in telling) + rng.gauss(0, 0.2), 2)


def unit_range(rng, t):
    x, y = numbers(rng, t)
    return {name: value / 2 for name, value in x.items()}, round(0.5 + math.tanh(y) / 2, 2)


def shops(rng, t):
    """Positive series of very different sizes, with a daily season."""
    shop, when = t % 4, START + dt.timedelta(hours=t // 4)
    level = 10**shop * (2 + math.sin(when.hour / 4)) * (1 if t < DRIFT_AT else 2)
    return {"shop": f"shop{shop}", "when": when}, round(level * rng.lognormvariate(0, 0.1), 2)


def relabelled(stream, label):
    def draw(rng, t):
        x, y = stream(rng, t)
        return x, label(y)

    return draw


def sign(y):
    return y > 0


def band(y):
    return "low" if y < -0.5 else "high" if y > 0.5 else 0


def one_of_24(y):
    return f"class{min(int(12 + 12 * math.tanh(y / 1.5)), 23)}"


def cases():
    forest, voter = lanol.NetForestRegressor, lanol.NetForestClassifier
    net, net_voter = lanol.LocallyAdaptiveRegressor, lanol.LocallyAdaptiveClassifier
    zips = {"nominal_attributes": ["zip"]}
    linear = {"expert": lanol.experts.Linear(), "combiner": lanol.combiners.BOA()}
    return {
        "forest_table": (forest(max_size=0.5, seed=1, confidence_level=0.8, **zips), table),
        "forest_eight_nets": (forest(n_nets=8, max_size=0.25, seed=2), numbers),
        "forest_words": (forest(max_size=0.25, seed=3), words),
        "forest_binary": (voter(max_size=0.25, seed=4, **zips), relabelled(table, sign)),
        "forest_many_classes": (voter(max_size=1, seed=5), relabelled(numbers, one_of_24)),
        "forest_word_classes": (voter(max_size=0.25, seed=6), relabelled(words, band)),
        "forest_shops": (forest(max_size=0.5, seed=7), shops),
        "net_table": (net(max_size=0.15, confidence_level=0.9, **zips), table),
        "net_classes": (net_voter(max_size=0.15, **zips), relabelled(table, band)),
        "net_linear_experts": (net(max_size=0.25, **linear), numbers),
        "net_preset": (lanol.presets.local_lipschitz((1, 4), 3, max_size=0.1), unit_range),
        "net_alone": (lanol.HierarchicalNet(max_size=0.1), numbers),
    }


def record(model, stream, delay):
    rng = random.Random(0)
    rows = (stream(rng, t) for t in itertools.count())
    waiting = collections.deque()
    for x, y in itertools.islice(rows, N_LEARNED):
        waiting.append((x, y))
        if delay is not None:
            model.predict_one(x)
        if len(waiting) > (delay or 0):
            model.learn_one(*waiting.popleft())
    saved, learned = pickle.dumps(model), model.__getstate__()["learned"]
    probes = [x for x, _ in itertools.islice(rows, N_PROBES)] + [{}, {"unknown": 1.0}]
    later = list(itertools.islice(rows, N_LATER))
    return {
        "pickle": saved,
        "features": learned["features"],
        "classes": learned["classes"],
        "summary": model.summary,
        "probes": probes,
        "answers": [answer(model, x) for x in probes],
        "later": later,
        "error": fmean(losses(pickle.loads(saved), later)),
    }


def main():
    for name, (model, stream) in cases().items():
        path = Path(__file__).with_name(f"{name}.{FORMAT}.xz")
        if not path.exists():
            recorded = record(model, stream, DELAYS.get(name))
            path.write_bytes(lzma.compress(pickle.dumps(recorded)))
            print(path.name, path.stat().st_size, recorded["error"], recorded["summary"])


if __name__ == "__main__":
    main()
