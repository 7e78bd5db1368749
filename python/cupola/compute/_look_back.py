"""How the blocks of one launch learn what all before them add up to, in one pass over the data.

A block publishes its own total at once, and its inclusive total when it knows that. A later block adds up totals
backwards until it meets an inclusive one. Devices start blocks in their order, so the ones waited for are running.

Each 32-bit word of a total is stored with its flag in one 64-bit word, so no fence is needed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._collectives import groups
from cupola.cuda._collectives.items import combine, from_words, shuffled, to_words

_KERNEL_LIBRARY = True

OWN, INCLUSIVE = 1, 2


def peek(words: Any, index: Any) -> Any:
    """A word that another block writes."""
    address = words.ctypes.data + np.uint64(index) * words.itemsize
    if words.itemsize == 4:
        return cuda.inline_ptx("ld.relaxed.gpu.global.u32 %0, [%1];", "=r", np.uint32, "l", address)
    return cuda.inline_ptx("ld.relaxed.gpu.global.u64 %0, [%1];", "=l", np.uint64, "l", address)


def post(words: Any, index: Any, word: Any) -> None:
    """The other side."""
    address = words.ctypes.data + np.uint64(index) * words.itemsize
    if words.itemsize == 4:
        cuda.inline_ptx("st.relaxed.gpu.global.u32 [%0], %1;", "l", address, "r", np.uint32(word))
    else:
        cuda.inline_ptx("st.relaxed.gpu.global.u64 [%0], %1;", "l", address, "l", np.uint64(word))


def _publish(status: Any, tile: Any, flag: int, total: Any) -> None:
    words = to_words(total)
    for k in cuda.literal_unroll(range(len(words))):
        post(status, tile * len(words) + k, np.uint64(flag) << 32 | words[k])


def _await(status: Any, tile: Any, model: Any) -> Any:
    width = len(to_words(model))
    while True:
        words = [peek(status, tile * width + k) for k in range(width)]
        flag = np.uint32(words[0] >> 32)
        if cuda.all_sync(-1, flag != 0 and all(word >> 32 == flag for word in words)):
            return flag, from_words(model, tuple(np.uint32(word) for word in words))


def before_tile(status: Any, tile: Any, total: Any, op: Any, has_init: bool, init: Any) -> Any:
    """Called by a full warp: whether anything comes before this tile, and what. `status` starts as zeros."""
    lane = cuda.threadIdx.x
    if tile == 0:
        if lane == 0:
            _publish(status, 0, INCLUSIVE, combine(op, init, total) if has_init else total)
        return has_init, init
    if lane == 0:
        _publish(status, tile, OWN, total)
    prefix, nearest = total, tile - 1
    while True:
        flag, value = _await(status, max(nearest - lane, 0), total)
        inclusive = cuda.ballot_sync(-1, flag == INCLUSIVE)
        lanes = np.int32(cuda.ffs(inclusive)) if inclusive else 32
        for step in cuda.literal_unroll((1, 2, 4, 8, 16)):
            earlier = shuffled(cuda.shfl_down_sync, value, step)
            if lane + step < lanes:
                value = combine(op, earlier, value)
        prefix = value if nearest == tile - 1 else combine(op, value, prefix)
        if inclusive:
            break
        nearest -= 32
    if lane == 0:
        _publish(status, tile, INCLUSIVE, combine(op, prefix, total))
    return True, groups.from_lane(prefix, 0)
