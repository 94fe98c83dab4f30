import os
import shutil
import sys

import pytest
from pyspark.sql import SparkSession
from requirements import skip_without


@pytest.fixture(scope="session")
def java():
    """The environment that local Spark needs."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        skip_without("Java 17 or later, for Spark")
    return {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}


@pytest.fixture(scope="session", params=["classic", "connect"])
def spark(request, java, tmp_path_factory):
    """Real local Spark, with batches so small that they cut every track."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in java.items():
            patch.setenv(name, value)
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "3",
            "spark.sql.adaptive.coalescePartitions.enabled": "false",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "37",
            "spark.sql.session.timeZone": "America/Chicago",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        builder = SparkSession.Builder().config(map=settings)
        builder = (
            builder.remote("local[2]") if request.param == "connect" else builder.master("local[2]")
        )
        session = builder.getOrCreate()
        yield session
        session.stop()
