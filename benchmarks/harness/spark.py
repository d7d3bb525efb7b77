"""Spark's FP-growth from Parquet lines to Parquet itemsets, as a program: LINES SUPPORT OUTPUT CORES GIGABYTES.

It is tuned as Spark's guides advise: Kryo, a few tasks for each core, and the baskets cached, since
FP-growth reads them more than once. It prints its seconds without those of starting Spark.
"""

import os
import sys
import time

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession
from pyspark.sql.functions import collect_set

_TASKS_PER_CORE = 3


def session(cores: int, gigabytes: int) -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.memory": f"{gigabytes}g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.shuffle.partitions": _TASKS_PER_CORE * cores,
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()


def main(lines: str, support: str, output: str, cores: str, gigabytes: str) -> None:
    spark, started = session(int(cores), int(gigabytes)), time.perf_counter()
    baskets = spark.read.parquet(lines).groupBy("transaction").agg(collect_set("item").alias("items")).cache()
    # Each further group of items copies the baskets again, so one for each core is the fastest while memory lasts.
    miner = FPGrowth(minSupport=float(support), numPartitions=int(cores))
    miner.fit(baskets).freqItemsets.write.parquet(output)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
