"""Import this before MLflow, which otherwise reports its use. Child processes inherit it."""

import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
