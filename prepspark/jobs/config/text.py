"""Reads a config file's YAML, and applies `--set` to it. No message shows a setting's value."""

from __future__ import annotations

from typing import Any, ClassVar

import yaml

from prepspark.errors import PrepError

# Their keys hold dots of their own.
_FLAT = ("spark", "input.options", "input.types", "input.derive", "output.options")


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar as text, so that NO and 007 stay what they are."""

    yaml_implicit_resolvers: ClassVar[Any] = {
        "<": yaml.SafeLoader.yaml_implicit_resolvers["<"]  # merge keys
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
            is_plain = isinstance(value, yaml.ScalarNode) and not value.style
            if is_plain and value.value in ("", "~", "null"):
                value.tag = "tag:yaml.org,2002:null"
        return super().construct_mapping(node, deep)


def parse(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise PrepError(
            f"{origin}{place}: {error.problem}. Indent with spaces, and quote a value that holds "
            "': ' or starts with a symbol."
        ) from None
    except yaml.YAMLError:
        raise PrepError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def override(config: dict[str, Any], assignment: str) -> None:
    """Apply `dotted.key=value`. The value is text, or YAML if it starts with [ or {."""
    dotted, equals, text = assignment.partition("=")
    if not equals or not dotted:
        raise PrepError("--set takes dotted.key=value, as in --set output.path=/data/out.")
    value = parse(text, f"--set {dotted}") if text.startswith(("[", "{")) else text
    keys = dotted.split(".")
    for flat in _FLAT:
        if dotted.startswith(f"{flat}."):
            rest = dotted.removeprefix(f"{flat}.")
            is_short = flat == "spark" and not rest.startswith("spark.")
            keys = [*flat.split("."), dotted if is_short else rest]
    try:
        _assign(config, keys, None if text in ("", "null") else value)
    except PrepError as error:
        raise PrepError(f"--set {dotted}: {error}") from None


def _assign(parent: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if isinstance(parent, list):
        return _assign_step(parent, key, rest, value)
    if parent is not None and not isinstance(parent, dict):
        raise PrepError(f"{key!r} is inside a setting that holds one value. Set that instead.")
    parent = {} if parent is None else parent
    parent[key] = _assign(parent.get(key), rest, value)
    return parent


def _assign_step(steps: list[Any], key: str, rest: list[str], value: Any) -> list[Any]:
    """A list's entry goes by its place, from 0, or by its name if no other has that."""
    names = [next(iter(step), None) if isinstance(step, dict) else step for step in steps]
    if key.isdecimal() and int(key) < len(steps):
        at = int(key)
    elif names.count(key) == 1:
        at = names.index(key)
    else:
        raise PrepError(f"{key!r} does not pick one entry. Give its place, 0 to {len(steps) - 1}.")
    if rest and isinstance(name := names[at], str):
        rest = rest if rest[0] == name else [name, *rest]
        options = steps[at][name] if isinstance(steps[at], dict) else None
        is_mapping = options is None or isinstance(options, dict)
        steps[at] = {name: options if is_mapping else {"columns": options}}
    steps[at] = _assign(steps[at], rest, value)
    return steps
