"""All that the author of a step needs. The built-in steps are made of the same parts."""

from prepspark.columns.table import Field, Table
from prepspark.errors import ContractError, PrepError
from prepspark.expr import ops
from prepspark.expr.lookup import lookup
from prepspark.expr.nodes import Expr
from prepspark.extend.contract import check_step
from prepspark.options import boolean, integer, one_of, option, real
from prepspark.stats.base import Ask, RowCount
from prepspark.stats.comoments import CoMoments
from prepspark.stats.counts import Counts
from prepspark.stats.distinct import Distinct
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.steps.base import ColumnStep, Step
from prepspark.steps.checks import require_values
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register

__all__ = [
    "Ask",
    "CoMoments",
    "ColumnStep",
    "ContractError",
    "Counts",
    "Distinct",
    "Expr",
    "Field",
    "Learned",
    "Moments",
    "PrepError",
    "Quantiles",
    "RowCount",
    "Step",
    "Table",
    "boolean",
    "check_step",
    "integer",
    "lookup",
    "one_of",
    "ops",
    "option",
    "real",
    "register",
    "require_values",
]
