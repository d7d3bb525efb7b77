"""Spark's `transform`, from Parquet lines to Parquet offers: TRAINING SUPPORT CONFIDENCE LINES OUTPUT CORES.

The model is fitted and its rules are cached off the clock. It prints the seconds and the number of rules.
"""

import sys
import time

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import collect_set

from benchmarks.harness.spark import session


def baskets(spark: SparkSession, lines: str, cores: int) -> DataFrame:
    """Spark would put few baskets in one task, though each takes long."""
    grouped = spark.read.parquet(lines).groupBy("transaction").agg(collect_set("item").alias("items"))
    return grouped.repartition(3 * cores)


def main(training: str, support: str, confidence: str, lines: str, output: str, cores: str) -> None:
    spark = session(int(cores), 2)
    miner = FPGrowth(minSupport=float(support), minConfidence=float(confidence))
    model = miner.fit(baskets(spark, training, int(cores)).cache())
    rules, started = model.associationRules.cache().count(), time.perf_counter()
    model.transform(baskets(spark, lines, int(cores))).select("transaction", "prediction").write.parquet(output)
    print(time.perf_counter() - started, rules)


if __name__ == "__main__":
    main(*sys.argv[1:])
