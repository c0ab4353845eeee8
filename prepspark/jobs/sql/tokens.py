"""Spark SQL as a list of tokens, so that nothing in quotes or in a comment is taken for code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# A nested comment or a /*+ hint */ does not match as a comment. Its /* comes out as a mark, which
# the purity check refuses.
_TOKEN = re.compile(
    r"""(?P<comment>--(?:\\\n|[^\r\n])*|/\*(?!\+)(?:(?!/\*).)*?\*/)"""
    r"""|(?P<text>[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|(?P<name>`(?:``|[^`])*`)|(?P<word>\w+)|(?P<mark>/\*|\S)",
    re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # "word", "mark", "text" in quotes, or a "name" in backticks
    value: str  # in upper case, as Spark compares keywords, unless it is quoted text
    start: int
    end: int


_EDGE = Token("mark", "", 0, 0)


def tokens_of(sql: str) -> list[Token]:
    found = ((str(each.lastgroup), each) for each in _TOKEN.finditer(sql))
    return [
        Token(kind, each[0] if kind == "text" else each[0].upper(), *each.span())
        for kind, each in found
        if kind != "comment"
    ]


def in_context(tokens: Sequence[Token]) -> Iterator[tuple[Token, Token, Token]]:
    """Each token as (previous, token, next). An empty token stands in at either end."""
    return zip([_EDGE, *tokens], tokens, [*tokens[1:], _EDGE], strict=False)


def arguments_of(tokens: Sequence[Token], at: int) -> tuple[list[list[Token]], Token]:
    """The arguments of the call whose name is `tokens[at]`, and the token that ends the call."""
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[at + 2 :]:
        depth += (token.value in ("(", "[")) - (token.value in (")", "]"))
        if depth < 0:
            break
        if token.value == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    else:
        token = tokens[-1]
    return ([] if arguments == [[]] else arguments), token


def spelling_of(sql: str) -> list[str]:
    """A key that is equal for formulas that differ only in spaces, comments and letter case."""
    return [token.value for token in tokens_of(sql)]
