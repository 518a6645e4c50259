import datetime
import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from river import forest, preprocessing

import river_lanol as lanol

pytestmark = pytest.mark.spark
pytest.importorskip("pyspark")

from tests.spark import job  # noqa: E402

N_FILES, ROWS_PER_FILE = 6, 150


@pytest.fixture(scope="module")
def spark():
    session = job.local_session()
    yield session
    session.stop()


def write_stream(folder):
    """Write files of shuffled rows, and return the rows in their true order."""
    rng, rows = random.Random(0), []
    folder.mkdir()
    for t in range(N_FILES * ROWS_PER_FILE):
        row = {"shop": rng.choice("abcde"), "t": t, "price": rng.random(), "day": rng.choice("MTW")}
        if rng.random() < 0.8:
            row |= {"sold": ord(row["shop"]) * row["price"], "late": rng.random() < 0.2}
        if t % 97 == 50:
            row["price"] = float("inf")
        rows.append(row)
    for i in range(N_FILES):
        part = rng.sample(rows[i * ROWS_PER_FILE : (i + 1) * ROWS_PER_FILE], ROWS_PER_FILE)
        (folder / f"{i}.json").write_text("\n".join(map(json.dumps, part)))
        os.utime(folder / f"{i}.json", (time.time() - 100 + i,) * 2)  # Spark takes the oldest first
    return rows


def plain_loop(rows):
    models = {shop: job.new_model() for shop in "abcde"}
    for row in rows:
        model, x = models[row["shop"]], {"price": row["price"], "day": row["day"]}
        if row["price"] == float("inf"):
            yield row["t"], None, True
            continue
        yield row["t"], None if row.get("late") else model.predict_one(x), False
        if "sold" in row:
            model.learn_one(x, row["sold"])


def test_a_killed_query_resumes_with_no_row_lost_or_doubled(spark, tmp_path):
    expected = list(plain_loop(write_stream(tmp_path / "in")))
    checkpoint = tmp_path / "checkpoint"
    command = [sys.executable, "-m", "tests.spark.job", str(tmp_path)]
    with subprocess.Popen(command, start_new_session=True) as doomed:
        # Strike when the third batch has stored some state, which the restart must not trust.
        while not any(checkpoint.glob("state/0/*/3[._]*")):
            assert doomed.poll() is None
            time.sleep(0.005)
        os.killpg(doomed.pid, signal.SIGKILL)
    assert 2 <= len(list(checkpoint.glob("commits/[0-9]*"))) < N_FILES

    job.run(spark, tmp_path)
    written = spark.read.parquet(str(tmp_path / "out")).orderBy("t").collect()
    assert [(row.t, row.prediction, row.error is not None) for row in written] == expected
    assert all("'price'" in row.error for row in written if row.error)


@pytest.mark.parametrize(
    "model",
    [
        lanol.NetForestClassifier(seed=1),
        preprocessing.StandardScaler() | forest.AMFClassifier(n_estimators=2, seed=1),
    ],
    ids=["batch calls", "row loop"],
)
def test_a_classifier_equals_the_plain_loop_and_other_columns_pass_through(spark, model):
    rng, start = random.Random(0), datetime.datetime(2024, 1, 1)
    rows = [
        ("a", 1, start + datetime.timedelta(hours=t), x, int(3 * x), t % 2 * (2**62 + t) or None)
        for t, x in enumerate(rng.random() for _ in range(80))
    ]
    rows = [(*row, {"tags": ["new"]}) for row in rows]
    schema = "region string, shop int, at timestamp, `x.y` double, size int, id long"
    frame = spark.createDataFrame(rows[::-1], f"{schema}, more map<string, array<string>>")
    roles = {"key": ["region", "shop"], "order": "at", "features": ["x.y"], "label": "size"}
    written = lanol.spark.predict_learn(frame, model, **roles).orderBy("at").collect()

    assert [tuple(row)[:7] for row in written] == rows
    model = model.clone()
    for row in written:
        x = {"x.y": row["x.y"]}
        proba = {label: p for label, p in model.predict_proba_one(x).items() if p}
        assert (row.prediction, row.probabilities) == (model.predict_one(x), proba)
        model.learn_one(x, row.size)


def test_bad_rows_come_out_with_their_cause(spark):
    nan = float("nan")
    rows = [
        (None, 1, 1.0, "M", 5.0, False),
        ("a", None, 1.0, "M", 5.0, False),
        ("a", 2, 1.0, "M", None, True),
        ("a", 3, 1.0, "M", nan, False),
        ("a", 4, nan, None, 7.0, True),
        ("a", 4, 1.0, "M", None, None),
        ("a", 5, 1.0, "M", None, False),
    ]
    frame, model = spark.createDataFrame(rows, job.SCHEMA), lanol.experts.Mean()
    model.learn_one({}, 1.0)
    written = lanol.spark.predict_learn(frame, model, **job.ROLES, learn_only="late").collect()
    written.sort(key=lambda row: (row.t or 0, not row.late))
    for row, cause in zip(written, ["order 't'", "key 'shop'", "learn-only", "target y is nan"]):
        assert cause in row.error and row.prediction is None
    # On a tie, the prediction is made before the late label is learned.
    assert [row[-2:] for row in written[4:]] == [(None, None), (1.0, None), (4.0, None)]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"key": "Shop"}, "key names 'Shop'"),
        ({"key": []}, "no column"),
        ({"features": ["price", "sold"]}, "among the features"),
        ({"label": "shop"}, "numeric for a regressor"),
        ({"learn_only": "day"}, "boolean"),
        ({"model": lanol.HierarchicalNet()}, "regressor or classifier"),
        ({"frame": []}, "Spark DataFrame"),
    ],
)
def test_bad_arguments_are_refused_on_the_driver(spark, change, message):
    arguments = {"frame": spark.createDataFrame([], job.SCHEMA), "model": job.new_model()}
    with pytest.raises((TypeError, ValueError), match=message):
        lanol.spark.predict_learn(**arguments | job.ROLES | change)


def test_an_output_column_is_never_overwritten(spark):
    frame = spark.createDataFrame([], f"{job.SCHEMA}, Error string")
    with pytest.raises(ValueError, match="'Error'"):
        lanol.spark.predict_learn(frame, job.new_model(), **job.ROLES)
