"""A job is one call of a package function. Snakemake and a bare node run it the same way."""

import argparse
import inspect
import json
import logging
import pkgutil
import resource
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from replication.errors import EncoreError
from replication.progress import OutOfTime

OUT_OF_TIME = 3  # exit status


@dataclass(frozen=True)
class Job:
    """The function takes the inputs, outputs and settings as keyword arguments."""

    function: str  # module:name, under `replication`
    inputs: dict[str, Any]  # paths, in any nesting of lists and dictionaries
    outputs: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    cpu_seconds: float = field(default=3, compare=False)  # a rough guess

    @property
    def output(self) -> str:
        return next(iter(self.outputs.values()))

    @property
    def input_files(self) -> list[str]:
        return list(dict.fromkeys(leaves(self.inputs)))

    def to_json(self) -> str:
        return json.dumps([self.function, self.inputs, self.outputs, self.settings])

    @classmethod
    def from_json(cls, text: str) -> "Job":
        return cls(*json.loads(text))

    def run(self, **machine: Any) -> None:
        """`machine` holds what must not cause a rerun, such as the device or the data's place."""
        if imported_path(self.output).exists():
            imported_path(self.output).replace(self.output)
            logging.getLogger("replication").info("%s was computed on another machine", self.output)
            return
        function = pkgutil.resolve_name(f"replication.{self.function}")
        wanted = inspect.signature(function).parameters
        machine = {name: value for name, value in machine.items() if name in wanted}
        function(**self.inputs, **self.outputs, **self.settings, **machine)


def imported_path(output: str | Path) -> Path:
    """Where a result from another machine waits for its job."""
    return Path(f"{output}.imported")


def resume_path(output: str | Path) -> Path:
    """Where unfinished training waits. Snakemake deletes a failed job's outputs, but not this."""
    return Path(f"{output}.resume")


def leaves(nested: Any) -> Iterator[str]:
    if isinstance(nested, str):
        yield nested
    else:
        for part in nested.values() if isinstance(nested, dict) else nested:
            yield from leaves(part)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Job.from_json)
    parser.add_argument("machine", type=json.loads)
    parser.add_argument("log", type=Path)
    arguments = parser.parse_args()

    arguments.log.parent.mkdir(parents=True, exist_ok=True)
    log, file = (
        logging.getLogger("replication"),
        logging.FileHandler(arguments.log, encoding="utf-8"),
    )
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.setLevel(logging.DEBUG)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    log.handlers = [file, terminal]
    began = time.monotonic()
    try:
        arguments.job.run(**arguments.machine)
    except OutOfTime as stop:
        log.info("%s", stop)
        return OUT_OF_TIME
    except (EncoreError, OSError) as error:
        log.error("\nerror: %s\n", error)
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception:
        log.exception("%s failed", arguments.job.function)
        return 1
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, KiB on Linux
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    log.debug(
        "finished in %.1f s, %.1f s of CPU, peak memory %.0f MiB",
        *(time.monotonic() - began, time.process_time(), megabytes),
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
