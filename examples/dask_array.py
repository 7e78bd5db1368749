"""Runs a kernel over the chunks of a Dask array, in worker processes. Needs dask and distributed."""

import math

import dask.array as da
import numpy as np
from cupola import cuda
from distributed import Client, LocalCluster


@cuda.jit
def softplus(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] = math.log1p(math.exp(x[i]))


def on_device(chunk):
    """The kernel travels to the worker with this function, and is compiled there once."""
    values = cuda.to_device(chunk)
    softplus.forall(values.size)(values)
    return values


def main():
    # A process that has used CUDA cannot fork; Dask spawns its workers.
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        x = da.linspace(-5, 5, 400_000, chunks=50_000)
        y = x.map_blocks(lambda chunk: on_device(chunk).copy_to_host(), meta=np.empty(0))
        np.testing.assert_allclose(y.compute(), np.logaddexp(0, x.compute()))

        # Device arrays travel too: by way of the host, onto the receiver's device.
        returned = client.submit(on_device, np.zeros(3)).result()
        print(returned.copy_to_host())


if __name__ == "__main__":
    main()
