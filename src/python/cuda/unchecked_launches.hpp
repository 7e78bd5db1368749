// Launches that could have failed and were not waited for. The next wait on their stream or context looks.
// Needs the GIL.
#pragma once

#include <functional>

#include "python/cuda/session.hpp"

namespace cupola::python {

struct UncheckedLaunch {
  const void* kernel;  ///< Identifies the launch, with the context and the stream.
  CUcontext context;
  CUstream stream;
  std::function<void(CUstream)> check;  ///< Raises the launch's exception, if any, working on the given stream.
};

void note_unchecked(UncheckedLaunch launch);

/// Drops the launches that `matches` accepts, unseen.
void forget_unchecked(const std::function<bool(const UncheckedLaunch&)>& matches);

/// These raise the first exception of the work that has just been waited for.
void check_launches(CUstream stream);
void check_launches(CUcontext context);

}  // namespace cupola::python
