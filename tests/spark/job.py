"""A streaming job for a test to kill: `python -m tests.spark.job FOLDER`."""

import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

import river_lanol as lanol

ROCKS_DB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
SCHEMA = "shop string, t long, price double, day string, sold double, late boolean"
ROLES = {"key": "shop", "order": "t", "features": ["price", "day"], "label": "sold"}


def new_model():
    return lanol.NetForestRegressor(seed=1)


def local_session():
    root = str(Path(__file__).parents[2])
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, PYTHONPATH=root)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "Europe/Oslo",
        "spark.sql.streaming.noDataMicroBatches.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.streaming.stateStore.providerClass": ROCKS_DB,
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def run(spark, folder, **options):
    """Take the files in FOLDER/in, one to a micro-batch, and write to FOLDER/out."""
    rows = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).json(f"{folder}/in")
    predictions = lanol.spark.predict_learn(
        rows, new_model(), **ROLES, learn_only="late", **options
    )
    writer = predictions.writeStream.option("checkpointLocation", f"{folder}/checkpoint")
    writer.trigger(availableNow=True).start(f"{folder}/out", format="parquet").awaitTermination()


if __name__ == "__main__":
    run(local_session(), sys.argv[1])
