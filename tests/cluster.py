"""A real Dask scheduler and two workers, on loopback."""

from contextlib import contextmanager

from distributed import LocalCluster


@contextmanager
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running
