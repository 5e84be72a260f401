"""Real faults of a Dask cluster whose processes this starts on 127.0.0.1, and how each one ends.

python -m benchmarks.faults [NAME...]
"""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client

import psllite
from benchmarks.cluster import groups

_LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.processes = folder, list[subprocess.Popen[bytes]]()
        self._file = "--scheduler-file", str(folder / "scheduler.json")
        self.scheduler = self._start("scheduler", "--port", "0")
        self.client = Client(scheduler_file=self._file[1], set_as_default=False)
        self.struck = time.perf_counter()

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", *arguments, *_LOCAL, *self._file]
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, process_group=0)
        )
        return self.processes[-1]

    def add_workers(self, count: int, *options: str) -> None:
        for _ in range(count):
            self._start("worker", "--nthreads", "1", *(options or ["--no-nanny"]))
        self.client.wait_for_workers(count)
        self.struck = time.perf_counter()

    def infer(self, stage: str = "", pid: int = 0, number: int = 0, **options: Any) -> bytes:
        """Send a signal to a process half a second into a stage."""
        model, store = groups(50_000, 1000)

        def strike() -> None:
            self.struck = time.perf_counter()
            os.kill(pid, number)

        def progress(what: str, *_: object) -> None:
            nonlocal stage
            if stage and what.startswith(stage):
                stage = ""
                threading.Timer(0.5 if what.startswith("grounding") else 0.05, strike).start()

        address = self.client.scheduler.address
        result = model.infer(store, cluster=address, progress=progress, **options)
        result.close()
        return result.solution.values.tobytes()

    def leftovers(self) -> int:
        time.sleep(2)
        actors = self.client.run(lambda dask_worker: len(dask_worker.state.actors))
        tasks = self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        return tasks + sum(actors.values())


@contextmanager
def cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder:
        own = Cluster(Path(folder))
        try:
            yield own
        finally:
            own.scheduler.send_signal(signal.SIGCONT)
            with suppress(OSError):
                own.client.close(timeout=1)
            for process in own.processes:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()


def killed_worker(stage: str) -> Callable[[Cluster], object]:
    def run(own: Cluster) -> str:
        own.add_workers(3)
        same = own.infer() == own.infer(stage, own.processes[-1].pid, signal.SIGKILL)
        return f"same bits: {same}"

    return run


def struck(whom: str, stage: str, number: int) -> Callable[[Cluster], object]:
    def run(own: Cluster) -> None:
        own.add_workers(2)
        own.infer(stage, own.scheduler.pid if whom == "scheduler" else os.getpid(), number)

    return run


def other_version(own: Cluster) -> None:
    copy = shutil.copytree(Path(psllite.__file__).parent, own.folder / "psllite")
    with (copy / "solvers/admm.py").open("a", encoding="utf-8") as file:
        file.write("# changed\n")
    own.add_workers(2)
    own.infer()


def short_of_memory(limit: str | None) -> Callable[[Cluster], object]:
    def run(own: Cluster) -> None:
        own.add_workers(2, "--memory-limit", "250MB")
        own.infer(memory_limit=limit)

    return run


FAULTS: dict[str, Callable[[Cluster], object]] = {
    "worker-grounding": killed_worker("grounding"),
    "worker-solving": killed_worker("solving"),
    "scheduler-killed": struck("scheduler", "solving", signal.SIGKILL),
    "scheduler-frozen": struck("scheduler", "solving", signal.SIGSTOP),
    "ctrl-c-grounding": struck("driver", "grounding", signal.SIGINT),
    "ctrl-c-solving": struck("driver", "solving", signal.SIGINT),
    "no-workers": Cluster.infer,
    "other-version": other_version,
    "memory-foreseen": short_of_memory(None),
    "memory-unforeseen": short_of_memory("inf"),
}

if __name__ == "__main__":
    logging.disable()
    for name in sys.argv[1:] or FAULTS:
        with cluster() as started, warnings.catch_warnings(record=True) as warned:
            try:
                outcome = FAULTS[name](started)
            except (psllite.PSLError, KeyboardInterrupt) as error:
                outcome = repr(error)
            seconds = time.perf_counter() - started.struck
            left = "unknown" if name.startswith("scheduler") else started.leftovers()
            print(f"{name}: {seconds:.1f} s, {len(warned)} warnings, left {left}: {outcome}")
