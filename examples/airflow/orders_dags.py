"""Fit on the first of each month, and prepare each day with its month's model.

Every path and filter follows from the run's logical date, so a retry or a backfill gives what the
first run would have. A day whose month has no model yet fails, and is retried.
"""

import os
from datetime import datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

HOME = os.environ.get("PREPSPARK_HOME", "/opt/prepspark")  # a checkout, after `make dist`
DATA = os.environ.get("PREPSPARK_DATA", "hdfs:///data/shop")
SCHEDULING = {
    "start_date": datetime(2026, 1, 1),
    "catchup": False,
    "default_args": {"retries": 3, "retry_delay": timedelta(minutes=20)},
}


def job(name, settings):
    settings = {"input.path": f"{DATA}/orders", "model": DATA + "/models/{{ ds[:7] }}", **settings}
    return SparkSubmitOperator(
        task_id=name,
        conn_id="spark_prep",  # define it: without its connection, the operator assumes YARN
        application=f"{HOME}/jobs/{name}.py",
        py_files=f"{HOME}/dist/prepspark.zip",
        files=f"{HOME}/examples/airflow/orders.yaml",
        application_args=[
            "orders.yaml",
            *(f"--set={key}={value}" for key, value in settings.items()),
        ],
    )


with DAG("orders_fit", schedule="@monthly", **SCHEDULING):
    before_this_month = "day < '{{ ds[:7] }}-01' AND day >= add_months('{{ ds[:7] }}-01', -3)"
    job("fit", {"input.where": before_this_month, "output": "null"})

# With a plain "@daily", Airflow 3 would give the day that has just begun. This gives the one that
# has ended.
DAYS = CronDataIntervalTimetable("@daily", timezone="UTC")

with DAG("orders_transform", schedule=DAYS, **SCHEDULING):
    # A refit changes what the columns mean, so each month's model has an output of its own.
    output = DATA + "/prepared/{{ ds[:7] }}"
    job("transform", {"input.where": "day = '{{ ds }}'", "output.path": output})
