"""Layouts, held against what NumPy does to an array of the same strides."""

import numpy as np
import pytest
from cupola.core._layout import _StridedLayout
from cupola.core.utils import StridedMemoryView

BASE = np.arange(4 * 6 * 8, dtype=np.float32).reshape(4, 6, 8)
WHOLE = StridedMemoryView.from_dlpack(BASE, -1)

CASES = [
    (lambda a: a[1:, ::-2, 3], lambda a: a[1:, ::-2, 3]),
    (lambda a: a[-1].permuted((1, 0)), lambda a: a[-1].T),
    (lambda a: a[:, :, ::2].reshaped((-1, 3, 4)), lambda a: a[:, :, ::2].reshape(-1, 3, 4)),
    (lambda a: a[:, :3].flattened(), lambda a: a[:, :3].reshape(4, 24)),
    (lambda a: a[:1, :, 2:3].squeezed().unsqueezed((0, -1)), lambda a: a[0, None, :, 2:3]),
    (lambda a: a[0, :, :1].broadcast_to((2, 6, 5)), lambda a: np.broadcast_to(a[0, :, :1], (2, 6, 5))),
    (lambda a: a[2:, 1::2].repacked(8), lambda a: a[2:, 1::2].view(np.complex64)),
    (lambda a: a[1].repacked(2), lambda a: a[1].view(np.uint16)),
]


@pytest.mark.parametrize(("ours", "numpys"), CASES)
def test_a_view_follows_its_layout(ours, numpys):
    layout, expected = ours(WHOLE._layout), numpys(BASE)
    view = WHOLE.view(layout, expected.dtype)
    assert view.ptr == expected.ctypes.data and view._layout == layout
    assert np.array_equal(np.from_dlpack(view), expected)
    assert (layout.is_contiguous_c, layout.is_contiguous_f) == (
        expected.flags.c_contiguous,
        expected.flags.f_contiguous,
    )
    assert layout.is_unique == (np.unique(expected).size == expected.size or expected.dtype == np.uint16)
    assert layout.to_dense().required_size_in_bytes() == expected.nbytes
    assert np.array_equal(np.from_dlpack(view.view(WHOLE._layout, np.float32)), BASE)


def test_what_no_layout_can_express():
    layout = _StridedLayout.dense((4, 6, 8), 4)
    for wrong in (
        lambda: layout.permuted((2, 0, 1)).reshaped((32, 6)),
        lambda: layout[:, :, 1:7].repacked(8),
        lambda: layout.broadcast_to((6, 8)),
        lambda: layout[4],
        lambda: WHOLE.view(layout.repacked(8)),
        lambda: WHOLE.view(_StridedLayout.dense((5, 6, 8), 4)[1:]),
    ):
        with pytest.raises(ValueError):
            wrong()


@pytest.mark.parametrize("axes", [(0,), (1,), (3,), (0, 2, 5), (3, 4)])
def test_new_axes_get_the_strides_that_numpy_gives(axes):
    cut = (slice(None), slice(None, None, -1), slice(None, None, 3))
    array, layout = np.zeros((4, 5, 9), np.int32)[cut], _StridedLayout.dense((4, 5, 9), 4)[cut]
    assert layout.unsqueezed(axes).strides_in_bytes == np.expand_dims(array, axes).strides
    assert layout[2:2].strides == (0, 0, 0)
