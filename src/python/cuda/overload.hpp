// The versions of one kernel, as Python sees them. Needs the GIL.
#pragma once

#include "python/cuda/session.hpp"
#include "runtime/versions.hpp"

namespace cupola::python {

using runtime::LaunchShape;
using runtime::Loaded;

/// The base of `_overload.Overload`, which keeps the build alive and has the methods `_set_up` and `_raise`.
class Overload final : public runtime::Versions {
 public:
  using Versions::Versions;

  /// An error record for one launch or one node of a graph. It keeps this object alive.
  std::shared_ptr<Outcome> new_outcome(const ContextState& state);

  /// Raises unless the kernel can be a node that is made or changed by hand.
  void require_fit_for_node() const;

 private:
  void set_up(runtime::ContextId context, CUfunction function) override;
};

}  // namespace cupola::python
