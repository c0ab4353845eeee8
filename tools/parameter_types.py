"""A Griffe extension that shows each parameter's type and default as its docstring has them.

Left alone, Griffe takes the first of a list of choices for the default, and shows a step's default
as the call of `option` that declares it.
"""

from __future__ import annotations

import re
from typing import Any

import griffe


class AsWritten(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is None:
            return
        lines = re.findall(r"^(\S.*?) : (.+)$", obj.docstring.value, re.MULTILINE)
        types = {name: text for names, text in lines for name in names.split(", ")}
        for section in obj.docstring.parsed:
            if isinstance(section, griffe.DocstringSectionParameters):
                for parameter in section.value:
                    parameter.annotation = types.get(parameter.name, parameter.annotation)
                    parameter.value = None
