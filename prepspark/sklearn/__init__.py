"""To and from scikit-learn: a pipeline as its transformer, and its transformers as a pipeline."""

from typing import TYPE_CHECKING

from prepspark import hints
from prepspark.sklearn.translate import from_sklearn

__all__ = ["PrepTransformer", "from_sklearn"]

if TYPE_CHECKING:
    from prepspark.sklearn.transformer import PrepTransformer
else:
    # `import prepspark` loads this package for its steps, and must not load scikit-learn.
    def __getattr__(name):
        if name != "PrepTransformer":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        hints.require_extra("sklearn", "sklearn", "PrepTransformer needs scikit-learn")
        from prepspark.sklearn.transformer import PrepTransformer

        return PrepTransformer
