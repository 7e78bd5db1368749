// A kernel compiled for one tuple of argument types: loading its versions, and launching them. Needs the GIL.
#pragma once

#include <forward_list>
#include <unordered_set>

#include "jit/build.hpp"
#include "python/cuda/session.hpp"

namespace cupola::python {

/// What stands between the brackets of `kernel[...]`, apart from the stream.
struct LaunchShape {
  Dim3 grid;  ///< In blocks, with or without clusters.
  Dim3 block;
  unsigned shared_memory = 0;
  std::optional<Dim3> cluster;
};

/// The base of `dispatcher.Overload`, which keeps the build alive and has the methods `_set_up` and `_raise`.
class Overload {
 public:
  /// One version of the kernel in one context.
  struct Loaded {
    CUcontext context;
    CUfunction function;
    Kernel kernel;
    Buffer error_record;
    std::uint64_t may_write = 0;  ///< As in `jit::Version`.
    unsigned reserved_shared_memory = 0;
    bool allows_large_clusters = false;
    unsigned best_block = 0;  ///< For `best_block_shared_memory`, once it has been asked for.
    unsigned best_block_shared_memory = 0;
  };

  /// `carveout` is the share of the L1 cache to use as shared memory, in percent, or -1.
  /// `only_implied_checks` says that the user asked for none of the ways in which the kernel can fail: they are the
  /// compiler's own checks, such as that of shapes in a slice assignment.
  Overload(jit::Build& build, std::string name, int carveout, bool only_implied_checks);
  Overload(const Overload&) = delete;
  ~Overload();

  /// The version for this launch, compiled and loaded if it is new, and ready for the shape's shared memory.
  Loaded& select(CUcontext context, const LaunchShape& shape, void** parameters);

  /// As `select`, having first filled in a shape with one thread for each task. A block size of 0 is chosen here.
  Loaded& select_for_tasks(CUcontext context, std::uint64_t tasks, LaunchShape& shape, void** parameters);

  /// The version that was last compiled, or else a typical one.
  Loaded& latest(CUcontext context);

  void launch(const Loaded& loaded, const LaunchShape& shape, CUstream stream, void** parameters) const;

  /// Waits for a kernel that can fail, and raises its exception. One with only implied checks is waited for once
  /// with each set of extents, unless `wait` is given. After that it seldom fails, and a later wait will look.
  void watch_errors(const Loaded& loaded, CUstream stream, void* const* parameters, bool wait);

  /// The addresses of the arrays that a launch is sure to leave as they are.
  nb::list unchanged_arrays(const Loaded& loaded, void* const* parameters) const;

  bool is_cooperative() const { return cooperative_; }
  unsigned moved_shared_bytes() const { return moved_shared_bytes_; }
  bool can_fail() const { return can_fail_; }

 private:
  Loaded& in_context(const jit::Version& version, CUcontext context);
  Loaded& load(const jit::Version& version, CUcontext context);
  void widen_limits(Loaded& loaded, const LaunchShape& shape);
  CUresult launch_with_attributes(const Loaded& loaded, const LaunchShape& shape, CUstream stream,
                                  void** parameters) const;
  LaunchConfig to_config(const LaunchShape& shape) const;
  std::uint64_t hash_extents(void* const* parameters) const;
  void check_errors(const Loaded& loaded, CUstream stream) const;
  [[noreturn]] void refuse(CUresult result, const Loaded& loaded, const LaunchShape& shape, CUstream stream) const;

  jit::Build& build_;
  bool cooperative_;
  bool can_fail_;
  bool only_implied_checks_;
  std::unordered_set<std::uint64_t> fitting_extents_;  ///< Hashes. A collision only delays an exception.
  unsigned moved_shared_bytes_;
  int carveout_;
  std::string name_;  ///< The Python function's, for messages.
  std::forward_list<Loaded> loaded_[jit::Build::max_versions];
};

}  // namespace cupola::python
