"""An MLflow flavour: a model, and optionally the estimator that was trained on its features."""

from prepspark import hints

hints.require_extra("mlflow", "mlflow", "prepspark.mlflow needs MLflow")

from prepspark.mlflow.flavor import load_model, log_model, save_model  # noqa: E402

__all__ = ["load_model", "log_model", "save_model"]
