"""Device-wide algorithms, with the names and arguments of NVIDIA's `cuda.compute`.

They are Cupola's own kernels. Each call queues them on its stream and returns, so it can be captured in a graph.
"""

from cupola.compute._elementwise import binary_transform, lower_bound, unary_transform, upper_bound
from cupola.compute._histogram import histogram_even
from cupola.compute._iterators import (
    CacheModifiedInputIterator,
    ConstantIterator,
    CountingIterator,
    DiscardIterator,
    PermutationIterator,
    ReverseIterator,
    TransformIterator,
    TransformOutputIterator,
    ZipIterator,
)
from cupola.compute._merge_sort import merge_sort, segmented_sort
from cupola.compute._operands import Determinism, DoubleBuffer, OpKind, SortOrder, gpu_struct
from cupola.compute._prepared import prepared as _prepared_form
from cupola.compute._radix_sort import radix_sort
from cupola.compute._reduce import reduce_into, segmented_reduce
from cupola.compute._scan import exclusive_scan, inclusive_scan, select, three_way_partition, unique_by_key

make_binary_transform = _prepared_form(binary_transform)
make_exclusive_scan = _prepared_form(exclusive_scan)
make_histogram_even = _prepared_form(histogram_even)
make_inclusive_scan = _prepared_form(inclusive_scan)
make_lower_bound = _prepared_form(lower_bound)
make_merge_sort = _prepared_form(merge_sort)
make_radix_sort = _prepared_form(radix_sort)
make_reduce_into = _prepared_form(reduce_into)
make_segmented_reduce = _prepared_form(segmented_reduce)
make_segmented_sort = _prepared_form(segmented_sort)
make_select = _prepared_form(select)
make_three_way_partition = _prepared_form(three_way_partition)
make_unary_transform = _prepared_form(unary_transform)
make_unique_by_key = _prepared_form(unique_by_key)
make_upper_bound = _prepared_form(upper_bound)

__all__ = sorted(name for name in dir() if not name.startswith("_"))
