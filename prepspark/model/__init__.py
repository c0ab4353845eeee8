"""A fitted pipeline: its state, and how it is applied, undone, described, checked and saved."""

from prepspark.model.model import Model, explain_diff, from_files, load

__all__ = ["Model", "explain_diff", "from_files", "load"]
