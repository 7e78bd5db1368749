// The arrays of one piece of work: what it must follow, what must follow it, and what must last until it has run.
#pragma once

#include <span>

#include "cupola/work.hpp"
#include "python/support/array_view.hpp"
#include "python/support/small_vector.hpp"

namespace cupola::python {

class ArrayUses {
 public:
  /// Makes the host wait for a stream.
  using HostWait = std::function<void(CUstream)>;

  /// For work on a stream of the current context, which is on `device`; negative if that has to be asked.
  explicit ArrayUses(CUstream stream, int device = -1) : stream_(stream ? stream : CU_STREAM_LEGACY), device_(device) {}

  /// Without `exporter`, the caller waits for the work, and so nothing need be kept.
  void add(const ArrayView& view, nb::handle exporter) {
    view.is_plain_on(device_) ? add_library(*view.stream_source) : add_other(view, exporter);
  }
  /// The short way for one of our own arrays, on `device`. False if it has to be added.
  bool add_quickly(ArrayBacking& backing, int device) {
    if (!backing.follows_library_alone(stream_) || device != device_) return false;
    backing.latest_stream = stream_;
    add_library(*backing.library);
    return true;
  }
  /// Keeps something else that the work needs.
  void add_owner(Owner owner) { others().owners.push_back(std::move(owner)); }

  bool empty() const { return producers_.empty() && !others_; }
  /// The stream itself; or in place of a default one, that on which the arrays' library is recording a graph.
  CUstream stream_to_use() const;
  /// What `add` has found must be kept, beyond the arrays themselves, by a graph's node.
  std::vector<Owner> owners() const;

  /// To be called before and after the work is queued. `values` hold all the arrays, and a graph keeps them.
  /// With `wait`, it is the host that waits for a stream that the CUDA array interface has named.
  void begin(Work& work, std::span<PyObject* const> values, const HostWait& wait = {}) const;
  void hand_back(const Work& work) const;
  /// Leaves it to the program to order the libraries' streams.
  void forgo_order() { is_ordered_ = false; }

 private:
  /// Another stream on which an array is being worked on.
  struct Producer {
    CUstream stream;
    int device;
    bool is_stated;
  };
  struct Others {
    std::vector<Owner> owners;
    std::vector<std::shared_ptr<ArrayBacking>> backings;
  };

  /// The library is made to follow the work, and so cannot reuse the memory early.
  void add_library(const StreamSource& library) {
    if (std::exchange(asked_source_, &library) != &library)
      add_producer({library.current({kDLCUDA, device_}), device_, false});
  }
  void add_other(const ArrayView& view, nb::handle exporter);
  void add_producer(Producer producer);
  Others& others();

  CUstream stream_;
  int device_;
  bool is_ordered_ = true;
  const StreamSource* asked_source_ = nullptr;
  SmallVector<Producer, 4> producers_;
  std::unique_ptr<Others> others_;
};

/// For an array that is handed to another library: makes `consumer` follow all the work on it that is known here.
/// Returns whether work of ours was pending. The array's context must be current.
bool lead_consumer(const ArrayView& view, CUstream consumer);

/// Whether the device can reach a host array's first item, so that copies of it are truly asynchronous.
bool is_page_locked(const ArrayLayout& host);

}  // namespace cupola::python
