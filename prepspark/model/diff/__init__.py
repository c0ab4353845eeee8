"""What differs between two models."""

from prepspark.model.diff.changes import as_table, as_text
from prepspark.model.diff.models import compare

__all__ = ["as_table", "as_text", "compare"]
