// The two objects of `kernel[grid, block](...)`. They are plain CPython types, since this path is counted in
// nanoseconds: when warm, it runs no Python code and allocates nothing.
#pragma once

#include "python/cuda/binding.hpp"
#include "python/cuda/overload.hpp"
#include "python/cuda/repeat.hpp"

namespace cupola::python {

/// The base of `CUDADispatcher`, which is called for whatever is new or unusual: `_bind`, `_launch_staged`,
/// `_wait_for` and `_warn_of_small_grid`.
struct Dispatcher {
  PyObject head;
  PyObject* extensions;  ///< A list.
  bool warned_of_small_grid;
  bool is_tiled;  ///< Its launchers have the program's grid of tiles, and blocks of one thread.
  Repeat repeat;
  std::vector<std::unique_ptr<Binding>> bindings;  ///< The one last used comes first.
};

bool is_dispatcher(PyObject* object);

/// A kernel with its launch configuration.
struct Launcher {
  PyObject head;
  vectorcallfunc vectorcall;
  Dispatcher* dispatcher;
  PyObject* stream;     ///< Null if none was given.
  PyObject* callbacks;  ///< A list, or null until it is asked for.
  LaunchShape shape;
  std::optional<std::uint64_t> tasks;  ///< For `forall`, which settles the shape at each launch.

  /// Whether Python code must see each launch first.
  bool has_hooks() const {
    return PyList_GET_SIZE(dispatcher->extensions) > 0 || (callbacks && PyList_GET_SIZE(callbacks) > 0);
  }
};

enum class LaunchMode : std::uint8_t {
  user,      ///< The arguments may need Python code to prepare them.
  prepared,  ///< They have had it, and the result lists the addresses of arrays that need no copying back.
  node,      ///< They have had it, and the result is what a graph's node needs in place of a launch.
  load,      ///< They need none, and a tile kernel is only compiled and loaded for them.
};

/// `values` are the positional arguments, then those that `keywords` names.
nb::object launch(Launcher& launcher, std::span<PyObject* const> values, PyObject* keywords, LaunchMode mode);

}  // namespace cupola::python
