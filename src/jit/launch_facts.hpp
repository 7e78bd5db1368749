// Reads facts off a launch, and tests a launch against the facts that a version of its kernel relies on.
#pragma once

#include "compiler/backend/facts.hpp"
#include "compiler/lowered.hpp"
#include "compiler/mapping.hpp"
#include "jit/launch_view.hpp"

namespace cupola::jit {

/// All that is worth knowing about a launch. For one kernel, the result always lists the same parameters.
compiler::Facts observe(const compiler::Lowered& kernel, const LaunchView& launch);

/// The same with the value of every size, integer and flag, for a tuned version.
compiler::Facts observe_exactly(const compiler::Lowered& kernel, const LaunchView& launch);

compiler::Sample sample_of(const compiler::Lowered& kernel, const LaunchView& launch);

/// A hash of the block and the flags, and of the other sizes to within a factor of two. It is the same in every
/// process.
std::uint64_t class_of(const compiler::Lowered& kernel, const LaunchView& launch, std::uint64_t seed) noexcept;

/// A hash of how the arrays lie: along which axis they are contiguous, and whether they are aligned, small and not
/// empty. A tile kernel's speed hangs on that. It is 0 for a typical launch.
std::uint64_t arrangement_of(const compiler::Lowered& kernel, const LaunchView& launch) noexcept;

/// What holds for most launches, for compiling ahead of the first.
compiler::Facts typical_facts(const compiler::Lowered& kernel);

/// The facts that two observations share. The overlap of arrays is that of `latest`.
compiler::Facts common_facts(const compiler::Facts& earlier, const compiler::Facts& latest);

/// Drops the facts about alignment and exact values, which are the likeliest to fail again.
void keep_only_sizes(compiler::Facts& facts);

/// Drops the values of the integer arguments.
void forget_integers(const compiler::Lowered& kernel, compiler::Facts& facts);
/// Drops those, and the values of the sizes that may vary within a class of launches.
void forget_sizes(const compiler::Lowered& kernel, compiler::Facts& facts);

/// What a version of a kernel asks about the overlap of the arrays that it writes with any others.
enum class Overlap : std::uint8_t { irrelevant, absent, present };

/// A version that was compiled for overlapping arrays is kept for those, so that separate ones get faster code.
Overlap overlap_of(const compiler::Facts& given, std::uint64_t written);

/// The test that a launch must pass to use a version, in the form that is quickest to run.
class Guard {
 public:
  Guard() = default;
  Guard(const compiler::Lowered& kernel, const compiler::Facts& assumed, std::uint64_t written, Overlap overlap);

  bool admits(const LaunchView& launch) const noexcept;
  /// Whether the launch has a product that is too large, which is one reason not to admit it.
  bool guessed_wrong(const LaunchView& launch) const noexcept;

 private:
  struct Array {
    compiler::ArrayParameter parameter;
    std::uint64_t byte_limit;
  };
  std::vector<compiler::KnownBits> parameters_;
  std::vector<compiler::BoundStep> guessed_bound_;
  std::vector<Array> arrays_;
  compiler::Dims grid_ = {}, block_ = {};
  bool small_grid_ = false;
  std::uint64_t written_ = 0;
  Overlap overlap_ = Overlap::irrelevant;
};

}  // namespace cupola::jit
