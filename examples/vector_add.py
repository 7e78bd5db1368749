"""Adds two vectors with a Python kernel."""

import numpy as np
from cupola import cuda


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.shape[0]:
        out[i] = a[i] + b[i]


n = 1_000_000
a = cuda.to_device(np.arange(n, dtype=np.float32))
out = cuda.device_array_like(a)
add[(n + 255) // 256, 256](a, a, out)

sums = out.copy_to_host()
assert np.array_equal(sums, 2 * np.arange(n))
print(sums)
