// Copies between arrays of one shape and item size, whatever their strides.
#pragma once

#include <functional>

#include "cupola/buffer.hpp"
#include "python/support/copy_plan.hpp"

namespace cupola::python {

/// Queues copies on a stream of the current context. Only a download into a scattered target waits for the stream.
class Copier {
 public:
  /// Gives device memory that outlasts the work queued on the stream while it is held. Called without the GIL.
  using Allocate = std::function<Buffer(std::size_t)>;

  Copier(CUstream stream, Allocate scratch) : stream_(stream), scratch_(std::move(scratch)) {}

  void upload(const ArrayLayout& device, const ArrayLayout& host) const;
  void download(const ArrayLayout& host, const ArrayLayout& device) const;
  /// The two may overlap.
  void copy(const ArrayLayout& target, const ArrayLayout& source) const;

 private:
  /// False if the driver has no call that makes this copy well.
  bool copy_by_driver(const CopyPlan& plan, CUmemorytype target, CUmemorytype source) const;
  /// Moves `layout` into new memory, which lasts as long as the result and the work queued meanwhile.
  Owner place_on_device(ArrayLayout& layout) const;
  Owner place_on_host(ArrayLayout& layout) const;

  CUstream stream_;
  Allocate scratch_;
};

}  // namespace cupola::python
