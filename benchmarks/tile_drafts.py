"""Tile kernels for `tile_survey.py`, written as a user first would."""

import math

import cupola.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


def block_of(rows, columns):
    """Blocks go through bands of 8 rows."""
    first = ct.bid(0) // (8 * columns) * 8
    height, within = min(rows - first, 8), ct.bid(0) % (8 * columns)
    return first + within % height, within // height


@ct.kernel
def product(a, b, c, TM: Size, TN: Size, TK: Size, FORMAT: ct.Constant, SUM: ct.Constant):
    i, j = block_of(ct.cdiv(c.shape[0], TM), ct.cdiv(c.shape[1], TN))
    total = ct.zeros((TM, TN), SUM)
    for k in range(ct.cdiv(a.shape[1], TK)):
        left, right = ct.load(a, (i, k), (TM, TK), padding_mode=ZERO), ct.load(b, (k, j), (TK, TN), padding_mode=ZERO)
        total = ct.mma(left.astype(FORMAT), right.astype(FORMAT), total)
    ct.store(c, (i, j), total.astype(c.dtype))


@ct.kernel
def batched(a, b, c, TM: Size, TN: Size, TK: Size):
    j, i, batch = ct.bid(0), ct.bid(1), ct.bid(2)
    total = ct.zeros((1, TM, TN), ct.float32)
    for k in range(ct.cdiv(a.shape[2], TK)):
        total = ct.mma(ct.load(a, (batch, i, k), (1, TM, TK)), ct.load(b, (batch, k, j), (1, TK, TN)), total)
    ct.store(c, (batch, i, j), total.astype(c.dtype))


@ct.kernel
def dense(a, b, bias, c, TM: Size, TN: Size, TK: Size):
    i, j = block_of(ct.cdiv(c.shape[0], TM), ct.cdiv(c.shape[1], TN))
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(a.shape[1], TK)):
        total = ct.mma(ct.load(a, (i, k), (TM, TK)), ct.load(b, (k, j), (TK, TN)), total)
    total += ct.load(bias, j, TN).astype(ct.float32)
    smooth = 0.5 * total * (1 + ct.tanh(0.7978845608 * (total + 0.044715 * total * total * total)))
    ct.store(c, (i, j), smooth.astype(c.dtype))


@ct.kernel
def gated(a, b, gate, c, TM: Size, TN: Size, TK: Size):
    i, j = block_of(ct.cdiv(c.shape[0], TM), ct.cdiv(c.shape[1], TN))
    total, opening = ct.zeros((TM, TN), ct.float32), ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(a.shape[1], TK)):
        left = ct.load(a, (i, k), (TM, TK))
        total = ct.mma(left, ct.load(b, (k, j), (TK, TN)), total)
        opening = ct.mma(left, ct.load(gate, (k, j), (TK, TN)), opening)
    ct.store(c, (i, j), (total * opening / (1 + ct.exp(-opening))).astype(c.dtype))


@ct.kernel
def chosen_rows(a, rows, b, c, TM: Size, TN: Size, TK: Size):
    i, j = block_of(ct.cdiv(c.shape[0], TM), ct.cdiv(c.shape[1], TN))
    own, total = ct.load(rows, i, TM)[:, None], ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(a.shape[1], TK)):
        left = ct.gather(a, (own, k * TK + ct.arange(TK, dtype=ct.int32)[None, :]))
        total = ct.mma(left, ct.load(b, (k, j), (TK, TN)), total)
    ct.store(c, (i, j), total.astype(c.dtype))


@ct.kernel
def attend(q, k, v, out, TM: Size, TN: Size, D: Size):
    i, head = ct.bid(0), ct.bid(1)
    queries = ct.load(q, (head, i, 0), (1, TM, D)).reshape((TM, D))
    peak, weight = ct.full((TM, 1), -math.inf, ct.float32), ct.zeros((TM, 1), ct.float32)
    total = ct.zeros((TM, D), ct.float32)
    for j in range(ct.cdiv(k.shape[1], TN)):
        keys = ct.load(k, (head, j, 0), (1, TN, D)).reshape((TN, D))
        scores = ct.mma(queries, keys.transpose(), ct.zeros((TM, TN), ct.float32)) * (1 / math.sqrt(D))
        higher = ct.maximum(peak, ct.max(scores, 1, keepdims=True))
        shares, fade = ct.exp(scores - higher), ct.exp(peak - higher)
        peak, weight = higher, weight * fade + ct.sum(shares, 1, keepdims=True)
        total = ct.mma(shares.astype(v.dtype), ct.load(v, (head, j, 0), (1, TN, D)).reshape((TN, D)), total * fade)
    ct.store(out, (head, i, 0), (total / weight).astype(out.dtype).reshape((1, TM, D)))


@ct.kernel
def softmax(x, out, TM: Size, TN: Size):
    rows = ct.load(x, (ct.bid(0), 0), (TM, TN), padding_mode=ct.PaddingMode.NEG_INF).astype(ct.float32)
    shares = ct.exp(rows - ct.max(rows, 1, keepdims=True))
    ct.store(out, (ct.bid(0), 0), (shares / ct.sum(shares, 1, keepdims=True)).astype(out.dtype))


@ct.kernel
def rms_norm(x, out, TM: Size, TN: Size):
    squares = ct.zeros((TM, TN), ct.float32)
    for j in range(ct.cdiv(x.shape[1], TN)):
        part = ct.load(x, (ct.bid(0), j), (TM, TN), padding_mode=ZERO).astype(ct.float32)
        squares += part * part
    factor = ct.rsqrt(ct.sum(squares, 1, keepdims=True) / x.shape[1])
    for j in range(ct.cdiv(x.shape[1], TN)):
        ct.store(out, (ct.bid(0), j), (ct.load(x, (ct.bid(0), j), (TM, TN)) * factor).astype(out.dtype))


@ct.kernel
def running_sum(x, out, TM: Size, TN: Size):
    ct.store(out, (ct.bid(0), 0), ct.cumsum(ct.load(x, (ct.bid(0), 0), (TM, TN)), 1))


@ct.kernel
def transpose(x, out, TM: Size, TN: Size):
    ct.store(out, (ct.bid(1), ct.bid(0)), ct.load(x, (ct.bid(0), ct.bid(1)), (TM, TN)).transpose())


@ct.kernel
def double_by_index(x, out, TM: Size, TN: Size):
    rows = (ct.bid(0) * TM + ct.arange(TM, dtype=ct.int32))[:, None]
    columns = ct.bid(1) * TN + ct.arange(TN, dtype=ct.int32)
    ct.scatter(out, (rows, columns), 2 * ct.gather(x, (rows, columns)))


@ct.kernel
def column_sums(x, out, TM: Size, TN: Size):
    total = ct.zeros((TM, TN), ct.float32)
    for i in range(ct.cdiv(x.shape[0], TM)):
        total += ct.load(x, (i, ct.bid(0)), (TM, TN), padding_mode=ZERO)
    ct.store(out, ct.bid(0), ct.sum(total, 0))
