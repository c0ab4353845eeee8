"""Refit on the first of each month, and gate and prepare each day with its month's model.

Every path and filter follows from the run's logical date, so a retry or a backfill gives what the
first run would have. A run that lacks the model that it needs fails, and is retried.
"""

import os
from datetime import datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

HOME = os.environ.get("PREPSPARK_HOME", "/opt/prepspark")  # a checkout, after `make dist`
DATA = os.environ.get("PREPSPARK_DATA", "hdfs:///data/shop")
FIRST_MONTH = os.environ.get("PREPSPARK_FIRST_MONTH", "2026-01")
RETRIES = int(os.environ.get("PREPSPARK_RETRIES", "3"))
SCHEDULING = {
    "start_date": datetime.fromisoformat(f"{FIRST_MONTH}-01"),
    "default_args": {"retries": RETRIES, "retry_delay": timedelta(minutes=20)},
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


# Each month's model extends the one before, so the months run in order and none is left out.
with DAG("orders_fit", schedule="@monthly", catchup=True, max_active_runs=1, **SCHEDULING):
    before_this_month = "day < '{{ ds[:7] }}-01' AND day >= add_months('{{ ds[:7] }}-01', -3)"
    last_model = DATA + "/models/{{ macros.ds_add(ds[:7] ~ '-01', -1)[:7] }}"
    extend = "{% if ds[:7] > '" + FIRST_MONTH + "' %}" + last_model + "{% else %}null{% endif %}"
    job("fit", {"input.where": before_this_month, "extend": extend, "output": "null"})

# With a plain "@daily", Airflow 3 would give the day that has just begun. This gives the one that
# has ended.
DAYS = CronDataIntervalTimetable("@daily", timezone="UTC")

with DAG("orders_transform", schedule=DAYS, catchup=False, **SCHEDULING):
    # A refit keeps each code and slot but moves the scales, so each model has an output of its own.
    settings = {
        "input.where": "day = '{{ ds }}'",
        "output.path": DATA + "/prepared/{{ ds[:7] }}",
        "drift.report": DATA + "/drift/{{ ds }}.html",
    }
    job("transform", settings)
