"""A layer of a network in one tile kernel: a product on the tensor cores, with its bias and activation fused in."""

import cupola.tile as ct
import numpy as np
from cupola import cuda

Size = ct.Constant[int]
BAND = 8


@ct.kernel
def dense(x, weights, bias, out, TM: Size, TN: Size, TK: Size):
    # Blocks that run together work on a band of rows, so that they find each other's operands in the L2 cache.
    per_band = BAND * ct.cdiv(out.shape[1], TN)
    first = ct.bid(0) // per_band * BAND
    height = min(ct.cdiv(out.shape[0], TM) - first, BAND)
    i, j = first + ct.bid(0) % per_band % height, ct.bid(0) % per_band // height

    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(x.shape[1], TK)):
        left = ct.load(x, (i, k), (TM, TK), padding_mode=ct.PaddingMode.ZERO)
        right = ct.load(weights, (k, j), (TK, TN), order=(1, 0), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left, right, total)
    total += ct.load(bias, j, TN)
    ct.store(out, (i, j), (total / (1 + ct.exp(-total))).astype(out.dtype))


random = np.random.default_rng(0)
x, weights = random.normal(size=(300, 200)).astype(np.float16), random.normal(0, 0.1, (264, 200)).astype(np.float16)
bias = random.normal(size=264).astype(np.float32)
out = cuda.device_array((300, 264), np.float16)
blocks = ct.cdiv(300, 128) * ct.cdiv(264, 128)
ct.launch(0, (blocks,), dense, (*map(cuda.to_device, (x, weights, bias)), out, 128, 128, 64))

linear = x.astype(np.float32) @ weights.T + bias
np.testing.assert_allclose(out.copy_to_host(), linear / (1 + np.exp(-linear)), atol=5e-3)
print(out.copy_to_host())
