"""What a step is: frozen options that ask for statistics and turn them into expressions."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from prepspark import hints
from prepspark.columns.decoding import Decoding
from prepspark.columns.selectors import Columns, Selector, as_selector, numeric
from prepspark.columns.table import Block, Entry, Field, Table
from prepspark.errors import PrepError, prefixed
from prepspark.expr import types
from prepspark.expr.nodes import Expr, Pending
from prepspark.options import Parser, changed_options, option, options_of, parse_options, text
from prepspark.stats.base import Ask
from prepspark.steps.checks import require_kinds
from prepspark.steps.learned import SPREAD, Learned, Values, as_python
from prepspark.steps.rounding import without_noise

if TYPE_CHECKING:
    from prepspark.engines.base import FrameLike, FrameT
    from prepspark.model import Model


def later_option(default: Any, parser: Parser) -> Any:
    """Declare an option that a step gains after its release. The default must do what it did.

    While the option has its default, a model neither saves it nor counts it in its fingerprint. So
    the default may never change.
    """
    metadata = {**option(default, parser).metadata, "is_later": True}
    return dataclasses.field(default=default, kw_only=True, metadata=metadata)


@dataclass(frozen=True, repr=False)
class Step:
    """The base of every step. A step never touches data.

    A subclass is a frozen dataclass. It overrides `learn`, to ask for statistics, and `outputs`,
    to build expressions from what it learned. Users call only `fit` and `fit_transform`; the other
    methods are for a subclass to override.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        The columns to work on. By default, `default_columns`.

    Attributes
    ----------
    default_columns : Selector
        The numeric features, unless a subclass says otherwise.
    accepts : set of str
        The kinds of column that it takes: of "number", "boolean", "string", "date", "timestamp"
        and "other".
    summary_columns : tuple of str
        The learned values that `summary` and `explain` show.
    gives_codes : bool
        Whether its outputs are labels, which `numeric()` passes over.
    needs_roles : tuple of str
        Which of "target" and "ids" the pipeline must name.
    keeps_units : bool
        Whether its outputs mean what its inputs did, so that the inverse has nothing to undo.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from prepspark.extend import Step, ops
    >>> @dataclass(frozen=True, repr=False)
    ... class Halve(Step):
    ...     def outputs(self, field, values):
    ...         return [self.output(field, ops.divide(field.expr, 2))]
    >>> Halve().fit_transform(pd.DataFrame({"x": [1, 4]}))["x"].tolist()
    [0.5, 2.0]
    """

    columns: Columns | None = dataclasses.field(default=None, metadata={"parser": as_selector})

    default_columns: ClassVar[Selector] = numeric()
    accepts: ClassVar[Collection[str]] = types.NUMBERS
    summary_columns: ClassVar[tuple[str, ...]] = ()
    gives_codes: ClassVar[bool] = False
    needs_roles: ClassVar[tuple[str, ...]] = ()
    keeps_units: ClassVar[bool] = False

    if not TYPE_CHECKING:  # a type checker would take these to allow any option and any attribute

        def __new__(cls, *args, **options):
            known = [field.name for field in dataclasses.fields(cls)]
            if unknown := [name for name in options if name not in known]:
                raise hints.unknown_option(cls.__name__, unknown[0], known)
            return super().__new__(cls)

        def __getattr__(self, name):
            raise hints.unknown_attribute(self, name)

    def __post_init__(self) -> None:
        with named_in_errors(self):
            parse_options(self)
            self.check_options()

    def fit(self, frame: FrameLike, y: None = None) -> Model:
        """Fit a pipeline that has only this step.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            The training rows.
        y : None
            Not taken. A step that needs a target goes in a `Pipeline`, which names it.

        Returns
        -------
        Model
            What was learned. The step itself does not change.

        Examples
        --------
        >>> prep.MaxAbsScaler().fit(pd.DataFrame({"x": [1, -4]})).transform_row({"x": 2})
        {'x': 0.5}
        """
        from prepspark.pipeline import Pipeline

        return Pipeline([self]).fit(frame, y)

    def fit_transform(self, frame: FrameT, y: None = None) -> FrameT:
        """Fit this step, and prepare the same rows as training rows.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            The training rows.
        y : None
            Not taken, as in `fit`.

        Returns
        -------
        DataFrame or pyarrow.Table
            A table of the same kind.

        Examples
        --------
        >>> prep.MaxAbsScaler().fit_transform(pd.DataFrame({"x": [1, -4]}))["x"].tolist()
        [0.25, -1.0]
        """
        from prepspark.pipeline import Pipeline

        return Pipeline([self]).fit_transform(frame, y)

    def check_options(self) -> None:
        """Refuse options that are each valid but do not go together."""

    def select(self, table: Table) -> list[Field]:
        """The columns to work on, in the table's order."""
        picked = self._selector().pick(table)
        fields = [field for name, field in table.expanded(picked).plain.items() if name in picked]
        require_kinds(fields, self.accepts)
        return fields

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        """Ask for statistics, and return what `outputs` needs.

        `ask` stops this method when an answer needs a pass, and it runs again after the pass.
        """
        return Learned({field.name: {} for field in fields})

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        """`learn`, in a fit that extends an earlier model. No code may change its meaning.

        By default a step that gives codes keeps what it knew, and any other learns anew.
        """
        if not self.gives_codes:
            return self.learn(fields, table, ask)
        new = [field for field in fields if field.name not in earlier.columns]
        known = earlier.columns | (self.learn(new, table, ask).columns if new else {})
        return Learned({field.name: known[field.name] for field in fields}, earlier.shared)

    def outputs(self, field: Field, values: Values) -> Sequence[Entry]:
        """The columns that take one column's place, each made by `output`."""
        raise PrepError("a step must override `outputs` or `apply`.")

    def output(self, field: Field, expr: Expr, name: str | None = None) -> Field:
        """A column that this step computes from `field`, under the same name by default."""
        if not isinstance(expr, Expr):
            raise PrepError(f"an output is an expression built with `ops`, not {expr!r}.")
        return field.after(self._name, expr, name, self.gives_codes)

    def apply(self, table: Table, learned: Learned) -> Table:
        """The table after this step. Override it in place of `outputs` to work across columns."""
        fields = table.get(learned.columns)
        outputs = {field.name: self.outputs(field, learned.columns[field.name]) for field in fields}
        for made in outputs.values():
            if not isinstance(made, Sequence) or not all(
                isinstance(x, Field | Block) for x in made
            ):
                raise PrepError("`outputs` must return a list, as in [self.output(field, expr)].")
        return table.replacing(outputs)

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        """A guess at what `apply` will give, so that later steps can share this one's pass.

        By default the guess is one number for each column, and is not trusted to be right.
        """
        dtype = types.CODE if self.gives_codes else types.DOUBLE
        guess = table.replacing({f.name: [self.output(f, Pending(f.expr, dtype))] for f in fields})
        return guess if isinstance(self, ColumnStep) else dataclasses.replace(guess, is_guess=True)

    def undo(self, value: Expr, values: Values) -> Expr | None:
        """The inverse of `outputs`, for a column that kept its name. None if there is none."""
        return None

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        """Undo the step. Where that cannot be done, earlier steps are not undone either."""
        if self.keeps_units:
            return columns
        present = {name: columns.open[name] for name in learned.columns if name in columns.open}
        undone = {
            name: column.becomes(expr)
            for name, column in present.items()
            if (expr := self.undo(column.expr, learned.columns[name])) is not None
        }
        return columns.updating(undone).closing(present.keys() - undone.keys())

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
        """One column's row of the step's `summary`."""
        return {name: as_python(values[name]) for name in self.summary_columns}

    def comparable(self, values: Values) -> Values:
        """What `Model.diff` compares of one column. By default, its values and its summary.

        Arrays named "categories" and "rare" are compared as sets. An array as long as "categories"
        is taken to hold a value for each category.
        """
        is_complete = values.keys() >= set(self.summary_columns)
        return values if is_complete else self.summarise(values) | values

    def code_labels(self, values: Values) -> pa.Array | None:
        """What each of one column's codes stands for, as text. None if the step does not know."""
        return None

    def _selector(self) -> Selector:
        return self.default_columns if self.columns is None else as_selector(self.columns)

    @property
    def _name(self) -> str:
        return type(self).__name__

    @classmethod
    def _from_config(cls, settings: Any) -> Step:
        """The step, from what a config file has under its key: its options, or its columns."""
        if not isinstance(settings, Mapping):
            settings = {} if settings is None else {"columns": settings}
        return cls(**{str(name): value for name, value in settings.items()})

    def _saved_options(self) -> dict[str, Any]:
        """Every option, in a form that the constructor takes back."""
        columns = {"columns": self.columns.spec()} if isinstance(self.columns, Selector) else {}
        return options_of(self) | columns

    def __repr__(self) -> str:
        options = changed_options(self)
        shown = [repr(options.pop("columns"))] if "columns" in options else []
        shown += [f"{name}={value!r}" for name, value in options.items()]
        return f"{self._name}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class ColumnStep(Step):
    """A step that gives one column for one, under the same name. It has the option `suffix`.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        The columns to work on.
    suffix : str, optional
        Keep each column as it is, and add the result after it as `<column><suffix>`.

    Examples
    --------
    >>> prep.MaxAbsScaler(suffix="_unit").fit_transform(pd.DataFrame({"x": [1, -4]}))
       x  x_unit
    0  1    0.25
    1 -4   -1.00
    """

    suffix: str | None = option(None, text)


def named_in_errors(step: Step) -> AbstractContextManager[None]:
    return prefixed(step._name)
