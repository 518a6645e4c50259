"""LightGBM, Vowpal Wabbit and AMF on a job, with the features that a practitioner would make.

Each peer prepares its rows, and returns a function that gives the scored answers. Only that
function is timed.
"""

import collections
import functools

import numpy as np
import pandas as pd
import peers
import streams
from job_files import WARM_UP

MOST_ONE_HOT = 8
MOST_WORDS = 1000
QUIET_ON_ONE_THREAD = {"verbose": -1, "num_threads": 1}


def target_numbers(job):
    """Return the targets as numbers, and the classes that those stand for, if any."""
    if job.task == "regression":
        return np.array(job.targets), []
    classes, codes = np.unique(job.targets, return_inverse=True)
    return codes, classes.tolist()


def made_features(job):
    """Return a frame with each date's calendar, and the lags whose labels have come."""
    y, rows, made = target_numbers(job)[0], pd.Series(np.arange(len(job.targets))), []
    for name, values in job.columns.items():
        column = pd.Series(values)
        if name == job.words:
            bags = [set((text or "").lower().split()) for text in values]
            counts = collections.Counter(word for bag in bags for word in sorted(bag))
            made += [[float(w in bag) for bag in bags] for w, _ in counts.most_common(MOST_WORDS)]
        elif pd.api.types.is_datetime64_any_dtype(column):
            date = column.dt
            made.append((column - column.min()).dt.total_seconds())
            made += [date.hour + date.minute / 60, date.day_of_week, date.day_of_year]
        else:
            made.append(column if column.dtype == float else column.astype("category"))
    keys = [pd.Series(job.columns[name]) for name in job.series]
    for lag in job.lags:
        source = rows.groupby(keys or np.zeros(len(y))).shift(lag)
        made.append(np.where(source < job.n_known(rows), y[source.fillna(0).astype(int)], np.nan))
    # Plain names, since LightGBM and Vowpal Wabbit each forbid some characters.
    return pd.DataFrame({f"x{i}": column for i, column in enumerate(made)})


def refits(job):
    """Yield how many rows each fit learns, and the slice of rows that it answers."""
    if job.history:
        yield job.history, slice(job.history, None)
        return
    n_known = WARM_UP
    while n_known + job.delay < len(job.targets):
        n_next = n_known + min(max(n_known // 10, 50), 3000)
        yield n_known, slice(n_known + job.delay, n_next + job.delay)
        n_known = n_next


def fit_lightgbm(X, y, n_classes, stops_early):
    import lightgbm

    params = QUIET_ON_ONE_THREAD | {"objective": "binary" if n_classes else "regression"}
    if n_classes > 2:
        params |= {"objective": "multiclass", "num_class": n_classes, "lambda_l2": 1.0}
    if not stops_early:
        return lightgbm.train(params, lightgbm.Dataset(X, y))
    held = np.random.default_rng(0).permutation(len(y)) < 0.15 * len(y)
    params |= {"learning_rate": 0.07, "early_stopping_round": 20}
    learned = lightgbm.Dataset(X[~held], y[~held])
    return lightgbm.train(params, learned, 500, [learned.create_valid(X[held], y[held])])


def refitted_lightgbm(job, stops_early=False):
    X, (y, classes) = made_features(job), target_numbers(job)

    def run():
        answers = []
        for n_known, asked in refits(job):
            model = fit_lightgbm(X[:n_known], y[:n_known], len(classes), stops_early)
            answers += model.predict(X[asked], num_threads=1).tolist()
        return [_by_class(classes, answer) for answer in answers]

    return run


def _by_class(classes, answer):
    if not classes:
        return answer
    return dict(zip(classes, answer if len(classes) > 2 else (1 - answer, answer)))


def _standardised(numbers):
    return (numbers - numbers.mean()) / numbers.std().where(lambda spread: spread > 0, 1.0)


def vowpal_wabbit(job):
    import vowpalwabbit

    X, (y, classes) = made_features(job), target_numbers(job)
    numbers, lines = X.select_dtypes("number"), []
    numbers = _standardised(numbers.loc[:, ~numbers.isin([0, 1]).all()]).combine_first(numbers)
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    for row, values in enumerate(numbers.fillna(0.0).to_numpy().tolist()):
        cells = [f"{name}:{value:.6g}" for name, value in zip(numbers.columns, values) if value]
        lines.append(" ".join(["|", *cells, *(f"{k}={v.iat[row]}" for k, v in codes.items())]))
    mean, spread = y.mean(), y.std() or 1.0
    if len(classes) > 2:
        options, labels = f"--loss_function logistic --oaa {len(classes)} --probabilities", y + 1
    elif classes:
        options, labels = "--loss_function logistic --link logistic", 2 * y - 1
    else:
        options, labels = "", (y - mean) / spread
    taught = [(f"{label} {line}",) for label, line in zip(labels.tolist(), lines)]

    def run():
        model = vowpalwabbit.Workspace(f"--coin --quiet {options}")
        answers = job.play(model.predict, model.learn, lines, taught)
        model.finish()
        return [_by_class(classes, each) if classes else mean + spread * each for each in answers]

    return run


def _mean_labels(job, codes, y):
    """Return for each row the mean label of its category, among the labels that had come."""
    sums, counts, means, n_seen = collections.Counter(), collections.Counter(), [], 0
    for code, n_known in zip(codes, job.n_known(np.arange(len(y))).tolist()):
        for row in range(n_seen, n_known):
            for key in (codes[row], "all"):
                sums[key] += y[row]
                counts[key] += 1
        n_seen = n_known
        means.append((sums[code] + sums["all"] / max(n_seen, 1)) / (counts[code] + 1))
    return means


def amf(job):
    X, y = made_features(job), target_numbers(job)[0].tolist()
    for name in X.select_dtypes("category"):
        if len(X[name].cat.categories) > MOST_ONE_HOT:
            X[name] = _mean_labels(job, X[name].cat.codes.tolist(), y)
    xs = streams.as_dicts(_standardised(pd.get_dummies(X, dtype=float)).fillna(0.0).to_dict("list"))
    return river_model(job, peers.AMF[job.task](seed=1), xs)


def river_model(job, model, xs):
    predict = model.predict_one if job.task == "regression" else model.predict_proba_one
    taught = [(dict(x), y) for x, y in zip(xs, job.targets)]
    return lambda: job.play(predict, model.learn_one, xs, taught)


# Each peer's title, the module that it needs, and what prepares it.
PEERS = {
    "lightgbm": ("LightGBM", "lightgbm", refitted_lightgbm),
    "lightgbm_stopped": (
        "LightGBM, stopped early",
        "lightgbm",
        functools.partial(refitted_lightgbm, stops_early=True),
    ),
    "vw": ("Vowpal Wabbit", "vowpalwabbit", vowpal_wabbit),
    "amf": ("AMF", "river", amf),
}
