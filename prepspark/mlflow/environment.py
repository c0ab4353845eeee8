"""What a server needs to run a logged model: packages to install, and source that travels with it.

prepspark travels as source. It is on no public index, so a requirement that named it would fail, or
install a stranger's package. The same goes for a user's own steps and estimators.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from prepspark.errors import PrepError
from prepspark.model import Model


def package_of(thing: Any) -> str:
    return type(thing).__module__.partition(".")[0]


def plugins_of(model: Model) -> list[str]:
    """The modules that register the model's own steps."""
    classes = {type(each.step) for each in model.steps if package_of(each.step) != "prepspark"}
    for cls in classes:
        if cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
            raise PrepError(
                f"{cls.__name__} is defined in a script, a notebook or a function, where a server "
                "could not find it. Move it to the top level of a module, and import it."
            )
    return sorted({cls.__module__ for cls in classes})


def packages_of(estimators: Sequence[Any]) -> tuple[set[str], set[str]]:
    """What the estimators need: distributions to install, and packages of the user's to copy."""
    if not estimators:
        return set(), set()
    installed, own = {"cloudpickle", "scikit-learn", "scipy"}, set()
    others = set(map(package_of, estimators)) - {"sklearn", "__main__"}
    distributions = metadata.packages_distributions() if others else {}
    for package in others:
        found = distributions.get(package, [])
        # One that came from a folder or a URL is on no index.
        if found and not metadata.distribution(found[0]).read_text("direct_url.json"):
            installed.update(found)
        else:
            own.add(package)
    return installed, own


def requirements(more: Iterable[str]) -> list[str]:
    is_whole = any(metadata.distributions(name="mlflow"))
    names = ["mlflow" if is_whole else "mlflow-skinny", "numpy", "pandas", "pyarrow", *sorted(more)]
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]


def copy_sources(modules: Iterable[str], given: Iterable[str], folder: Path) -> list[str]:
    """Copy prepspark and the packages of these modules, but for those whose paths were `given`."""
    packages = {"prepspark", *(module.partition(".")[0] for module in modules)}
    packages -= {Path(each).resolve().stem for each in given}
    folder.mkdir()
    return [_copy_source(package, folder) for package in sorted(packages)]


def _copy_source(package: str, folder: Path) -> str:
    """Copy a module or a package into the folder, even from a zip. Its data files stay behind."""
    module = sys.modules[package]
    if not hasattr(module, "__path__"):
        (folder / f"{package}.py").write_text(inspect.getsource(module), "utf-8")
        return str(folder / f"{package}.py")
    for path, file in _files(resources.files(package), folder / package):
        if path.suffix == ".py" or (package == "prepspark" and path.suffix == ".html"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.read_bytes())
    return str(folder / package)


def _files(entry: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if not entry.is_dir():
        yield path, entry
        return
    for child in entry.iterdir():
        yield from _files(child, path / child.name)
