// Sorts the launches of one kernel into classes, and has a tuning for each.
#pragma once

#include <list>

#include "runtime/tuning.hpp"

namespace cupola::runtime {

/// Callers hold the lock that a `BlockingScope` drops.
class Tuner {
 public:
  Tuner(std::shared_ptr<const jit::Recipe> recipe, Load load);

  /// Most launches that fail this are too short to matter.
  bool may_tune(const LaunchShape& shape) const { return volume(shape.grid) * volume(shape.block) >= least_threads_; }
  /// Why no launch of the kernel is tuned, or else empty.
  std::string_view refusal() const;

  Choice choose(const Occasion& occasion);
  /// Those of a launch that is not tuned.
  Grounds no_tuning() const { return {nullptr, changes_}; }
  /// Whether an equal launch, which is not being captured, gets the same choice. If so, that launch is counted.
  bool repeats(const Grounds& grounds) noexcept {
    if (grounds.changes != changes_ || (grounds.tuning && !grounds.tuning->pass())) return false;
    if (grounds.tuning) latest_ = grounds.tuning;
    return true;
  }

  /// That of the last launch which had one, or null.
  const Tuning* latest() const { return latest_; }

  /// Makes all later launches take this mapping. Without `is_exact`, their code does not know their sizes.
  void impose(compiler::Mapping mapping, bool is_exact);

 private:
  Choice choose_slowly(Tuning* tuning, std::uint64_t launches, const Occasion& occasion);
  Tuning* add_tuning(std::uint64_t launches, const Occasion& occasion);

  std::shared_ptr<const jit::Recipe> recipe_;
  Load load_;
  std::uint64_t least_threads_ = UINT64_MAX;
  std::uint64_t changes_ = 0;  ///< Of any tuning.
  std::list<Tuning> tunings_, retired_;
  const Tuning* latest_ = nullptr;
  bool is_busy_ = false;  ///< A thread is changing a tuning, and may have dropped the lock.
  std::optional<compiler::Mapping> imposed_;
  bool is_exact_ = true;
};

}  // namespace cupola::runtime
