"""The `prepspark` command, which the scripts in jobs/ also call."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import json
import logging
import re
import sys
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from prepspark import __version__
from prepspark.backends.dialects import DIALECTS
from prepspark.errors import DriftError, PrepError
from prepspark.jobs.config.json_schema import config_schema
from prepspark.jobs.config.schema import NEEDS, parse_config
from prepspark.jobs.config.secrets import Secrets, without_embedded_secrets
from prepspark.jobs.config.text import split_assignment
from prepspark.jobs.failures import mendable
from prepspark.jobs.session import find_config, session_for
from prepspark.model import explain_diff, load
from prepspark.steps.registry import import_plugins

log = logging.getLogger("prepspark")

_COMMANDS = {
    "fit": ("CONF", "fit a model on the input, and write it and the prepared data"),
    "transform": ("CONF", "apply a saved model to the input"),
    "report": ("CONF", "profile the input, and write an HTML report"),
    "check": ("CONF", "validate a config file, without starting Spark"),
    "schema": (None, "print the JSON Schema of a config file, for an editor"),
    "init": ("DATA", "print a starter config that suits the data"),
    "explain": ("MODEL", "print what a saved model learned, without starting Spark"),
    "diff": ("MODEL", "print what a later model does differently, without starting Spark"),
    "sql": ("MODEL", "print a saved model as one SELECT, without starting Spark"),
}
_SUBJECTS = {
    "CONF": "the job's YAML file, as a path or a URI; `prepspark init` writes a first one",
    "DATA": "a file, a folder or a glob; name its target with --set target=NAME",
    "MODEL": "a saved model's folder, as a path or a URI",
}
_FIRST_STEPS = """to start:
  prepspark init orders.csv --set target=late > orders.yaml
  prepspark fit orders.yaml

exit status: 0 done, 2 a config or data error, 3 drift past its limit, 1 anything else"""


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. Success returns, because even `sys.exit(0)` fails a Databricks task."""
    secrets = Secrets()
    with _logging_to_stderr(secrets):
        try:
            arguments = _arguments(argv)
            result = _run(arguments, secrets)
        except Exception as error:
            if (ours := mendable(error)) is None:
                log.error("%s", traceback.format_exc())
                raise SystemExit(1) from None
            log.error("Error: %s", ours)
            raise SystemExit(3 if isinstance(ours, DriftError) else 2) from None
    # SQL is there to be run, so a category that looks like a password must stay as it is.
    print(result if arguments.command == "sql" else without_embedded_secrets(result), flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Leave out the argument that argparse would quote, since it may be a misplaced secret."""
        super().error(
            re.sub(r"(?s)(choice|explicit argument):? .*?(?= \(choose|$)", r"\1", message)
        )


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        "prepspark",
        description="Preprocess tables on Apache Spark.",
        epilog=_FIRST_STEPS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (subject, purpose) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if subject:
            command.add_argument("path", metavar=subject, help=_SUBJECTS[subject])
        if name == "diff":
            command.add_argument("later", metavar="LATER_MODEL", help="the one to compare it with")
        if name == "sql":
            command.add_argument("table", metavar="TABLE", help="a name, as in shop.orders")
            command.add_argument(
                "--dialect", choices=DIALECTS, default="spark", help="default: spark"
            )
            command.add_argument(
                "--exclude",
                action="append",
                default=[],
                metavar="COLUMN",
                help="a column that the table lacks, such as the target; can repeat",
            )
        if subject in ("MODEL", None):
            command.add_argument(
                "--plugin",
                action="append",
                default=[],
                metavar="MODULE",
                help="import a module that registers your own steps; can repeat",
            )
        else:
            command.add_argument(
                "--set",
                action="append",
                default=[],
                metavar="KEY=VALUE",
                help="override a setting, as in output.path=/data/out; can repeat",
            )
    arguments, unknown = parser.parse_known_args(argv)
    # Checked first, since the value of `--set key VALUE` could be taken for the path.
    for assignment in getattr(arguments, "set", ()):
        split_assignment(assignment)
    if unknown:
        raise PrepError(
            f"`prepspark {arguments.command}` got an argument that it does not take, which is not "
            "shown in case it is a secret. Put --set before each dotted.key=value, with no space "
            "around the =, and quote a value that holds a space."
        )
    return arguments


def _run(arguments: argparse.Namespace, secrets: Secrets) -> str:
    import_plugins(getattr(arguments, "plugin", ()))
    if arguments.command == "schema":
        return json.dumps(config_schema(), indent=2)
    command, path = arguments.command, arguments.path
    if command == "explain":
        return load(path).explain()
    if command == "diff":
        return explain_diff(load(path), load(arguments.later))
    if command == "sql":
        return load(path).to_sql(arguments.table, arguments.dialect, exclude=arguments.exclude)
    if command == "check":
        return _checked(path, arguments.set)
    started = time.perf_counter()
    with ExitStack() as stack:
        if command == "init":
            given = json.dumps({"input": {"path": path}}, ensure_ascii=False)
            config = parse_config(given.encode(), "init", arguments.set)
        else:
            config = find_config(path, arguments.set, command, stack)
            config.require(NEEDS[command])
        secrets.learn(config)
        session = stack.enter_context(session_for(config, command))
        # Imported late, since a job imports pyspark and the other commands must run without it.
        result = importlib.import_module(f"prepspark.jobs.{command}").run(session, config)
    return result if command == "init" else _as_json(result, time.perf_counter() - started)


def _as_json(summary: Any, seconds: float) -> str:
    times = {"seconds": round(seconds, 2), "fit_seconds": round(summary.fit_seconds, 2)}
    return json.dumps(dataclasses.asdict(summary) | times)


def _checked(path: str, overrides: Sequence[str]) -> str:
    config = find_config(path, overrides, "check", ExitStack())
    jobs = [job for job, keys in NEEDS.items() if set(keys) <= set(config.given)]
    if not jobs:
        config.require(max(NEEDS.values(), key=lambda keys: len(set(keys) & set(config.given))))
    config.pipeline.check()
    return f"{path} is valid for: {', '.join(jobs)}."


@contextmanager
def _logging_to_stderr(secrets: Secrets) -> Iterator[None]:
    class Formatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            warning = "Warning: " if record.levelno == logging.WARNING else ""
            return secrets.hide(warning + record.getMessage())

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with warnings.catch_warnings():
            # PySpark warns of this on any use of Arrow, but no job converts a DataFrame to pandas.
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
