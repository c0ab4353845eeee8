import tests.mlflow_settings  # noqa: F401
