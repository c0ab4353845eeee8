"""Reads a config file's YAML, and applies `--set` to it. No message shows a setting's value."""

from __future__ import annotations

import re
from typing import Any, ClassVar, NoReturn

import yaml

from prepspark.errors import PrepError

MOST_BYTES = 4_000_000
MOST_LEVELS = 32
MOST_ALIASED_CHARACTERS = 1_000_000

# Mappings whose own keys may hold dots, so `--set` does not split a key under them.
_FLAT = ("spark", "input.options", "input.types", "input.derive", "output.options")
# Under these, a `--set` key may hold a column's name, and so any character.
_BY_COLUMN = ("input.types.", "input.derive.", "steps.")
_QUOTE_IT = "Indent with spaces, and quote a value that holds ': ' or starts with a symbol."
# Finds where PyYAML's error message quotes the file. That part is cut, as it may be a secret.
_QUOTED_PIECE = re.compile(r"""(?<=alias|andle|acter|found) (['"])(?!<|\\t).*\1""")
_LOOKALIKE = re.compile(r"^[\u2018\u201c\u201e]|(^-?|:)[^\S \t\n]|[^\S \t\n]$")


class _Refusal(yaml.MarkedYAMLError):
    """YAML that is valid, but too large or surely not what its writer meant."""


def _refuse(problem: str, mark: Any) -> NoReturn:
    raise _Refusal(problem=problem, problem_mark=mark)


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar as text, so that NO and 007 stay what they are."""

    yaml_implicit_resolvers: ClassVar[Any] = {
        "<": yaml.SafeLoader.yaml_implicit_resolvers["<"]  # merge keys
    }

    def __init__(self, text: bytes | str) -> None:
        super().__init__(text)
        self._level = self._deepest = self._aliased = 0
        # For each anchor that has been read, its size in characters and its depth once expanded.
        self._extents: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            node: Any = super().compose_node(parent, index)
            self._count_alias(event)
            return node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            _refuse("a value starts with !, which YAML takes for a tag. Quote it", event.start_mark)
        aliased, deepest, self._deepest = self._aliased, self._deepest, 0
        self._level += 1
        self._reach(self._level, event)
        node = super().compose_node(parent, index)
        self._level -= 1
        if event.anchor:
            if _is_bare(node, ""):
                _refuse("a value starts with &, which marks an anchor. Quote it", node.start_mark)
            characters = node.end_mark.index - node.start_mark.index + self._aliased - aliased
            self._extents[event.anchor] = characters, self._deepest - self._level
        self._deepest = max(self._deepest, deepest)
        return node

    def _reach(self, level: int, event: Any) -> None:
        self._deepest = max(self._deepest, level)
        if level > MOST_LEVELS:
            _refuse(f"it is nested over {MOST_LEVELS} levels deep. Flatten it", event.start_mark)

    def _count_alias(self, event: Any) -> None:
        if event.anchor not in self._extents:
            _refuse("an anchor holds an alias of itself. Remove the alias", event.start_mark)
        characters, levels = self._extents[event.anchor]
        self._reach(self._level + levels, event)
        self._aliased += characters
        if self._aliased > MOST_ALIASED_CHARACTERS:
            _refuse(
                f"its aliases repeat over {MOST_ALIASED_CHARACTERS:,} characters. Use fewer",
                event.start_mark,
            )

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for at, (key, value) in enumerate(node.value):
            if not isinstance(key, yaml.ScalarNode):
                _refuse("a value starts with { or [. Quote it if it is text", key.start_mark)
            if node.flow_style and _is_bare(value, "") and not _has_colon(key, value):
                _refuse(
                    "an entry in { } has no ': '. Write {key: value}, with the space, and quote a "
                    "value that holds a comma",
                    key.start_mark,
                )
            if key.value in seen:
                _refuse(f"the key {key.value!r} is given twice. Keep one", key.start_mark)
            seen.add(key.value)
            if _is_bare(value, "", "~", "null"):
                node.value[at] = key, yaml.ScalarNode("tag:yaml.org,2002:null", "")
        return node

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if _LOOKALIKE.search(token.value):
            _refuse(
                "a no-break space or a curly quote, as pasted from a document, stands where YAML "
                "needs a plain one. Type it again, or quote the value",
                token.start_mark,
            )
        return token

    def process_empty_scalar(self, mark: Any) -> Any:
        # A comment has a space after its #. Without one this is a value, such as # or #N/A.
        if re.compile(r" +#(?! +\S)").match(mark.buffer, mark.pointer):
            _refuse("a value starts with #, which begins a comment. Quote it or remove it", mark)
        return super().process_empty_scalar(mark)


def _is_bare(node: Any, *texts: str) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in texts


def _has_colon(key: Any, value: Any) -> bool:
    return ":" in key.end_mark.buffer[key.end_mark.pointer : value.start_mark.pointer]


def parse(text: bytes | str, origin: str) -> Any:
    if len(text) > MOST_BYTES:
        raise PrepError(
            f"{origin} is larger than the {MOST_BYTES:,} bytes that a config may have. Check that "
            "it is the config, and not the data."
        )
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        if isinstance(error, _Refusal):
            raise PrepError(f"{origin}{place}: {error.problem}.") from None
        problem = _QUOTED_PIECE.sub("", error.problem or "")
        raise PrepError(f"{origin}{place}: {problem}. {_QUOTE_IT}") from None
    except yaml.YAMLError:
        raise PrepError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def split_assignment(assignment: str) -> tuple[str, str]:
    """The key and the value's text. A malformed one is never shown: it may hold a secret."""
    dotted, equals, text = assignment.partition("=")
    is_key = re.fullmatch(r"[^\s:]+", dotted) or dotted.startswith(_BY_COLUMN)
    if not equals or not is_key or dotted.count(".") >= MOST_LEVELS:
        raise PrepError(
            "--set takes dotted.key=value, with no space around the =, as in "
            "--set output.path=/data/out."
        )
    return dotted, text


def override(config: dict[str, Any], assignment: str) -> None:
    """Apply `dotted.key=value`. The value is text, or YAML if it starts with [ or {."""
    dotted, text = split_assignment(assignment)
    value = parse(text, f"--set {dotted}") if text.startswith(("[", "{")) else text
    keys = dotted.split(".")
    for flat in _FLAT:
        if dotted.startswith(f"{flat}."):
            rest = dotted.removeprefix(f"{flat}.")
            is_short = flat == "spark" and not rest.startswith("spark.")
            keys = [*flat.split("."), dotted if is_short else rest]
    try:
        config |= _assign(config, keys, None if text in ("", "null") else value)
    except PrepError as error:
        raise PrepError(f"--set {dotted}: {error}") from None


def _assign(parent: Any, keys: list[str], value: Any) -> Any:
    """A copy of `parent` with the value set. A YAML alias may share the original, so it stays."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(parent, list):
        return _assign_step(list(parent), key, rest, value)
    if parent is not None and not isinstance(parent, dict):
        raise PrepError(f"{key!r} is inside a setting that holds one value. Set that instead.")
    parent = parent or {}
    return parent | {key: _assign(parent.get(key), rest, value)}


def _assign_step(steps: list[Any], key: str, rest: list[str], value: Any) -> list[Any]:
    """Set a value in one step, which `key` picks by its index, or by a name that is unique."""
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
