"""`stay` on local Spark, against the same shuffle and `mapInArrow` doing nothing."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import tarry
from fleet import fleet
from harness import agree, describe_machine, header, race, row
from pyspark.sql import DataFrame, SparkSession


def do_nothing(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch[:0]


def compare(df: DataFrame) -> dict[str, float]:
    def run(result: DataFrame) -> None:
        result.write.format("noop").mode("overwrite").save()

    def by_hand() -> DataFrame:
        function, schema = tarry.spark.arrow_function(tarry.stay, df.schema)
        return df.repartition("vehicle_id").mapInArrow(function, schema)

    return race(
        {
            "empty": lambda: run(df.repartition("vehicle_id").mapInArrow(do_nothing, df.schema)),
            "stay": lambda: run(tarry.stay(df)),
            "by hand": lambda: run(by_hand()),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--tracks", type=int, nargs="+", default=[10**4])
    args = parser.parse_args()

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.memory": "6g", "spark.ui.showConsoleProgress": "false"}
    spark = SparkSession.Builder().master("local[*]").config(map=settings).getOrCreate()
    describe_machine("pyspark")
    header("rows", "tracks", "empty, s", "`stay`", "`arrow_function`")
    for rows in args.rows:
        for tracks in args.tracks:
            with TemporaryDirectory() as folder:
                fixes = fleet(rows, tracks)
                fixes.to_parquet(Path(folder, "fixes.parquet"), row_group_size=250_000)
                df = spark.read.parquet(folder)
                agree("Spark", tarry.stay(df).count(), len(tarry.stay(fixes)))
                empty, *ours = compare(df).values()
            cells = [f"{taken:.2f} ({taken / empty:.2f}x)" for taken in ours]
            row([f"{rows:,}", f"{tracks:,}", f"{empty:.2f}", *cells])


if __name__ == "__main__":
    main()
