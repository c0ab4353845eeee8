"""Each step's key, by which config files and saved models name it."""

from __future__ import annotations

import dataclasses
import importlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from prepspark import hints
from prepspark.errors import PrepError
from prepspark.expr.text import label_of
from prepspark.options import changed_options, options_of
from prepspark.steps.base import Step
from prepspark.steps.retired_keys import up_to_date

S = TypeVar("S", bound=type[Step])

ENTRY_POINTS = "prepspark.steps"
_classes: dict[str, type[Step]] = {}
# By the exact class, since a subclass may compute something else.
_keys: dict[type[Step], str] = {}


def register(key: str) -> Callable[[S], S]:
    """Give a step a key, so that config files can name it and models can save it.

    Parameters
    ----------
    key : str
        Your project's name, a dot, and the step's. Saved models hold it, so never change it.

    Returns
    -------
    callable
        A class decorator. It goes above `@dataclass`.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from prepspark.extend import Step, ops, register
    >>> @register("acme.halve")
    ... @dataclass(frozen=True, repr=False)
    ... class Halve(Step):
    ...     def outputs(self, field, values):
    ...         return [self.output(field, ops.divide(field.expr, 2))]
    >>> Halve().fit(pd.DataFrame({"x": [1, 4]})).save("halved")
    >>> prep.load("halved").transform_row({"x": 3})
    {'x': 1.5}
    """
    if not isinstance(key, str):
        raise PrepError('register takes a key, as in @register("acme.winsorize").')

    def decorate(cls: S) -> S:
        if not issubclass(cls, Step) or "__dataclass_fields__" not in vars(cls):
            raise PrepError(
                f"{cls.__name__} must be a subclass of Step, with @dataclass(frozen=True, "
                "repr=False) below @register."
            )
        if not _is_built_in(cls) and not re.fullmatch(r"\w+(\.\w+)+", key):
            raise PrepError(
                f"The key {key!r} needs a dot after your project's name, as in 'acme.winsorize'. "
                "Keys without one are prepspark's."
            )
        # A notebook's cell that runs again makes a new class with the same name.
        if _full_name(earlier := _classes.get(key, cls)) != _full_name(cls):
            raise PrepError(f"The key {key!r} belongs to {_full_name(earlier)}. Choose another.")
        _classes[key], _keys[cls] = cls, key
        return cls

    return decorate


def _is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("prepspark.")


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def registered() -> Mapping[str, type[Step]]:
    return _classes


def key_of(step: Step) -> str:
    """The step's key. For an unregistered class, its full name, which no key can equal."""
    return _keys.get(type(step)) or f"<{_full_name(type(step))}>"


def import_plugins(modules: Iterable[str]) -> None:
    """Import the modules that a user names, so that their steps register."""
    for module in modules:
        if not re.fullmatch(r"\w+(\.\w+)*", module) or module.endswith(".py"):
            raise PrepError(f"{module!r} is not a module's name, such as acme.steps.")
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise PrepError(
                f"cannot import the plugin {module}: {error}. Install it, put its folder on "
                "PYTHONPATH, or send it with --py-files."
            ) from None


def _class_of(key: str, module: str | None = None) -> type[Step]:
    """`module` is only ever shown: importing what a file names would run code from it."""
    if key not in _classes and "." in key:
        _load_entry_points(key)
    if key in _classes:
        return _classes[key]
    if "." not in key:
        raise hints.unknown_step(key, _classes)
    if module == "__main__":
        remedy = "It was defined in a script or a notebook. Run that definition first."
    else:
        what = f"the module {module!r}" if module else "the module that registers it"
        remedy = f"Import {what} first; in a config, list it under `plugins`."
    raise PrepError(f"unknown step {key!r}. {remedy}")


def _load_entry_points(key: str) -> None:
    from importlib.metadata import entry_points

    broken = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:  # one broken package must not hide another's steps
            broken.append(f"{entry.value} ({error})")
    if broken and key not in _classes:
        raise PrepError(f"unknown step {key!r}. Mend the plugin that fails: {', '.join(broken)}.")


def step_from_config(entry: Any) -> Step:
    """A step, from its key alone or from `{key: settings}`."""
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise PrepError(
            f"a step is a name, or one name with its options indented under it, not {entry!r}."
        )
    [(key, settings)] = entry.items()
    return _class_of(str(key))._from_config(settings)


def plain_options(step: Step, every: bool = False) -> dict[str, Any]:
    """The options as JSON can hold them. Steps read dates and infinities back from text.

    A `later_option` that has its default is left out, unless `every` is true.
    """

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {label_of(key): plain(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [plain(each) for each in value]
        is_finite = isinstance(value, float) and math.isfinite(value)
        is_plain = value is None or is_finite or isinstance(value, (str, int))
        return value if is_plain else label_of(value)

    later = {field.name for field in dataclasses.fields(step) if field.metadata.get("is_later")}
    unused = () if every else later - changed_options(step).keys()
    return {name: plain(x) for name, x in step._saved_options().items() if name not in unused}


def saved_step(step: Step) -> dict[str, Any]:
    """The step's saved form, once it is sure to load as the same step."""
    cls = type(step)
    if cls not in _keys:
        raise PrepError(
            f"Cannot save {_full_name(cls)}: it is not registered, so it could not be loaded. Put "
            '@prepspark.extend.register("acme.name") above the class.'
        )
    options = plain_options(step)
    if _is_built_in(cls):
        return {"step": {_keys[cls]: options}}
    loaded = options_of(cls(**options))
    for name, value in options_of(step).items():
        if name != "columns" and repr(loaded[name]) != repr(value):
            raise PrepError(
                f"Cannot save {cls.__name__}: its option {name} is {value!r}, and would load as "
                f"{loaded[name]!r}. Declare it with option(default, parser), and a parser that "
                "reads that back."
            )
    return {"step": {_keys[cls]: options}, "module": cls.__module__}


def loaded_step(saved: Mapping[str, Any]) -> Step:
    """The step that `saved_step` wrote."""
    [(key, options)] = saved["step"].items()
    key, options = up_to_date(key, options)
    return _class_of(key, saved.get("module"))(**options)
