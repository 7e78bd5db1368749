// Reads facts off a launch, and tests a launch against the facts that a version of its kernel relies on.
#pragma once

#include "compiler/backend/facts.hpp"
#include "compiler/lowered.hpp"
#include "jit/launch_view.hpp"

namespace cupola::jit {

/// All that is worth knowing about a launch. For one kernel, the result always lists the same parameters.
compiler::Facts observe(const compiler::Lowered& kernel, const LaunchView& launch);

/// What holds for most launches, for compiling ahead of the first.
compiler::Facts typical_facts(const compiler::Lowered& kernel);

/// The facts that two observations share. The overlap of arrays is that of `latest`.
compiler::Facts common_facts(const compiler::Facts& earlier, const compiler::Facts& latest);

/// Drops the facts about alignment and exact values, which are the likeliest to fail again.
void keep_only_sizes(compiler::Facts& facts);

/// Whether the facts hold, apart from those about overlap.
bool satisfies(const compiler::Lowered& kernel, const LaunchView& launch, const compiler::Facts& facts) noexcept;

/// Those of the arrays `among` that share memory with another argument, as in `Facts::overlapping`.
std::uint64_t overlapping_arrays(const compiler::Lowered& kernel, const LaunchView& launch,
                                 std::uint64_t among) noexcept;

}  // namespace cupola::jit
