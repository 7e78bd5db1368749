// Releasing, from a destructor, what takes more than one driver call.
#pragma once

#include <cstdio>

#include "cupola/error.hpp"
#include "driver/cpu_device.hpp"

namespace cupola {

/// Runs `action` and reports its failure on stderr, unless the resource is gone anyway.
template <class Action>
void release(const char* what, Action action) noexcept {
  const FaultsDeferred deferred;
  try {
    action();
  } catch (const DriverError& error) {
    warn_on_failure(error.code, error.call);
  } catch (const CudaSupportError&) {
    // In a forked child, the resource is the parent's.
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cupola: could not release %s: %s\n", what, error.what());
  }
}

}  // namespace cupola
