"""Which of Spark's S3 settings reach pyarrow. No test here opens a connection."""

import pytest

from prepspark import PrepError
from prepspark.engines.spark.stores import NeedsSpark, store_of
from prepspark.jobs.session_settings import overridden
from prepspark.storage.locate import locate_to_write
from prepspark.storage.s3 import S3Settings
from prepspark.storage.sessions import is_connect

URI = "s3a://lake/rows.parquet"
KEYS = {"access.key": "key", "secret.key": "secret", "endpoint": "127.0.0.1:9"}
ARGUMENTS = {"access_key": "key", "secret_key": "secret", "endpoint_override": "127.0.0.1:9"}


def configured(spark, settings):
    prefix = "spark.hadoop.fs.s3a." if is_connect(spark) else "fs.s3a."
    return overridden(spark, {prefix + key: value for key, value in (KEYS | settings).items()})


def test_the_keys_and_the_endpoint_get_pyarrows_names(spark):
    with configured(spark, {"session.token": ""}):
        arguments = S3Settings(spark, "lake").arguments()
    if is_connect(spark):  # recent servers withhold the keys
        assert arguments in (ARGUMENTS, {"endpoint_override": KEYS["endpoint"]})
    else:
        assert arguments == ARGUMENTS


def test_tasks_take_the_buckets_own_settings_and_no_others(spark):
    settings = {
        "bucket.lake.secret.key": "own",
        "bucket.lake.connection.ssl.enabled": "false",
        "bucket.other.access.key": "other",
        "bucket.other.acl.default": "Private",
    }
    with configured(spark, settings):
        if is_connect(spark):
            with pytest.raises(NeedsSpark):
                store_of(spark, URI)
        else:
            own = {"secret_key": "own", "scheme": "http", "region": "us-east-1"}
            assert store_of(spark, URI).s3 == ARGUMENTS | own


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("encryption.algorithm", "SSE-KMS", "follows fs.s3a.encryption.algorithm"),
        ("bucket.lake.server-side-encryption-algorithm", "AES256", "follows fs.s3a.server-side"),
        ("acl.default", "Private", "follows fs.s3a.acl.default"),
        ("assumed.role.arn", "role", "follows fs.s3a.assumed.role.arn"),
        ("impl", "my.own.FileSystem", "follows fs.s3a.impl"),
        ("aws.credentials.provider", "my.own.Provider", "by an access key"),
        ("secret.key", "", "by an access key"),
    ],
)
def test_tasks_leave_s3_to_spark_if_they_could_not_follow_a_setting(spark, key, value, reason):
    reason = "neither on a mounted" if is_connect(spark) else reason
    with configured(spark, {key: value}), pytest.raises(NeedsSpark, match=reason):
        store_of(spark, URI)


@pytest.mark.parametrize("key", ["encryption.algorithm", "bucket.lake.acl.default"])
def test_a_connect_client_does_not_write_past_an_encryption_or_an_acl(spark, key):
    with configured(spark, {key: "any"}):
        name = S3Settings(spark, "lake").protection()
        assert name == f"fs.s3a.{key.removeprefix('bucket.lake.')}"
        if is_connect(spark):
            with pytest.raises(PrepError, match=f"The session sets {name}"):
                locate_to_write(URI, spark)
