import logging
from contextlib import ExitStack

import dask
import pytest
from distributed import Client, LocalCluster

from psllite.solvers import certificate


def local_cluster(workers):
    """The workers are threads of this process, and talk over loopback."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        memory_limit=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def client():
    with (
        local_cluster(3) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as own,
    ):
        yield own


@pytest.fixture(autouse=True)
def few_passes(monkeypatch):
    """A small model is otherwise solved far past its tolerance."""
    monkeypatch.setattr(certificate, "_SMALL_ROWS", 1)


@pytest.fixture
def own_client():
    """For a test that damages its cluster."""
    with (
        ExitStack() as last,
        local_cluster(3) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own
        # Or closing would wait half a minute for a scheduler that is gone.
        last.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "1s"}))
