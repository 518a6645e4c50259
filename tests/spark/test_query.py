import datetime
import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from river import base, forest, preprocessing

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
    ids=["forest", "River pipeline"],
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


def around_the_clock_change(spark):
    """Four half hours, of which Oslo's clocks show 2:00, 2:30, 2:00 and 2:30."""
    start = datetime.datetime(2024, 10, 27, tzinfo=datetime.UTC)
    rows = [("a", start + datetime.timedelta(minutes=30 * t), float(t)) for t in range(4)]
    return spark.createDataFrame(rows, "shop string, at timestamp, t double")


def test_rows_are_ordered_by_instant_and_reach_the_model_in_the_sessions_zone(spark):
    class Diary(base.Classifier):
        seen = ""

        def predict_one(self, x):
            return self.seen

        def learn_one(self, x, y):
            self.seen += f"{x['at']:%H:%M%z} "

    frame = around_the_clock_change(spark).selectExpr("*", "'any' as label")
    roles = {"key": "shop", "order": "at", "features": ["at"], "label": "label"}
    written = lanol.spark.predict_learn(frame, Diary(), **roles).orderBy("at").collect()
    assert [row.t for row in written] == [0, 1, 2, 3]
    assert written[-1].prediction == "02:00+0200 02:30+0200 02:00+0100 "


def test_two_instants_with_one_wall_clock_are_two_keys(spark):
    frame = around_the_clock_change(spark).where("t in (0, 2)").selectExpr("at", "t + 1 as t")
    roles = {"key": "at", "order": "t", "features": [], "label": "t"}
    spark.conf.set("spark.sql.shuffle.partitions", 1)  # so that the two keys are neighbours
    try:
        written = lanol.spark.predict_learn(frame.union(frame), lanol.experts.Mean(), **roles)
        answers = sorted((row.t, row.prediction) for row in written.collect())
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", 2)
    assert answers == [(1, 0), (1, 1), (3, 0), (3, 3)]


def test_intervals_equal_the_plain_loop(spark):
    rows = [("a", t, t % 7 / 7, "M", t % 5 / 5, t == 59) for t in range(60)]
    frame, model = spark.createDataFrame(rows, job.SCHEMA), job.new_model()
    options = {"learn_only": "late", "with_interval": True}
    *written, late = sorted(
        lanol.spark.predict_learn(frame, model, **job.ROLES, **options).collect()
    )
    for row in written:
        x = {"price": row.price, "day": row.day}
        point, interval = model.predict_one(x), model.predict_one(x, with_interval=True)
        assert (row.prediction, row.lower, row.upper) == (point, interval.lower, interval.upper)
        model.learn_one(x, row.sold)
    assert (late.prediction, late.lower, late.upper, late.error) == (None,) * 4


@pytest.mark.parametrize("lifetime, is_kept", [({"milliseconds": 1}, False), ({"days": 90}, True)])
def test_an_idle_key_starts_anew_once_it_has_expired(spark, tmp_path, lifetime, is_kept):
    (tmp_path / "in").mkdir()
    for t in range(2):
        (tmp_path / "in" / f"{t}.json").write_text(json.dumps({"shop": "a", "t": t, "sold": 7.0}))
    job.run(spark, tmp_path, expire_after=datetime.timedelta(**lifetime))
    written = spark.read.parquet(str(tmp_path / "out")).collect()
    expected = [0.0, 7.0 if is_kept else 0.0]
    assert sorted(row.prediction for row in written) == pytest.approx(expected)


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
        ({"model": forest.AMFRegressor(), "with_interval": True}, "AMFRegressor gives no interval"),
        ({"model": lanol.NetForestClassifier(), "with_interval": True}, "for regressors"),
        ({"expire_after": "1 hour"}, "timedelta"),
        ({"expire_after": datetime.timedelta(0)}, "a millisecond or more"),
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
