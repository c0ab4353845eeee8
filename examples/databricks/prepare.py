# Databricks notebook source
# MAGIC %md
# MAGIC # Prepare a table with prepspark
# MAGIC Build the wheel with `make dist`, and upload it to a volume.

# COMMAND ----------

# MAGIC %pip install /Volumes/main/default/prep/prepspark-0.2.0-py3-none-any.whl

# COMMAND ----------

# The install may have upgraded pyarrow, and Python has the runtime's older one loaded.
dbutils.library.restartPython()

# COMMAND ----------

import os

from pyspark.sql import SparkSession

import prepspark as prep

spark = SparkSession.active()
folder = os.environ.get("PREPSPARK_FOLDER", "/Volumes/main/default/prep")

# In place of spark.table("main.shop.orders").
orders = spark.range(10_000).selectExpr(
    "id AS order_id",
    "IF(id % 20 = 0, NULL, id % 97 * 1.5D) AS amount",
    "element_at(array('DE', 'KR', 'US'), int(id % 3) + 1) AS country",
    "IF(id % 97 > 70, 'yes', 'no') AS returned",
)

# COMMAND ----------

prep.profile(orders, target="returned")

# COMMAND ----------

train, test = prep.train_test_split(orders, by="order_id")
pipeline = prep.Pipeline(
    [
        prep.Imputer(strategy="median"),
        prep.StandardScaler(),
        prep.OneHotEncoder(handle_unknown="ignore"),
        prep.LabelEncoder("returned"),
        prep.CleanNames(),  # Delta takes no space or comma in a name
    ],
    target="returned",
    ids=["order_id"],
)
model = pipeline.fit(train)
model.save(f"{folder}/model", overwrite=True)
model

# COMMAND ----------

prepared = prep.load(f"{folder}/model").transform(test)
prepared.write.mode("overwrite").saveAsTable("orders_prepared")
prepared.show(5)
