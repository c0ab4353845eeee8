"""Runs the code blocks of a Markdown page, in order, as a reader would.

- `python` and `sh` blocks must run without an error.
- `pycon` and `console` blocks must also print what they show. `...` matches anything.
- A `yaml` block must be a job's config, or part of one.
- A block that starts with `# name.ext` is saved as that file.
- Under `<!-- from: path -->`, each paragraph of a block must be in that file.
- Under `<!-- not run: why -->`, a block is skipped.
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from prepspark import cli
from prepspark.jobs.config.schema import parse_config
from tests.conftest import QUIET_AND_QUICK, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DELTA_PAGES = [ROOT / "docs" / "daily-job.md"]  # tests/services/test_guides.py runs these

_LANGUAGES = ("python", "pycon", "sh", "console", "yaml")
_LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
_BLOCK = re.compile(r"^(?:<!-- (not run|from): ([^\n]+) -->\n+)?```(\w*)\n(.*?)^```", re.M | re.S)


class Block(NamedTuple):
    language: str
    code: str
    source: str | None  # the file that it quotes


def blocks_of(text):
    """The blocks that a test can check."""
    return [
        Block(language, code, note or None)
        for kind, note, language, code in _BLOCK.findall(text)
        if kind == "from" or (not kind and language in _LANGUAGES)
    ]


def code_of(text, *languages):
    return "".join(x.code for x in blocks_of(text) if x.language in languages and not x.source)


def run(text, folder, spark=None):
    """Run a page in an empty folder."""
    for name in ("conf", "examples", "jobs"):
        (folder / name).symlink_to(ROOT / name)
    names = {"__name__": __name__} | ({"spark": spark} if spark else {})
    with _working_in(folder, spark):
        for language, code, source in blocks_of(text):
            if source:
                whole = (ROOT / source).read_text()
                absent = [part for part in code.split("\n\n") if part.strip() not in whole]
                assert not absent, f"{source} does not have {absent}"
            elif file := re.match(r"# (\w+\.\w+)\n", code):
                Path(file[1]).write_text(code)
            elif language == "yaml":
                parse_config(code.encode(), "the page")
            elif language == "python":
                exec(code, names)
            elif language == "pycon":
                names = _run_doctest(code, names)
            else:
                _run_commands(_commands_of(language, code))


@contextlib.contextmanager
def _working_in(folder, spark):
    """Java has a working directory of its own, from which Spark resolves a relative path."""
    with contextlib.ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        sys.path.insert(0, str(folder))
        stack.callback(sys.path.remove, str(folder))
        if hasattr(spark, "_jsc"):
            hadoop = spark._jvm.org.apache.hadoop.fs
            disk = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
            stack.callback(disk.setWorkingDirectory, disk.getWorkingDirectory())
            disk.setWorkingDirectory(hadoop.Path(folder.as_uri()))
        yield


def _run_doctest(code, names):
    example, report = doctest.DocTestParser().get_doctest(code, names, "the page", None, 0), []
    runner = doctest.DocTestRunner(optionflags=_LOOSELY)
    result = runner.run(example, out=report.append, clear_globs=False)
    assert result.attempted and not result.failed, "".join(report)
    return example.globs


def _commands_of(language, code):
    """Each command, with the output that the page shows for it."""
    code = code.replace("\\\n", "")
    if language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M)
    return [(line, "...") for line in code.splitlines() if shlex.split(line, comments=True)]


def _run_commands(commands):
    """A command must succeed, unless the page goes on to show its exit status."""
    assert commands
    status = 0
    for at, (command, shown) in enumerate(commands):
        status, printed = (0, f"{status}\n") if command == "echo $?" else _outcome_of(command)
        is_status_shown = [each for each, _ in commands[at + 1 : at + 2]] == ["echo $?"]
        assert status == 0 or is_status_shown, f"{command}\n{printed}"
        is_same = doctest.OutputChecker().check_output(shown, printed, _LOOSELY)
        assert is_same, f"{command}\n{printed}"


def _outcome_of(command):
    """The exit status, and what a terminal would show."""
    words = shlex.split(command.removeprefix("PYTHONPATH=. "), comments=True)
    if words[0] == "prepspark":
        return _in_this_process(words[1:])
    variables = os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PYTHONPATH": str(ROOT),
        "SPARK_SUBMIT_OPTS": QUIET_AND_QUICK["spark.driver.extraJavaOptions"],
    }
    ended = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"], env=variables, capture_output=True, text=True
    )
    return ended.returncode, ended.stdout


def _in_this_process(arguments):
    """This uses the tests' Spark session, since a new one would take longer than most jobs."""
    terminal, status = io.StringIO(), 0
    with contextlib.ExitStack() as stack:
        out = terminal
        if arguments[-2:-1] == [">"]:
            arguments, out = arguments[:-2], stack.enter_context(open(arguments[-1], "w"))
        stack.enter_context(contextlib.redirect_stdout(out))
        stack.enter_context(contextlib.redirect_stderr(terminal))
        try:
            cli.main(arguments)
        except SystemExit as stop:
            status = stop.code
    return status, terminal.getvalue()
