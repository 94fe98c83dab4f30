import os
import shutil
import sys

import pytest
from pyspark.sql import SparkSession
from requirements import skip_without


@pytest.fixture(scope="session", params=["classic", "connect"])
def spark(request, tmp_path_factory):
    """Real local Spark, with batches so small that they cut every track."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        skip_without("Java 17 or later, for Spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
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
