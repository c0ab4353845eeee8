"""Gathers the site's source in site-source/, for `make docs`.

The pages in docs/ link to other files of the repository, such as the example DAGs. A site has only
what is in its source folder, so each of those files becomes a page that shows it.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOCS, SOURCE = ROOT / "docs", ROOT / "site-source"
_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
_CODE = re.compile(r"(^```.*?^```|`[^`\n]+`)", re.MULTILINE | re.DOTALL)


def place_of(file: Path) -> Path:
    """Where a file of the repository is in the site's source."""
    if file.is_relative_to(DOCS):
        return SOURCE / file.relative_to(DOCS)
    if file.parent == ROOT and file.suffix == ".md":
        return SOURCE / file.name
    return SOURCE / "files" / f"{file.relative_to(ROOT)}.md"


def add(file: Path) -> None:
    """Add a file, and all the files that it links to."""
    place = place_of(file)
    if place.exists():
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".md":
        place.touch()  # pages link to each other
        place.write_text(_with_site_links(file))
    elif file.is_relative_to(DOCS):
        shutil.copy(file, place)
    else:
        place.write_text(_listing(file))


def _with_site_links(page: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        target = (page.parent / link[0]).resolve()
        if not target.is_file():
            raise SystemExit(f"{page.relative_to(ROOT)} links to {link[0]}, which is not a file.")
        add(target)
        return os.path.relpath(place_of(target), place_of(page).parent)

    parts = _CODE.split(page.read_text())  # prose and code, in turn
    return "".join(part if at % 2 else _LINK.sub(relink, part) for at, part in enumerate(parts))


def _listing(file: Path) -> str:
    """A page that shows a file. Search leaves it out, so that the manual's own pages come first."""
    if file.suffix == ".ipynb":
        body = "\n\n".join(
            _fenced("".join(cell["source"]), "python" if cell["cell_type"] == "code" else "text")
            for cell in json.loads(file.read_text())["cells"]
        )
    else:
        body = _fenced(file.read_text(), file.suffix.lstrip("."))
    return f"---\nsearch:\n  exclude: true\n---\n\n# {file.relative_to(ROOT)}\n\n{body}\n"


def _fenced(code: str, language: str) -> str:
    return f"````{language}\n{code.rstrip()}\n````"


if __name__ == "__main__":
    shutil.rmtree(SOURCE, ignore_errors=True)
    for each in [*DOCS.iterdir(), ROOT / "CHANGELOG.md"]:
        add(each)
