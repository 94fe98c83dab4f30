"""A streaming job on a folder: it takes what has arrived, says so, and waits to be killed."""

import sys
from pathlib import Path

import tarry
from pyspark.sql import SparkSession

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.Builder().master("local[2]").config(map=settings).getOrCreate()
    source = spark.readStream.schema("track_id long, t long, x double, y double")
    fixes = source.option("maxFilesPerTrigger", 1).parquet(str(folder / "in"))
    stays = tarry.stay(fixes, lateness="5min", details=True)
    sink = stays.writeStream.format("parquet").option("checkpointLocation", str(folder / "state"))
    query = sink.start(str(folder / "out"))
    query.processAllAvailable()
    spark.read.parquet(str(folder / "out")).toPandas().to_parquet(folder / "so_far.parquet")
    print("caught up", flush=True)
    query.awaitTermination()
