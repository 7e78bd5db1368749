// Releasing, from a destructor, what takes more than one driver call.
#pragma once

#include <cstdio>
#include <mutex>

#include "cupola/error.hpp"
#include "cupola/handle.hpp"
#include "driver/cpu_device.hpp"

namespace cupola {

/// While one exists, this thread may free memory without spoiling a capture in global or thread-local mode. The moment
/// of a release is not the program's choice. Unless `always`, it acts only while `any_capture_active`.
class CaptureRelaxed {
 public:
  explicit CaptureRelaxed(bool always = false) noexcept;
  CaptureRelaxed(const CaptureRelaxed&) = delete;
  ~CaptureRelaxed();

 private:
  CUstreamCaptureMode former_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// What graphs kept alive is released on a thread of its own, which the program does not order with its captures.

bool is_on_release_thread() noexcept;
void release_later(Owner owner);

/// No graph builder begins or ends a capture while this is held. It gives up after a second, because the holder
/// may be stuck in a resource of the program's.
std::unique_lock<std::recursive_timed_mutex> hold_captures_steady();

/// Runs `action` and reports its failure on stderr, unless the resource is gone anyway.
template <class Action>
void release(const char* what, Action action) noexcept {
  const FaultsDeferred deferred;
  const CaptureRelaxed relaxed;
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
