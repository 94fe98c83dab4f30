"""PySpark, classic and Connect. Operators take a Spark frame like any other."""

from tarry.errors import require

require("pyspark", extra="spark")

from tarry.spark.batch import arrow_function  # noqa: E402

__all__ = ["arrow_function"]
