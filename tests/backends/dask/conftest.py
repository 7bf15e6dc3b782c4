import pytest

from tests.backends.dask.cluster import local_client


@pytest.fixture(scope="module")
def cluster():
    cluster, client = local_client()
    with cluster:
        yield client
        client.close()


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=120)
    with cluster.as_current():
        yield cluster
