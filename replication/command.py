"""Makes a module's functions the subcommands of `python -m` that module."""

import argparse
import gc
import inspect
import json
import logging
import resource
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from replication import progress
from replication.configs import from_plain
from replication.errors import EncoreError

log = logging.getLogger("replication")
TEXT, LISTS = (str, str | None), (list[str], list[str] | None)


def main(*commands: Callable[..., object]) -> None:
    """Each parameter is an option, and so is each field of a dataclass. Values other than text
    and lists of text are JSON."""
    gc.freeze()  # or each collection, and the exit, would go through all that was imported
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    subparsers = parser.add_subparsers(required=True)
    for command in commands:
        subparser = subparsers.add_parser(command.__name__, description=command.__doc__)
        subparser.set_defaults(command=command)
        subparser.add_argument("--log", type=Path, help="a file for the messages")
        _add_options(subparser, command)
    given = vars(parser.parse_args())
    _log_to(given["log"])
    signal.signal(signal.SIGUSR1, lambda *_: progress.STOP.set())
    began = time.monotonic()
    try:
        _call(given["command"], given)
    except progress.OutOfTime as stop:
        log.info("%s", stop)
        sys.exit(progress.OUT_OF_TIME)
    except (EncoreError, OSError) as error:
        log.error("\nerror: %s\n", error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("%s failed", given["command"].__name__)
        sys.exit(1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, KiB on Linux
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    used = time.monotonic() - began, time.process_time(), megabytes
    log.debug("finished in %.1f s, %.1f s of CPU, peak memory %.0f MiB", *used)


def _add_options(parser: argparse.ArgumentParser, function: Any, nested: bool = False) -> None:
    for name, parameter in inspect.signature(function).parameters.items():
        kind = parameter.annotation
        if is_dataclass(kind) and not nested:
            _add_options(parser, kind, nested=True)
            continue
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=str if kind in (*TEXT, *LISTS) else json.loads,
            nargs="*" if kind in LISTS else None,
            required=parameter.default is parameter.empty,
            default=argparse.SUPPRESS,
        )


def _call(function: Any, given: dict[str, Any], nested: bool = False) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if is_dataclass(parameter.annotation) and not nested:
            arguments[name] = _call(parameter.annotation, given, nested=True)
        elif name in given:
            arguments[name] = from_plain(parameter.annotation, given[name])
    return function(**arguments)


def _log_to(path: Path | None) -> None:
    log.setLevel(logging.DEBUG)
    log.handlers = [logging.StreamHandler()]
    log.handlers[0].setLevel(logging.INFO)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        log.addHandler(logging.FileHandler(path, encoding="utf-8"))
        log.handlers[1].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
