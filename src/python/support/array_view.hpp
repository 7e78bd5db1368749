// Reading the arrays of other libraries without a copy, and ordering our work with theirs.
#pragma once

#include <cuda.h>

#include <optional>

#include "cupola/buffer.hpp"
#include "python/support/array_layout.hpp"

namespace cupola::python {

enum class ArrayProtocol : std::uint8_t { any, dlpack, cuda_array_interface };

struct ViewRequest {
  /// The stream on which the caller will use the array, for producers that order the work themselves (`__dlpack__`).
  /// Without one they are told not to.
  std::optional<CUstream> consumer;
  ArrayProtocol protocol = ArrayProtocol::any;
  /// Whether the view is used after the calling function returns, while the exporter may be resized.
  bool lasting = false;
};

/// Asks a library for the stream on which it currently works.
struct StreamSource {
  virtual CUstream current(DLDevice device) const = 0;

 protected:
  ~StreamSource() = default;
};

/// What the views of one of Cupola's arrays share: whose its memory is, and where work on it may be pending.
struct ArrayBacking {
  /// For a view of a foreign array, the stream on which its library works now.
  std::optional<CUstream> producer_stream(DLDevice device) const {
    return library ? library->current(device) : stated_stream;
  }

  /// Whether work on `stream` need only be ordered with the library's present stream.
  bool follows_library_alone(CUstream stream) const { return is_of_default_stream && stream == CU_STREAM_LEGACY; }

  CUstream latest_stream = nullptr;  ///< Of our latest work on it. It may be gone, and is null if nothing is pending.
  Buffer buffer;
  unsigned long long heap_context = 0;  ///< The id of the context for whose work the buffer's free waits, if it does.

  // Of a view of a foreign array.
  const StreamSource* library = nullptr;
  std::optional<CUstream> stated_stream;
  Event ready;                        ///< After the work that its library had queued when the view was made,
  bool awaits_default = false;        ///< which is not recorded until it is needed if that was on the legacy stream.
  bool is_of_default_stream = false;  ///< The library worked there, so following it keeps the memory from reuse.
};

struct ArrayView : ArrayLayout {
  ArrayView() {}  // NOLINT: user-provided, so that even `ArrayView{}` leaves the axes alone.

  /// The CUDA array interface does not name the device, so it gives {kDLCUDA, -1}.
  DLDevice device;
  /// The memory stays valid while both this and the exporter live. Null when the exporter is enough.
  nb::object owner;
  /// At most one of these two is set, and neither when no ordering is left for the consumer to do.
  const StreamSource* stream_source = nullptr;
  std::optional<CUstream> stated_stream;
  std::shared_ptr<ArrayBacking> backing;  ///< Of Cupola's own arrays.

  /// Whether all that its use needs is to be ordered with its library's stream on `here`.
  bool is_plain_on(int here) const { return stream_source && !owner && !backing && device.device_id == here; }

  /// The stream whose work the consumer must wait for, if any.
  std::optional<CUstream> producer_stream() const {
    return stream_source ? stream_source->current(device) : stated_stream;
  }
};

/// Fills `view` by the fastest way that `object` offers, or returns false if it is no array. Host arrays count.
/// The ways, chosen once per Python type: Cupola's own arrays, DLPack's C exchange table, CuPy's fields, `__dlpack__`,
/// `__cuda_array_interface__`. It makes no driver call.
bool view_array(nb::handle object, ArrayView& view, const ViewRequest& request = {});

/// The same for the arrays that are read without running Python code: by the exchange table, or from CuPy's fields.
bool view_in_place(nb::handle object, ArrayView& view);

/// Fills `view` from the dictionary of `__cuda_array_interface__`. Raises NotImplementedError for a masked array.
void view_array_interface(nb::handle description, ArrayView& view);

/// Cupola's array types hold one of these in a capsule, as their attribute `own_reader_name`.
using OwnReader = void (*)(PyObject* object, ArrayView& view);
inline constexpr char own_reader_name[] = "_cupola_array_reader";

}  // namespace cupola::python
