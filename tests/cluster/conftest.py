import logging

import pytest
from distributed import Client, LocalCluster


def local_cluster(workers, processes=False):
    """Workers are threads of this process, unless they are to be killed. All talk over loopback."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        memory_limit=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(3) as cluster, Client(cluster, set_as_default=False) as own:
        yield own


@pytest.fixture
def own_client():
    """For a test that damages its cluster."""
    with local_cluster(3) as cluster, Client(cluster, set_as_default=False) as own:
        yield own
