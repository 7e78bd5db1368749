"""Each form of `wgmma`, against NumPy. The numbers are small and whole, so every sum is exact."""

import ml_dtypes
import numpy as np
import pytest
from cupola import core

HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"
DTYPES = {"f16": "f2", "bf16": ml_dtypes.bfloat16, "tf32": "f4", "f32": "f4", "s8": "i1", "u8": "u1", "s32": "i4"}
DTYPES |= {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
MODES = {16: 0, 128: 1, 64: 2, 32: 3}
ROOM = 20480  # For each factor, in shared memory.


@pytest.fixture(autouse=True)
def needs_hopper(monkeypatch):
    if core.Device().compute_capability != (9, 0):
        pytest.skip("needs compute capability 9.0")
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "strict")


def spread(matrix, run):
    """For each of 128 threads, its elements. A warp has 16 rows, in tiles of 8 that are counted downwards first."""
    tiles = matrix.reshape(4, 2, 8, -1, 4, run)
    return np.ascontiguousarray(tiles.transpose(0, 2, 4, 3, 1, 5)).reshape(128, -1)


def place(matrix, row_bytes, transposed, start):
    """The shared memory that holds a matrix with K along its rows, and its descriptor less the address."""
    row, k = np.indices(matrix.shape)
    size, (rows, _) = matrix.itemsize, matrix.shape
    if transposed and row_bytes == 16:
        leading, stride = 16 * rows + 128, 128
        at = row % 8 * size + row // 8 * stride + k % 8 * 16 + k // 8 * leading
    elif transposed:
        leading, stride = 16 * row_bytes, 8 * row_bytes
        at = row * size % row_bytes + row * size // row_bytes * leading + k % 8 * row_bytes + k // 8 * stride
    elif row_bytes == 16:
        leading, stride = 128, 384
        at = row % 8 * 16 + row // 8 * stride + k * size % 16 + k * size // 16 * leading
    else:
        leading, stride = 16, 8 * row_bytes
        at = row * row_bytes + k * size
    at = at + start
    at ^= at >> 3 & row_bytes - 1 & ~15
    memory = np.full(ROOM, 0x55, np.uint8)
    memory.view(matrix.dtype)[at // size] = matrix
    return memory, start >> 4 | leading << 12 | stride << 28 | MODES[row_bytes] << 62


def kernel(instruction, sums, a_is_held, immediates):
    d = "{" + ", ".join(f"d{i}" for i in range(sums)) + "}"
    return f"""
    .extern .shared .align 1024 .b8 room[];
    .entry k(.param .u64 image, .param .u64 held, .param .u64 sums, .param .u64 left, .param .u64 right,
             .param .u32 adds) {{
      .reg .b64 p, q, x, y; .reg .b32 t, i, s, w, a<4>, d<{sums}>; .reg .pred more;
      mov.u32 t, %tid.x; shl.b32 i, t, 4; ld.param.u64 p, [image];
    fill:
      mad.wide.u32 q, i, 1, p; ld.global.v4.b32 {{a0, a1, a2, a3}}, [q];
      mov.u32 s, room; add.u32 w, s, i; st.shared.v4.b32 [w], {{a0, a1, a2, a3}};
      add.u32 i, i, 2048; setp.lt.u32 more, i, {2 * ROOM}; @more bra fill;
      fence.proxy.async; bar.sync 0;
      ld.param.u64 p, [held]; mad.wide.u32 p, t, 16, p; ld.global.v4.b32 {{a0, a1, a2, a3}}, [p];
      ld.param.u64 p, [sums]; mad.wide.u32 p, t, {4 * sums}, p;
      {"".join(f"ld.global.b32 d{i}, [p+{4 * i}];" for i in range(sums))}
      shr.u32 s, s, 4; cvt.u64.u32 q, s;
      ld.param.u64 x, [left]; add.u64 x, x, q; ld.param.u64 y, [right]; add.u64 y, y, q; add.u64 y, y, {ROOM >> 4};
      ld.param.u32 w, [adds]; setp.ne.u32 more, w, 0;
      wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.{instruction} {d}, {"{a0, a1, a2, a3}" if a_is_held else "x"}, y, more{immediates};
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      {"".join(f"st.global.b32 [p+{4 * i}], d{i};" for i in range(sums))}
    }}"""


# The types of D, A and B; N; for A and for B, the bytes of a row, or 0 for registers, and whether it is transposed.
FORMS = [
    *(("f32.f16.f16", 64, row, flip, row, flip) for row in MODES for flip in (0, 1)),
    ("f32.bf16.bf16", 256, 0, 0, 128, 1),
    ("f32.bf16.bf16", 8, 32, 1, 16, 0),
    ("f32.bf16.bf16", 136, 128, 0, 64, 1),
    ("f16.f16.f16", 24, 0, 0, 64, 0),
    ("f32.tf32.tf32", 128, 128, 0, 128, 0),
    ("f32.tf32.tf32", 16, 0, 0, 16, 0),
    ("f32.e4m3.e5m2", 32, 64, 0, 32, 0),
    ("f16.e5m2.e4m3", 40, 0, 0, 128, 0),
    ("s32.s8.s8", 224, 0, 0, 64, 0),
    ("s32.u8.s8", 48, 128, 0, 16, 0),
]


@pytest.mark.parametrize(("types", "n", "a_row", "a_flip", "b_row", "b_flip"), FORMS)
def test_a_product(load_ptx, types, n, a_row, a_flip, b_row, b_flip):
    d_type, a_type, b_type = (np.dtype(DTYPES[name]) for name in types.split("."))
    k, random = 32 // a_type.itemsize, np.random.default_rng(n)
    a = random.integers(0 if a_type.kind == "u" else -4, 5, (64, k))
    b, c = random.integers(-4, 5, (n, k)), random.integers(-9, 10, (64, n))
    sign = 1 if d_type.kind == "i" or b_flip else -1
    immediates = "" if d_type.kind == "i" else f", 1, {sign}"
    if a_type.itemsize == 2:
        immediates += f", {a_flip}" * bool(a_row) + f", {b_flip}"
    sums = n * d_type.itemsize // 8
    module = load_ptx(kernel(f"m64n{n}k{k}.{types}", sums, not a_row, immediates), HEADER)

    # A later step along K starts within the rows.
    left, a_descriptor = place(a.astype(a_type), a_row or 16, a_flip, 32 * (a_row > 32 and not a_flip))
    right, b_descriptor = place(b.astype(b_type), b_row, b_flip, 96 * (b_row == 128 and not b_flip))
    held = spread(a.astype(a_type), 4 // a_type.itemsize)
    for adds in (0, 1):
        d = spread(c.astype(d_type), 2)
        words = np.uint64(a_descriptor), np.uint64(b_descriptor), np.uint32(adds)
        module.launch(1, 128, np.concatenate([left, right]), held, d, *words, shmem_size=2 * ROOM)
        np.testing.assert_array_equal(d, spread(sign * a @ b.T + adds * c, 2))


def test_the_low_bits_of_tf32_are_dropped(load_ptx):
    a, b, d = np.full((64, 8), 1 + 2**-10 - 2**-23, "f4"), np.eye(8, dtype="f4"), np.zeros((128, 4), "f4")
    right, descriptor = place(b, 32, False, 0)
    module = load_ptx(kernel("m64n8k8.f32.tf32.tf32", 4, True, ", 1, 1"), HEADER)
    words = np.uint64(0), np.uint64(descriptor), np.uint32(0)
    module.launch(1, 128, np.tile(right, 2), spread(a, 1), d, *words, shmem_size=2 * ROOM)
    assert (d == 1).all()


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("body", "threads", "message"),
    [
        ("wgmma.wait_group.sync.aligned 0;", 96, "deadlock: some of the 128 threads of a warpgroup"),
        ("mov.b64 x, 0x3f00; PRODUCT", 128, "out-of-bounds read of 16 bytes"),
        ("mov.u32 t, %tid.x; cvt.u64.u32 x, t; PRODUCT", 128, "different matrix descriptors"),
    ],
)
def test_misuse_is_reported(load_ptx, body, threads, message):
    product = "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {d0, d1, d2, d3}, x, x, 0;"
    text = f".entry k() {{ .reg .b64 x; .reg .b32 t, d<4>; {body.replace('PRODUCT', product)} }}"
    with pytest.raises(Exception, match=message):
        load_ptx(text, HEADER).launch(1, threads)
