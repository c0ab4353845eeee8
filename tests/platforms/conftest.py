"""Other Python environments, each built once under .venvs/."""

import os
import sys

import pytest

from tests.conftest import ROOT
from tests.processes import output_of


class Environment:
    def __init__(self, folder, python=sys.executable, packages=(), java=None):
        self.java = java
        self.bin, done = folder / "bin", folder / "installed"
        self.python = self.bin / "python"
        if not done.exists() or done.read_text() != repr(packages):
            output_of(python, "-m", "venv", "--clear", folder)
            if packages:
                self.install(*packages)
            done.write_text(repr(packages))

    def install(self, *packages):
        output_of(self.python, "-m", "pip", "install", "-q", *packages)

    def variables(self, **more):
        path = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        java = {"JAVA_HOME": str(self.java)} if self.java else {}
        return os.environ | {"PATH": path, "PYSPARK_PYTHON": str(self.python)} | java | more


@pytest.fixture(scope="session")
def wheel():
    [path] = (ROOT / "dist").glob("*.whl")
    return path


@pytest.fixture(scope="session")
def cluster():
    """What a Spark 3.5 cluster comes with, and the test tools. It does not have prepspark."""
    system = ROOT / ".venvs" / "system"
    if not system.exists():  # the oldest Python that we support, and a Java that Spark 3.5 runs on
        programs = ("python=3.10", "openjdk=17")
        output_of("micromamba", "create", "-y", "-p", system, "-c", "conda-forge", *programs)
    packages = (
        "pyspark==3.5.*",
        "pandas==1.5.3",
        "pyarrow==14.*",
        "numpy<2",
        "PyYAML",
        "sqlglot",
    )
    tools = (
        "chispa",
        "hypothesis",
        "jinja2",
        "jsonschema",
        "matplotlib",
        "polars",
        "psutil",
        "pytest",
        "scikit-learn",
    )
    python, java = system / "bin" / "python", system / "lib" / "jvm"
    return Environment(ROOT / ".venvs" / "spark35", python, packages + tools, java)
