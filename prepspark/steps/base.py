"""What a step is: frozen options that ask for statistics and turn them into expressions."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoding
from prepspark.columns.selectors import Columns, Selector, as_selector, numeric
from prepspark.columns.table import Entry, Field, Table
from prepspark.errors import PrepError, listed, suggestion
from prepspark.expr import ops, types
from prepspark.expr.nodes import Expr, Pending
from prepspark.expr.text import label_of
from prepspark.options import parse_options
from prepspark.stats.base import Ask
from prepspark.steps.rounding import without_noise

if TYPE_CHECKING:
    from prepspark.model import Model

# What a step learned about one column: numbers, strings, Arrow arrays, and dicts of those.
Values = dict[str, Any]
# An optional entry of those: the size of the column's variation, which tells digits from noise.
SPREAD = "spread"

_NUMBERS_REMEDY = "Cast to a number, or encode first, for example with OneHotEncoder."
_CATEGORIES_REMEDY = "Cast to a string or a date first."


@dataclass(frozen=True)
class Learned:
    """All that a model saves of a step beside its options."""

    columns: dict[str, Values]  # for each column that the step picked, in the table's order
    shared: Values = dataclasses.field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Step:
    """A step never touches data. Subclasses override `learn` and `outputs`, or `apply`."""

    columns: Columns | None = dataclasses.field(default=None, metadata={"parser": as_selector})

    default_columns: ClassVar[Selector] = numeric()
    accepts: ClassVar[Collection[str]] = types.NUMBERS
    summary_columns: ClassVar[tuple[str, ...]] = ()
    gives_codes: ClassVar[bool] = False
    needs_roles: ClassVar[tuple[str, ...]] = ()  # of "target" and "ids"

    def __post_init__(self) -> None:
        with self.named_in_errors():
            parse_options(self)
            self.check_options()

    def fit(self, frame: Any) -> Model:
        """The model of a pipeline with only this step."""
        from prepspark.pipeline import Pipeline

        return Pipeline([self]).fit(frame)

    def fit_transform(self, frame: Any) -> Any:
        return self.fit(frame).transform(frame, training=True)

    def check_options(self) -> None:
        """Refuse options that are each valid but do not go together."""

    def selector(self) -> Selector:
        return self.default_columns if self.columns is None else as_selector(self.columns)

    def select(self, table: Table, barred: Collection[str] = ()) -> list[Field]:
        picked = self.selector().pick(table, barred)
        fields = [field for name, field in table.expanded(picked).plain.items() if name in picked]
        require_kinds(fields, self.accepts)
        return fields

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        """Ask for statistics, and keep what `apply` needs. It is run again after each pass."""
        return Learned({field.name: {} for field in fields})

    def apply(self, table: Table, learned: Learned) -> Table:
        fields = table.get(learned.columns)
        return table.replacing({f.name: self.outputs(f, learned.columns[f.name]) for f in fields})

    def outputs(self, field: Field, values: Values) -> Sequence[Entry]:
        """What takes one column's place."""
        raise NotImplementedError

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        """A guess at what `apply` will give, so that later steps can share this one's pass."""
        dtype = types.CODE if self.gives_codes else types.DOUBLE
        return table.replacing({f.name: [self.output(f, Pending(f.expr, dtype))] for f in fields})

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        """Undo the step. By default it cannot be undone, so neither can earlier steps."""
        return columns.closing(learned.columns)

    def unseen(self, field: Field, values: Values) -> tuple[Expr, float] | None:
        """For the drift check: where a category is new, and the training share that looks so."""
        return None

    def identity(self, learned: Learned) -> Any:
        """The learned values that decide the output, for the model's fingerprint."""
        columns = {}
        for name, values in learned.columns.items():
            others = {key: value for key, value in values.items() if key != SPREAD}
            columns[name] = without_noise(others, values[SPREAD]) if SPREAD in values else values
        return [columns, learned.shared]

    def caution(self, learned: Learned) -> str | None:
        """A warning, if what was learned falls short of what the options asked for."""
        return None

    def summarise(self, values: Values) -> Values:
        return {name: plain(values[name]) for name in self.summary_columns}

    def output(self, field: Field, expr: Expr, name: str | None = None) -> Field:
        return field.after(self.name, expr, name, self.gives_codes)

    @property
    def name(self) -> str:
        return type(self).__name__

    @classmethod
    def key(cls) -> str:
        """The step's name in a config file."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        given = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in given if value != field.default}

    def in_order(self) -> Step:
        """An equal step whose mappings are sorted, so that their order sways no fingerprint."""
        mappings = {
            name: dict(sorted(value.items()))
            for name, value in self.options().items()
            if isinstance(value, Mapping)
        }
        return dataclasses.replace(self, **mappings) if mappings else self

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except PrepError as error:
            raise PrepError(f"{self.name}: {error}") from None

    def __repr__(self) -> str:
        options = self.options()
        shown = [repr(options.pop("columns"))] if "columns" in options else []
        shown += [f"{name}={value!r}" for name, value in options.items()]
        return f"{self.name}({', '.join(shown)})"


def plain(value: Any) -> Any:
    if isinstance(value, pa.Array):
        return value.to_pylist()
    return value.as_py() if isinstance(value, pa.Scalar) else value


def require_kinds(fields: Sequence[Field], kinds: Collection[str]) -> None:
    if wrong := [field for field in fields if field.kind not in kinds and field.kind != "void"]:
        found = ", ".join(f"{f.name!r} is {types.sql_name(f.expr.type)}" for f in wrong[:10])
        found = found.replace(" is other", " is an array, struct, map or binary")
        remedy = _CATEGORIES_REMEDY if "string" in kinds else _NUMBERS_REMEDY
        raise PrepError(f"wrong type: {found}. {remedy} Or leave the column out of this step.")


def require_values(fields: Sequence[Field], seen: Sequence[Any]) -> None:
    """Refuse to learn from a column that has no values, or an infinite one."""
    if empty := [
        f.name for f, values in zip(fields, seen, strict=True) if not np.any(values.count)
    ]:
        raise PrepError(
            f"no values in {listed(empty)}: every training row is null or NaN. "
            "Drop the column, or fill it first with Imputer(strategy='constant')."
        )
    require_finite(fields, seen)


def require_finite(fields: Sequence[Field], seen: Sequence[Any]) -> None:
    pairs = zip(fields, seen, strict=True)
    if bad := [f.name for f, values in pairs if np.any(getattr(values, "infinite", False))]:
        raise PrepError(
            f"an infinite value, or one too large to square, in {listed(bad)}. "
            "Replace such values with null before fitting."
        )


def for_columns(setting: Any, fields: Sequence[Field], name: str) -> list[Any]:
    """Each field's value of an option that is one value, or a mapping from column to value."""
    if not isinstance(setting, Mapping):
        return [setting] * len(fields)
    picked = [field.name for field in fields]
    for column in sorted(set(setting) - set(picked)):
        raise PrepError(
            f"{name} names {column!r}, which is not among this step's columns. "
            f"{suggestion(column, picked)}"
        )
    return [setting.get(column) for column in picked]


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def typed(values: Sequence[Any], field: Field, name: str) -> pa.Array:
    """A user's values, which may be a config file's text, in the type of the field."""
    dtype = types.STRING if field.kind == "void" else field.expr.type
    if nested := [value for value in values if is_collection(value)]:
        raise PrepError(f"{name} for {field.name!r} holds {nested[0]!r}. Give single values.")
    labels = [None if value is None else label_of(value) for value in values]
    try:
        wide = types.FLOAT if ops.holds_floats(field.expr) else types.widest(dtype)
        array = pa.array(labels, types.STRING).cast(wide).cast(types.widest(dtype))
    except pa.ArrowInvalid as error:
        raise PrepError(
            f"{name} does not fit {field.name!r}, which is {types.sql_name(dtype)}: {error}."
        ) from None
    if array.null_count or any(value != value for value in array.to_pylist()):
        raise PrepError(f"{name} for {field.name!r} holds a missing value. Leave it out.")
    return array
