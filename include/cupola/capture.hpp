// Keeping alive what captured work uses.
#pragma once

#include <cuda.h>

#include "cupola/handle.hpp"

namespace cupola {

/// Whether any graph builder is capturing. It costs one load, and guards the call below on fast paths.
bool any_capture_active() noexcept;

/// If `stream` is being captured, `owner` lives as long as the graph and all that is made from it. Returns whether so.
bool keep_alive_if_capturing(CUstream stream, Owner owner);

/// `owner` lives as long as the graph, its clones, its executables and their launches. It is then released on a
/// thread that may call the driver. The result, null for an empty owner, is for cuGraphReleaseUserObject.
CUuserObject keep_alive(CUgraph graph, Owner owner);

/// Makes `any_capture_active` true while it exists. Hold one around a capture that you begin with the driver's API.
class CaptureMark {
 public:
  CaptureMark() noexcept;
  ~CaptureMark();
  CaptureMark(const CaptureMark&) = delete;
  CaptureMark& operator=(const CaptureMark&) = delete;
};

}  // namespace cupola
