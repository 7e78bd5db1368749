"""Causal attention that never stores its scores: each block keeps a running softmax for one tile of queries."""

import math

import cupola.tile as ct
import numpy as np
from cupola import cuda

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def attend(q, k, v, out, TM: Size, TN: Size, D: Size):
    i, head = ct.bid(0), ct.bid(1)
    scale = math.log2(math.e) / math.sqrt(D)
    queries = ct.load(q, (head, i, 0), (1, TM, D), padding_mode=ZERO).reshape((TM, D))
    rows = i * TM + ct.arange(TM, dtype=ct.int32)[:, None]
    peak = ct.full((TM, 1), -math.inf, ct.float32)
    weight = ct.zeros((TM, 1), ct.float32)
    total = ct.zeros((TM, D), ct.float32)
    for j in range(ct.cdiv((i + 1) * TM, TN)):
        keys = ct.load(k, (head, 0, j), (1, D, TN), order=(0, 2, 1), padding_mode=ZERO).reshape((D, TN))
        scores = ct.mma(queries, keys, ct.zeros((TM, TN), ct.float32))
        if (j + 1) * TN > i * TM:  # Only the tiles on the diagonal need the mask.
            scores = ct.where(rows >= j * TN + ct.arange(TN, dtype=ct.int32), scores, -math.inf)
        higher = ct.maximum(peak, ct.max(scores, 1, keepdims=True) * scale)
        shares = ct.exp2(scores * scale - higher, flush_to_zero=True)
        fade = ct.exp2(peak - higher, flush_to_zero=True)
        peak, weight = higher, weight * fade + ct.sum(shares, 1, keepdims=True)
        values = ct.load(v, (head, j, 0), (1, TN, D), padding_mode=ZERO).reshape((TN, D))
        total = ct.mma(shares.astype(v.dtype), values, total * fade)
    ct.store(out, (head, i, 0), (total / weight).astype(out.dtype).reshape((1, TM, D)))


heads, length, depth = 2, 300, 64
q, k, v = np.random.default_rng(0).normal(size=(3, heads, length, depth)).astype(np.float16)
out = cuda.device_array(q.shape, np.float16)
ct.launch(0, (ct.cdiv(length, 128), heads), attend, (*map(cuda.to_device, (q, k, v)), out, 128, 128, depth))

shares = np.tril(np.exp(q.astype(np.float64) @ k.swapaxes(1, 2) / math.sqrt(depth)))
np.testing.assert_allclose(out.copy_to_host(), shares / shares.sum(2, keepdims=True) @ v, atol=3e-3)
print(out.copy_to_host()[0, -1])
