"""Fills the HTML templates, in which every value is escaped."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from prepspark.errors import PrepError
from prepspark.hints import require_extra


def require_libraries(*names: str) -> None:
    for name in ("jinja2", *names):
        require_extra(name, "report", f"A report needs {name}")


@cache
def _environment(package: str) -> Any:
    import jinja2

    def source(name: str) -> str:
        owner = "prepspark.model" if name == "page.html" else package
        return (files(owner) / "templates" / name).read_text("utf-8")

    return jinja2.Environment(
        loader=jinja2.FunctionLoader(source),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template from a package's `templates` folder. Each extends our page.html."""
    require_libraries()
    return _environment(package).get_template(template).render(values)


def in_notebook(page: Callable[[], str], text: Callable[[], str]) -> str:
    """A page in a frame of its own, or plain text if the page's libraries are not installed."""
    try:
        document = html.escape(page())
    except PrepError:
        return f"<pre>{html.escape(text())}</pre>"
    return f'<iframe srcdoc="{document}" style="width:100%;height:720px;border:0"></iframe>'
