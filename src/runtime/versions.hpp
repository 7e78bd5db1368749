// A kernel compiled for one tuple of argument types: loading its versions into contexts, and launching them.
#pragma once

#include <forward_list>
#include <unordered_set>

#include "jit/build.hpp"
#include "runtime/tuner.hpp"

namespace cupola::runtime {

/// Callers hold the lock that a `BlockingScope` drops. The context that is named must be current.
class Versions {
 public:
  /// `carveout` is the share of the L1 cache to use as shared memory, in percent, or -1.
  /// `only_implied_checks` says that the user asked for none of the ways in which the kernel can fail: they are the
  /// compiler's own checks, such as that of shapes in a slice assignment.
  Versions(jit::Build& build, std::string name, int carveout, bool only_implied_checks);
  Versions(const Versions&) = delete;
  virtual ~Versions();

  /// The kernel of which `function` is a loaded version, or null.
  static Versions* owning(CUfunction function);

  /// The version for this launch, compiled and loaded if it is new, and ready for the shape's shared memory.
  Loaded& select(ContextId context, const LaunchShape& shape, void** parameters);

  /// As `select`, having first filled in a shape with one thread for each task. A block size of 0 is chosen here.
  Loaded& select_for_tasks(ContextId context, std::uint64_t tasks, LaunchShape& shape, void** parameters);

  Tuner& tuner() { return tuner_; }

  /// The shape that the program gave, if `function` is a version that is launched in another.
  std::optional<LaunchShape> written_shape(CUfunction function) const;

  /// The version that was last compiled, or else a typical one.
  Loaded& latest(ContextId context);

  /// A launch to explain the kernel by: the last that was tuned or was the first of its version, or else a typical one.
  jit::Purpose known_launch();

  /// Queues a launch, and so waits when the queue is full. It is no `BlockingScope`, and needs no lock.
  void start(const Loaded& loaded, const LaunchShape& shape, CUstream stream, void** parameters,
             bool is_captured) const;

  /// Whether a launch may leave its exception to a later wait: the kernel has only implied checks, and has passed them
  /// with these extents before, so that it will seldom fail.
  bool is_trusted_with(void* const* parameters) const;
  void trust_with(void* const* parameters);

  /// The addresses of the arrays that a launch is sure to leave as they are.
  std::vector<CUdeviceptr> unchanged_arrays(const Loaded& loaded, void* const* parameters) const;

  jit::Build& build() const { return build_; }
  const compiler::Lowered& lowered() const { return build_.lowered(); }
  bool is_cooperative() const { return cooperative_; }
  unsigned moved_shared_bytes() const { return moved_shared_bytes_; }
  bool can_fail() const { return can_fail_; }

 private:
  /// Called for each version in each context, before its first launch.
  virtual void set_up(ContextId context, CUfunction function) = 0;

  Loaded& in_context(unsigned index, ContextId context, const jit::LaunchView* launch = nullptr);
  Loaded load(std::shared_ptr<const jit::Version> version, ContextId context) const;
  Loaded& add(unsigned index, ContextId context, const jit::LaunchView* launch);
  Loaded& add_tuned(std::shared_ptr<const jit::Version> version, const LaunchShape& shape);
  void widen_limits(Loaded& loaded, const LaunchShape& shape);
  CUresult start_in_full(const Loaded& loaded, const LaunchShape& shape, CUstream stream, void** parameters,
                         bool is_early) const;
  [[noreturn]] void refuse(CUresult result, const Loaded& loaded, const LaunchShape& shape, CUstream stream) const;
  LaunchConfig to_config(const LaunchShape& shape) const;
  std::uint64_t hash_extents(void* const* parameters) const;

  jit::Build& build_;
  bool cooperative_;
  bool can_fail_;
  bool only_implied_checks_;
  std::unordered_set<std::uint64_t> fitting_extents_;  ///< Hashes. A collision only delays an exception.
  unsigned moved_shared_bytes_;
  int carveout_;
  std::string name_;  ///< The Python function's, for messages.
  /// For each version of the build, and last for all that are tuned.
  std::forward_list<Loaded> loaded_[jit::Build::max_versions + 1];
  Tuner tuner_;
  std::optional<jit::Purpose> first_launch_;  ///< Of the version that was loaded last.
};

}  // namespace cupola::runtime
