"""From what the user gives as a cluster to a Dask client with workers that can be trusted."""

from __future__ import annotations

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from numbers import Integral
from typing import TYPE_CHECKING, Any

from psllite._util.addresses import without_secrets
from psllite._util.checks import check_count
from psllite._util.extras import import_extra
from psllite.compiled import thread_count
from psllite.errors import OptionError, PSLError

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 10.0
"""Seconds to wait for a connection, and for a first worker."""
SILENCE = 30.0
"""A scheduler that takes longer to answer is lost."""
POLL = 0.1
_LOOPBACK = "127.0.0.1"


class ClusterError(PSLError):
    """The cluster cannot be reached, or cannot do the work."""

    _code = "cluster-error"


def connect(cluster: object, closing: ExitStack) -> Client:
    """What is started here is closed with ``closing``. The user's own client stays open."""
    if isinstance(cluster, str) and cluster.strip().lstrip("-").isdecimal():
        cluster = int(cluster)
    dask = import_extra("distributed", "cluster", "a cluster")
    if isinstance(cluster, Integral):
        check_count("the number of workers", cluster)
        import_extra("cryptography", "cluster", "a local cluster")
        from dask import config

        # Dask's own setting returns each freed array to the system, which slows grounding.
        trim = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"
        no_pages: dict[str, Any] = {
            f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
        }
        with config.set({trim: None, **no_pages}), _deaf_children():
            local = closing.enter_context(_start_local(dask, int(cluster)))
        return closing.enter_context(
            dask.Client(local, set_as_default=False, direct_to_workers=True)
        )
    if isinstance(cluster, str):
        try:
            client = dask.Client(cluster, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            failure = without_secrets(f"{cluster} ({error})", cluster)
            raise ClusterError(
                f"no Dask scheduler answers at {failure}; give its address, as in "
                "tcp://HOST:8786, or a number of local workers"
            ) from None
        closing.callback(_close_quietly, client)
        return client
    if not isinstance(cluster, dask.Client) or cluster.asynchronous:
        raise OptionError(
            "cluster must be a distributed.Client that is not asynchronous, a scheduler's address "
            f"or a number of local workers, not {cluster!r:.80}"
        )
    return cluster


@contextmanager
def _deaf_children() -> Iterator[None]:
    """A terminal sends Ctrl-C to workers too. Started in here, they leave it to the driver."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Its start would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_local(dask: Any, workers: int) -> Any:
    from distributed.system import MEMORY_LIMIT

    try:
        return dask.LocalCluster(
            n_workers=workers,
            threads_per_worker=max(thread_count() // workers, 1),
            memory_limit=MEMORY_LIMIT // workers,
            processes=True,
            host=_LOOPBACK,
            # Workers run any code that they are sent, and other users of this machine can reach
            # their ports. So each connection must show a key that is made for this run.
            security=True,
            protocol="tls",
            dashboard_address=None,
            # Even without a dashboard, Dask opens a port for pages.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise ClusterError(
            f"the local workers did not start ({error}). They import the running script, so it "
            "must do its work under `if __name__ == '__main__':`"
        ) from None


def _close_quietly(client: Client) -> None:
    """Dask logs tracebacks if it is closed while it looks for a lost scheduler."""
    logger = logging.getLogger("distributed.client")
    logger.addFilter(without_traceback := lambda record: not record.exc_info)
    try:
        client.close()
    finally:
        logger.removeFilter(without_traceback)


@contextmanager
def scheduler_of(client: Client) -> Iterator[None]:
    """Around a call that needs the scheduler, and waits for `SILENCE` at most."""
    try:
        if client.status != "running":
            raise OSError("it has closed")
        yield
    except OSError as error:
        cause = "it does not answer" if isinstance(error, TimeoutError) else error
        raise ClusterError(f"the connection to the Dask scheduler is lost: {cause}") from None


def ask(client: Client, question: str) -> Any:
    """A question to the scheduler that cannot hang."""
    with scheduler_of(client):
        return client.sync(getattr(client.scheduler, question), callback_timeout=SILENCE)


def workers_of(client: Client, wanted: int = 1, seconds: float | None = None) -> list[str]:
    """Their addresses, once there are as many as ``wanted`` or the time is up."""
    seconds = PATIENCE if seconds is None else seconds
    end = time.monotonic() + seconds
    while len(found := ask(client, "ncores_running")) < wanted:
        if time.monotonic() > end:
            break
        time.sleep(POLL)
    if not found:
        raise ClusterError(f"the cluster has no workers, and none came within {seconds:g} s")
    return sorted(found)


def version_probe() -> Callable[[], str]:
    """A function that Dask sends by value, so that it runs whatever psllite a worker has."""

    def version() -> str:
        import hashlib
        from importlib import metadata, util
        from pathlib import Path

        if (spec := util.find_spec("psllite")) is None or spec.origin is None:
            return "no psllite"
        # Workers must cut a model alike, so even two builds of one version may not differ.
        digest = hashlib.sha256()
        for path in sorted(Path(spec.origin).parent.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
        try:
            number = metadata.version("psllite")
        except metadata.PackageNotFoundError:
            number = "of no version"
        return f"psllite {number} (source {digest.hexdigest()[:8]})"

    return version
