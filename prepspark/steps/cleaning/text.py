from __future__ import annotations

from dataclasses import dataclass

from prepspark.columns.selectors import OfType
from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import ops, types
from prepspark.expr.basic import Apply
from prepspark.expr.formulas.values import require_typed
from prepspark.options import boolean, option
from prepspark.steps.base import ColumnStep
from prepspark.steps.learned import Values
from prepspark.steps.registry import register


@register("clean_text")
@dataclass(frozen=True, repr=False)
class CleanText(ColumnStep):
    """Trim text, make each run of white space one space, and put it in lower case.

    Text that is then empty is missing.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, the features that are strings.
    lower : bool, default True
        Whether to put it in lower case.
    suffix : str, optional
        Keep each column as it is, and add the result after it as `<column><suffix>`.

    Examples
    --------
    >>> cities = pa.table({"city": ["New  York ", "new york", " "]})
    >>> prep.CleanText().fit_transform(cities)["city"].to_pylist()
    ['new york', 'new york', None]
    """

    lower: bool = option(True, boolean)

    default_columns = OfType("string")
    accepts = types.ANYTHING
    keeps_units = True

    def select(self, table: Table) -> list[Field]:
        fields = super().select(table)
        require_typed({field.name: field.expr.type for field in fields})
        if wrong := [field.name for field in fields if field.kind != "string"]:
            raise PrepError(f"{listed(wrong)} is not text. Leave it out of this step.")
        return fields

    def outputs(self, field: Field, values: Values) -> list[Field]:
        text = Apply("single_spaced", types.STRING, field.expr)
        if self.lower:
            text = Apply("lower", types.STRING, text)
        return [self.output(field, ops.choose(ops.equal(text, ""), None, text))]
