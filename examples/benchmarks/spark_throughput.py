"""Rows per second through `lanol.spark` on a local Spark, beside River's AMF in the same job.

    python examples/benchmarks/spark_throughput.py [--keys 8] [--batches 5] [--rows 20000]

The stream is River's Friedman generator, with ten features. The rate leaves out the first
micro-batch, which starts the workers. It includes reading, the shuffle, state and a Parquet sink.
"""

import argparse
import os
import pickle
import sys
import tempfile
import time

import pandas as pd
from pyspark.sql import SparkSession, functions
from river import forest, preprocessing
from river.datasets import synth

import river_lanol as lanol

FEATURES = [f"x{i}" for i in range(10)]
MODELS = {
    "NetForestRegressor": lanol.NetForestRegressor(seed=1),
    "NetForestRegressor, 1 MiB": lanol.NetForestRegressor(seed=1, max_size=1),
    "StandardScaler | AMFRegressor": preprocessing.StandardScaler() | forest.AMFRegressor(seed=1),
}


def start_spark(cores):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    store = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
    return (
        SparkSession.builder.master(f"local[{cores}]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.memory", "4g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", cores)
        .config("spark.sql.streaming.stateStore.providerClass", store)
        .getOrCreate()
    )


def write_stream(folder, keys, batches, rows):
    """Write a Parquet file for each micro-batch, and return all of the rows."""
    stream = synth.Friedman(seed=1).take(batches * rows)
    table = pd.DataFrame([[*x.values(), y] for x, y in stream], columns=[*FEATURES, "y"])
    table = table.assign(t=table.index, key=table.index % keys)
    for batch in range(batches):
        path = f"{folder}/{batch}.parquet"
        table[batch * rows : (batch + 1) * rows].to_parquet(path, index=False)
        os.utime(path, (time.time() - batches + batch,) * 2)  # Spark takes the oldest first
    return table


def run_query(spark, model, source):
    """Return the rows per second and the MAE."""
    reader = spark.readStream.schema(spark.read.parquet(source).schema)
    frame = reader.option("maxFilesPerTrigger", 1).parquet(source)
    frame = lanol.spark.predict_learn(
        frame, model, key="key", order="t", features=FEATURES, label="y"
    )
    with tempfile.TemporaryDirectory() as folder:
        writer = frame.writeStream.option("checkpointLocation", f"{folder}/checkpoint")
        query = writer.trigger(availableNow=True).start(f"{folder}/out", format="parquet")
        query.awaitTermination()
        written = spark.read.parquet(f"{folder}/out")
        if failed := written.where("error is not null").first():
            sys.exit(f"A row was refused: {failed.error}")
        error = written.select(functions.expr("avg(abs(prediction - y))")).first()[0]
    batches = query.recentProgress[1:]
    seconds = sum(batch.durationMs["triggerExecution"] for batch in batches) / 1000
    return sum(batch.numInputRows for batch in batches) / seconds, error


def final_size(model, table):
    """Return the MiB that the first key's model pickles to."""
    model, rows = model.clone(), table[table.key == 0]
    for x, y in zip(rows[FEATURES].to_dict("records"), rows.y):
        model.learn_one(x, y)
    return len(pickle.dumps(model)) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keys", type=int, default=8)
    parser.add_argument("--batches", type=int, default=5)
    parser.add_argument("--rows", type=int, default=20_000, help="in each micro-batch")
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    if args.batches < 2 or min(args.keys, args.rows, args.cores) < 1:
        parser.error("--batches must be 2 or more, and the others 1 or more")

    spark = start_spark(args.cores)
    spark.sparkContext.setLogLevel("ERROR")
    with tempfile.TemporaryDirectory() as source:
        table = write_stream(source, args.keys, args.batches, args.rows)
        lines = [f"{'model':30} {'rows/s':>7} {'MAE':>5} {'MiB a key':>10}"]
        for name, model in MODELS.items():
            size = final_size(model, table)  # which also fills the kernels' cache for the workers
            rate, error = run_query(spark, model, source)
            lines.append(f"{name:30} {rate:7,.0f} {error:5.2f} {size:10.1f}")
    spark.stop()
    print("\n".join(lines))  # last, since the workers write much to the terminal


if __name__ == "__main__":
    main()
