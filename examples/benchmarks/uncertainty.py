"""The forests' intervals beside River's jackknife, and their calibration beside ARF's and AMF's.

python examples/benchmarks/uncertainty.py [FOLDER | --held-out]
"""

import argparse
from statistics import fmean, geometric_mean

import numpy as np
import peers
import streams
from river import conf

LEVEL = 0.95
BINS = 10


def coverage_and_score(model, rows):
    """The interval score is the width, plus 2 / (1 - level) times the distance of a miss."""
    hits, scores = [], []
    for x, y in rows:
        interval = model.predict_one(x, with_interval=True)
        miss = max(interval.lower - y, y - interval.upper, 0.0)
        hits.append(miss == 0.0)
        scores.append(interval.width + 2 / (1 - LEVEL) * miss)
        model.learn_one(x, y)
    return fmean(hits[streams.WARM_UP :]), fmean(scores[streams.WARM_UP :])


def calibration_error(model, rows):
    """Return the mean gap between confidence and accuracy, over ten bins of confidence."""
    confidences, hits = [], []
    for x, y in rows:
        proba = model.predict_proba_one(x)
        confidences.append(max(proba.values(), default=0.0))
        hits.append(max(proba, key=proba.get, default=None) == y)
        model.learn_one(x, y)
    confidences, hits = np.array([confidences, hits])[:, streams.WARM_UP :]
    bins = np.minimum(confidences * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidences - hits)).sum() / len(bins)


def intervals(chosen):
    print("| stream | coverage | jackknife's | score / jackknife's |\n|---|--:|--:|--:|")
    ratios, forest = [], peers.FORESTS["regression"]
    for stream in chosen:
        ours = coverage_and_score(forest(seed=1, confidence_level=LEVEL), stream.rows)
        theirs = coverage_and_score(conf.RegressionJackknife(forest(seed=1), LEVEL), stream.rows)
        ratios.append(ours[1] / theirs[1])
        print(f"| {stream.name} | {ours[0]:.1%} | {theirs[0]:.1%} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | **{geometric_mean(ratios):.2f}** |\n")


def calibration(chosen):
    print("| stream | forest | ARF | AMF |\n|---|--:|--:|--:|")
    table = []
    for stream in chosen:
        river, rows = peers.river_peers(stream.task), peers.encoded_rows(stream.rows)
        errors = [calibration_error(peers.FORESTS[stream.task](seed=1), stream.rows)]
        table.append(errors + [calibration_error(river[name], rows) for name in ("arf", "amf")])
        print(f"| {stream.name} | {' | '.join(f'{e:.3f}' for e in table[-1])} |", flush=True)
    print(f"| mean | {' | '.join(f'**{fmean(column):.3f}**' for column in zip(*table))} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    streams.add_arguments(parser)
    chosen = streams.chosen(parser.parse_args())
    for task, report in (("regression", intervals), ("classification", calibration)):
        if of_task := [stream for stream in chosen if stream.task == task]:
            report(of_task)


if __name__ == "__main__":
    main()
