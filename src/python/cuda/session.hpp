// What `cupola.cuda` takes for granted where the object model asks: a context, a stream and settings. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "cupola/device.hpp"
#include "python/cuda/heap.hpp"

namespace cupola::python {

namespace nb = nanobind;

/// What is kept for each context. It lasts as long as the process.
struct ContextState {
  CUcontext handle;
  int device;
  ComputeCapability capability;
  std::shared_ptr<Heap> heap;
};

/// Throws CudaSupportError if there is no device, or the settings forbid its use.
void start_driver();

/// Null if the calling thread has no context.
CUcontext current_handle();

ContextState& context_state(CUcontext handle);
std::unordered_map<CUcontext, ContextState>& context_states();

/// The state of the calling thread's context. A thread without one is given the primary context of device 0.
ContextState& current_state();

/// Frees the context's device memory, and starts a new heap.
void close_heap(ContextState& state);

/// Gives the dictionary of `cuda.config`, which the user can change at any time.
void set_settings(nb::dict settings);

/// One switch of `cuda.config`.
class Switch {
 public:
  constexpr explicit Switch(const char* name) : name_(name) {}
  explicit operator bool();

 private:
  const char* name_;
  PyObject* key_ = nullptr;
};

/// The base of `cudadrv.driver.Stream`.
struct HostStream {
  Stream stream;
  CUcontext context;  ///< Null where the stream is used in whichever context is current.
};

/// A stream argument, resolved. It is valid while the argument lives.
struct StreamRef {
  CUstream handle;
  CUcontext context;
  bool given;  ///< False for 0 and None, with which copies wait and launches are free to join a capture.
};

/// The stream for work that names none.
StreamRef implicit_stream();

/// Takes 0, None, our streams, and whatever `cupola.core` takes for a stream.
StreamRef resolve_stream(nb::handle stream);

/// The same stream as one of the object model's, which keeps it alive where that is possible.
Stream core_stream(nb::handle stream);

/// Makes a context current for work on a stream: the stream's, else `preferred`, else the thread's.
class StreamScope {
 public:
  explicit StreamScope(const StreamRef& stream, CUcontext preferred = nullptr)
      : state_(stream.context ? &enter(stream.context)
               : preferred    ? &enter(preferred)
                              : &current_state()) {}
  ContextState& state() const { return *state_; }

 private:
  ContextState& enter(CUcontext context);

  std::optional<ContextScope> entered_;
  ContextState* state_;
};

/// These wait without the GIL.
void synchronize(CUstream stream);
void synchronize(ContextState& state);

}  // namespace cupola::python
