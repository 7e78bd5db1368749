"""Layer norm that reads each row once: a block holds a whole row as one tile."""

import cupola.tile as ct
import numpy as np
from cupola import cuda


@ct.kernel
def normalize(x, gain, bias, out, N: ct.Constant[int]):
    length = x.shape[1]
    row = ct.load(x, (ct.bid(0), 0), (1, N), padding_mode=ct.PaddingMode.ZERO).astype(ct.float32)
    centred = ct.where(ct.arange(N, dtype=ct.int32) < length, row - ct.sum(row) / length, 0)
    normal = centred * ct.rsqrt(ct.sum(centred * centred) / length + 1e-5)
    ct.store(out, (ct.bid(0), 0), (normal * ct.load(gain, 0, N) + ct.load(bias, 0, N)).astype(out.dtype))


random = np.random.default_rng(0)
x = random.normal(3, 2, (64, 1000)).astype(np.float32)
gain, bias = random.normal(size=(2, 1000)).astype(np.float32)
out = cuda.device_array_like(x)
ct.launch(0, (len(x),), normalize, (*map(cuda.to_device, (x, gain, bias)), out, 1024))

expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain + bias
np.testing.assert_allclose(out.copy_to_host(), expected, atol=1e-5)
print(out.copy_to_host()[0, :8])
