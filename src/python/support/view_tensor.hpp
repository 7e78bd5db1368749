// What a producer of DLPack's C exchange table needs of the reader of arrays.
#pragma once

#include "python/support/array_view.hpp"

namespace cupola::python {

/// Fills `view`, which takes the tensor over even if that fails.
void view_tensor(DLManagedTensorVersioned* tensor, ArrayView& view);

/// A type with this attribute is read by `__dlpack__`, which orders the consumer's stream, although it has the table.
inline constexpr char orders_by_dlpack_name[] = "_cupola_orders_by_dlpack";

}  // namespace cupola::python
