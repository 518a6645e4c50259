"""Mix forecasts of electric load when the best forecaster goes bad for a while.

    python examples/mixing_forecasters.py [--rounds 3000]

The load is simulated. The vendor's feed is the best, but is stuck in the middle third. The weather
model skips some rounds, and a newcomer joins halfway.
"""

import argparse
import math

import numpy as np

import river_lanol as lanol

PHASES = ("before", "stuck", "after")


def simulate(rounds):
    """Yield ({forecaster: forecast}, load in MW)."""
    rng, vendor = np.random.default_rng(1), None
    for t in range(rounds):
        expected = 5000 + 800 * math.sin(2 * math.pi * t / 48)
        if 3 * t // rounds != 1:
            vendor = expected + rng.normal(0, 40)
        forecasts = {
            "vendor": vendor,
            "weather model": expected + rng.normal(0, 90) if rng.random() < 0.95 else None,
            "rule of thumb": expected + rng.normal(100, 200),
        }
        if t >= rounds // 2:
            forecasts["newcomer"] = expected + rng.normal(0, 70)
        yield forecasts, expected + rng.normal(0, 30)


def mix(combiner, rows):
    """Test, then train. Return the predictions, and the weights after each round."""
    predictions, history = [], []
    for forecasts, load in rows:
        predictions.append(combiner.predict_one(forecasts))
        combiner.learn_one(forecasts, load)
        history.append(combiner.weights)
    return predictions, history


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3000)
    rounds = parser.parse_args().rounds
    if rounds < len(PHASES):
        parser.error(f"--rounds must be {len(PHASES)} or more")

    rows = list(simulate(rounds))
    combiners = {"FixedShare": lanol.combiners.FixedShare(), "MLPoly": lanol.combiners.MLPoly()}
    predictions = {
        "vendor": [x["vendor"] for x, _ in rows],
        "plain mean": [np.mean([f for f in x.values() if f is not None]) for x, _ in rows],
    } | {name: mix(combiner, rows)[0] for name, combiner in combiners.items()}

    print(f"{'RMSE (MW)':12}" + "".join(f"{phase:>8}" for phase in PHASES))
    for name, values in predictions.items():
        thirds = np.array_split(np.subtract(values, [load for _, load in rows]), len(PHASES))
        print(f"{name:12}" + "".join(f"{np.sqrt(np.mean(part**2)):8.1f}" for part in thirds))
    print(f"\nFixedShare on the last round:\n{combiners['FixedShare'].debug_one(rows[-1][0])}")


if __name__ == "__main__":
    main()
