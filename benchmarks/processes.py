"""Runs whole processes, and reads their time and peak memory (Linux and macOS).

A child's peak memory starts from its parent's, so the benchmark's own process stays small: all work
on models happens in `call`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

_ROOT = Path(__file__).parent.parent
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class ProcessError(Exception):
    """A measured process failed."""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    stopped: bool
    output: str

    def record(self) -> Record:
        return {"seconds": self.seconds, "megabytes": self.megabytes, "stopped": self.stopped}


def run(command: list[str], limit: float | None = None) -> Run:
    """Run to the end, or stop at ``limit`` seconds. A process may also stop itself by SIGALRM."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=errors, cwd=_ROOT)
        timer = threading.Timer(limit or 0, os.kill, (process.pid, signal.SIGKILL))
        if limit:
            timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            process.kill()
            raise
        finally:
            timer.cancel()
        seconds = time.perf_counter() - began
        code = process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        output, complaint = (file.read().decode(errors="replace") for file in (out, errors))
    stopped = code == -signal.SIGALRM or bool(limit and code and seconds >= limit)
    if code and not stopped:
        raise ProcessError(f"exit code {code}: {(complaint or output).strip()[-600:]}")
    return Run(seconds, usage.ru_maxrss * _RSS_UNIT / 1e6, stopped, output)


def call_measured(function: str, *arguments: object) -> Run:
    """Call ``module.function`` of this package in a new process. Its output is the JSON result."""
    module, name = function.split(".")
    code = (
        f"import json, sys; from benchmarks.{module} import {name} as function; "
        "print(json.dumps(function(*json.loads(sys.argv[1]))))"
    )
    return run([sys.executable, "-c", code, json.dumps(arguments, default=str)])


def call(function: str, *arguments: object) -> Any:
    return json.loads(call_measured(function, *arguments).output)


def psllite(*arguments: object) -> Run:
    return run([sys.executable, "-m", "psllite", *map(str, arguments)])
