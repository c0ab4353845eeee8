"""A ColumnTransformer's choice of columns: put in a form that a model can save, and resolved."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from prepspark.columns.table import Field
from prepspark.errors import PrepError, counted, listed, suggestion
from prepspark.expr import types
from prepspark.expr.basic import Indicator
from prepspark.sklearn.parameters import is_sklearns, plain
from prepspark.steps import Imputer

EVERY_COLUMN = {"slice": [None, None, None]}
_IMPUTER = Imputer.__name__

# The dtypes that make_column_selector can ask for, and the family that each stands for.
_FAMILIES = {
    **{name: name for name in ("number", "bool", "category", "object", "datetime", "datetimetz")},
    **dict.fromkeys(("O", "object_", "str", "string"), "object"),
    "bool_": "bool",
    "datetime64": "datetime",
}


def choice_of(columns: Any) -> dict[str, Any]:
    if type(columns).__name__ == "make_column_selector" and is_sklearns(columns):
        given = {
            "pattern": columns.pattern,
            "include": _families(columns.dtype_include),
            "exclude": _families(columns.dtype_exclude),
        }
        return {key: value for key, value in given.items() if value}
    if isinstance(columns, slice):
        return {"slice": [plain(each) for each in (columns.start, columns.stop, columns.step)]}
    if callable(columns) or isinstance(columns, (str, Integral)):
        raise PrepError(
            f"cannot match the columns {columns!r}. Give a list, a slice or make_column_selector."
        )
    keys = [plain(each) for each in columns]
    return {"mask" if keys and isinstance(keys[0], bool) else "keys": keys}


def _families(dtypes: Any) -> list[str]:
    many = dtypes if isinstance(dtypes, (list, tuple, set)) else [] if dtypes is None else [dtypes]
    names = [getattr(dtype, "__name__", str(dtype)) for dtype in many]
    if unknown := [name for name in names if name not in _FAMILIES]:
        raise PrepError(
            f"cannot match make_column_selector's dtype {listed(unknown)}: a column's exact type "
            "differs between pandas and Spark. Use 'number', 'bool', 'object' or 'datetime'."
        )
    return sorted({_FAMILIES[name] for name in names})


def chosen(choice: Mapping[str, Any], fields: Mapping[str, Field]) -> list[str]:
    """The names that a choice picks, in its own order."""
    names = list(fields)

    def place(key: str | int) -> int:
        if isinstance(key, str) and key not in fields:
            raise PrepError(f"no feature {key!r} at this point. {suggestion(key, names)}")
        if isinstance(key, int) and not -len(names) <= key < len(names):
            raise PrepError(f"no position {key} among {counted(len(names), 'feature')}.")
        return names.index(key) if isinstance(key, str) else key

    if "keys" in choice:
        return [key if key in fields else names[place(key)] for key in choice["keys"]]
    if "slice" in choice:
        start, stop, stride = choice["slice"]
        # A slice of names includes its end.
        start = place(start) if isinstance(start, str) else start
        stop = place(stop) + 1 if isinstance(stop, str) else stop
        return names[start:stop:stride]
    if "mask" in choice:
        if len(choice["mask"]) != len(names):
            raise PrepError(
                f"a mask of {len(choice['mask'])} does not fit the features {listed(names)}."
            )
        return [name for name, is_chosen in zip(names, choice["mask"], strict=True) if is_chosen]
    return _selected(choice, fields)


def _selected(choice: Mapping[str, Any], fields: Mapping[str, Field]) -> list[str]:
    """What make_column_selector would pick."""
    if "include" in choice or "exclude" in choice:
        _require_known_dtypes(choice, fields)
    search = re.compile(choice.get("pattern", "")).search
    names = [name for name, field in fields.items() if _takes(choice, _dtype(field))]
    for name in names:
        if (theirs := _sklearns_name(name, fields[name])) and (not search(name)) != (
            not search(theirs)
        ):
            raise PrepError(
                f"make_column_selector's pattern tells {name!r} from {theirs!r}, as scikit-learn "
                "may call it. Choose the columns by position."
            )
    return list(filter(search, names))


def unsure_booleans(choice: Mapping[str, Any], fields: Iterable[Field]) -> list[Field]:
    """The columns that a missing value could move into or out of the choice.

    pandas holds booleans with gaps either as objects or as its own booleans.
    """
    matters = _takes(choice, "bool") != _takes(choice, "object")
    return [field for field in fields if matters and _dtype(field) == "bool"]


def _takes(choice: Mapping[str, Any], dtype: str) -> bool:
    return dtype in choice.get("include", [dtype]) and dtype not in choice.get("exclude", ())


def _sklearns_name(name: str, field: Field) -> str | None:
    """What scikit-learn may call a one-hot column or an indicator, if that differs."""
    stem, _, ending = name.rpartition("_")
    if isinstance(field.expr, Indicator):
        endings = {"missing": "nan", "infrequent": "infrequent_sklearn"}
        theirs = f"{ending}.0" if ending.lstrip("-").isdigit() else endings.get(ending)
        return theirs and f"{stem}_{theirs}"
    if ending == "missing" and field.is_code and _IMPUTER in field.steps:
        branch, line, column = stem.rpartition("__")
        return f"{branch}{line}missingindicator_{column}"
    return None


def _dtype(field: Field) -> str:
    """The family of the dtype that the column has, or would have, in pandas."""
    if field.is_category:
        return "category"
    if field.expr.type == types.INSTANT:
        return "datetimetz"
    return {"number": "number", "boolean": "bool", "timestamp": "datetime"}.get(
        field.kind, "object"
    )


def _require_known_dtypes(choice: Mapping[str, Any], fields: Mapping[str, Field]) -> None:
    dtypes = {name: _dtype(field) for name, field in fields.items()}
    imputed = [name for name, field in fields.items() if _IMPUTER in field.steps]
    if any(dtypes[name] != "number" for name in imputed):
        raise PrepError(
            f"scikit-learn's imputer may change the dtypes of {listed(imputed)}, by which "
            "make_column_selector would choose. Name the columns."
        )
    text = [name for name, dtype in dtypes.items() if dtype == "object"]
    named = choice.get("include", ()), choice.get("exclude", ())
    asks_only_category = any("category" in each and "object" not in each for each in named)
    if asks_only_category and text and "category" not in dtypes.values():
        raise PrepError(
            "make_column_selector asks for the dtype 'category', which this table does not have, "
            f"so it would pass over {listed(text)}. Ask for ['category', 'object'], or name the "
            "columns."
        )
