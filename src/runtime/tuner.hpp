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
  std::list<Tuning> tunings_, retired_;
  const Tuning* latest_ = nullptr;
  bool is_busy_ = false;  ///< A thread is changing a tuning, and may have dropped the lock.
  std::optional<compiler::Mapping> imposed_;
  bool is_exact_ = true;
};

}  // namespace cupola::runtime
