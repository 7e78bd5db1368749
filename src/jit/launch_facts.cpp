#include "jit/launch_facts.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cupola::jit {
namespace {

using compiler::ArrayParameter;
using compiler::Facts;
using compiler::KnownBits;
using compiler::Lowered;
using compiler::Reach;
using compiler::small_limit;
using compiler::wide_access;

constexpr std::uint64_t all_bits = ~std::uint64_t{0};
constexpr std::uint64_t high_bits = ~(small_limit - 1);
constexpr std::uint64_t reach_limit = 2 * small_limit;
constexpr std::size_t most_arrays_compared = 63;

/// An extent up to this is taken for part of the algorithm, such as the 3 of a point or the width of a filter...
constexpr std::uint64_t largest_fixed_extent = 16;
/// ...provided that some extent of the launch is large enough to show that this is not just a trial on tiny data.
constexpr std::uint64_t least_real_extent = 256;

std::uint64_t read(const LaunchView& launch, unsigned parameter, unsigned size = 8) noexcept {
  if (size == 4) {
    std::uint32_t value = 0;
    std::memcpy(&value, launch.parameters[parameter], sizeof value);
    return value;
  }
  std::uint64_t value = 0;
  std::memcpy(&value, launch.parameters[parameter], sizeof value);
  return value;
}

unsigned extent_parameter(const ArrayParameter& array, unsigned axis) { return array.pointer + 1 + axis; }
unsigned stride_parameter(const ArrayParameter& array, unsigned axis) { return array.pointer + 1 + array.rank + axis; }

std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) noexcept {
  constexpr std::uint64_t most = std::uint64_t{1} << 56;
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? most : std::min(product, most);
}

/// The bytes that an array covers on either side of its data pointer. An extent of 0 counts as 1.
struct Span {
  std::uint64_t before;
  std::uint64_t after;
};

Span span_of(const ArrayParameter& array, const LaunchView& launch) noexcept {
  Span span = {0, std::max(array.item_size, 1U)};
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const std::uint64_t extent = std::max<std::uint64_t>(read(launch, extent_parameter(array, axis)), 1);
    if (!array.strided) {
      span.after = saturating_product(span.after, extent);
    } else if (const std::uint64_t stride = read(launch, stride_parameter(array, axis)); stride >> 63 != 0) {
      span.before += saturating_product(-stride, extent - 1);
    } else {
      span.after += saturating_product(stride, extent - 1);
    }
  }
  return span;
}

Reach reach_of(const ArrayParameter& array, const LaunchView& launch) noexcept {
  const Span span = span_of(array, launch);
  if (span.before + span.after < reach_limit) return Reach::bytes32;
  return !array.strided && span.after < reach_limit * array.item_size ? Reach::items32 : Reach::unbounded;
}

bool has_small_grid(const LaunchView& launch) noexcept {
  const auto fits = [&](unsigned axis) { return std::uint64_t{launch.grid[axis]} * launch.block[axis] <= small_limit; };
  return fits(0) && fits(1) && fits(2);
}

/// Notes whether a parameter is small, and whether it is a multiple of the power of two `unit`.
KnownBits coarsely(const LaunchView& launch, unsigned parameter, unsigned size, std::uint64_t unit) {
  const std::uint64_t value = read(launch, parameter, size);
  return {parameter, size, (value < small_limit ? high_bits : 0) | (value % unit == 0 ? unit - 1 : 0), 0};
}

KnownBits exactly(unsigned parameter, std::uint64_t value) { return {parameter, 8, all_bits, value}; }

bool is_real_work(const Lowered& kernel, const LaunchView& launch) {
  for (const ArrayParameter& array : kernel.arrays) {
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      if (read(launch, extent_parameter(array, axis)) >= least_real_extent) return true;
    }
  }
  return false;
}

void observe_array(const ArrayParameter& array, const LaunchView& launch, bool fix_extents, Facts& facts) {
  facts.reach.push_back(reach_of(array, launch));
  facts.parameters.push_back(
      {array.pointer, 8, read(launch, array.pointer) % wide_access == 0 ? wide_access - 1 : 0, 0});
  const std::uint64_t items_per_access = wide_access >> std::countr_zero(array.item_size | wide_access);
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const unsigned extent = extent_parameter(array, axis);
    const std::uint64_t length = read(launch, extent);
    const bool fixed = fix_extents && length > 0 && length <= largest_fixed_extent;
    facts.parameters.push_back(fixed ? exactly(extent, length) : coarsely(launch, extent, 8, items_per_access));
    if (!array.strided) continue;
    const unsigned stride = stride_parameter(array, axis);
    const std::uint64_t step = read(launch, stride);
    const bool dense = step == array.item_size || (fix_extents && step <= largest_fixed_extent * array.item_size);
    facts.parameters.push_back(dense ? exactly(stride, step) : coarsely(launch, stride, 8, wide_access));
  }
}

/// Keeps of a fact only smallness and those of the bits in `low` that are zero from the bottom up.
void coarsen(KnownBits& fact, std::uint64_t low) {
  const std::uint64_t zeros = fact.mask & ~fact.bits;
  const std::uint64_t trailing = (std::uint64_t{1} << std::countr_one(zeros & low)) - 1;
  fact.mask = ((zeros & high_bits) == high_bits ? high_bits : 0) | trailing;
  fact.bits = 0;
}

}  // namespace

Facts observe(const Lowered& kernel, const LaunchView& launch) {
  Facts facts;
  facts.small_grid = has_small_grid(launch);
  facts.overlapping = overlapping_arrays(kernel, launch, all_bits);
  const bool fix_extents = is_real_work(kernel, launch);
  for (const ArrayParameter& array : kernel.arrays) observe_array(array, launch, fix_extents, facts);
  for (const auto& [index, size] : kernel.integers) facts.parameters.push_back(coarsely(launch, index, size, 4));
  return facts;
}

Facts typical_facts(const Lowered& kernel) {
  Facts facts = {.small_grid = true, .overlapping = 0};
  for (const ArrayParameter& array : kernel.arrays) {
    facts.reach.push_back(Reach::bytes32);
    facts.parameters.push_back({array.pointer, 8, wide_access - 1, 0});
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      facts.parameters.push_back({extent_parameter(array, axis), 8, high_bits, 0});
    }
    if (array.strided && array.rank > 0) {
      facts.parameters.push_back(exactly(stride_parameter(array, array.rank - 1), array.item_size));
    }
  }
  for (const auto& [index, size] : kernel.integers) facts.parameters.push_back({index, size, high_bits, 0});
  return facts;
}

Facts common_facts(const Facts& earlier, const Facts& latest) {
  Facts common = latest;
  common.small_grid = earlier.small_grid && latest.small_grid;
  for (std::size_t i = 0; i < common.reach.size(); ++i) common.reach[i] = std::min(common.reach[i], earlier.reach[i]);
  for (std::size_t i = 0; i < common.parameters.size(); ++i) {
    KnownBits& fact = common.parameters[i];
    fact.mask &= earlier.parameters[i].mask & ~(fact.bits ^ earlier.parameters[i].bits);
    if (!fact.exact()) coarsen(fact, wide_access - 1);
  }
  return common;
}

void keep_only_sizes(Facts& facts) {
  for (KnownBits& fact : facts.parameters) coarsen(fact, 0);
}

bool satisfies(const Lowered& kernel, const LaunchView& launch, const Facts& facts) noexcept {
  if (facts.small_grid && !has_small_grid(launch)) return false;
  for (const KnownBits& fact : facts.parameters) {
    if ((read(launch, fact.parameter, fact.size) & fact.mask) != fact.bits) return false;
  }
  for (std::size_t i = 0; i < facts.reach.size(); ++i) {
    if (facts.reach[i] != Reach::unbounded && reach_of(kernel.arrays[i], launch) < facts.reach[i]) return false;
  }
  return true;
}

std::uint64_t overlapping_arrays(const Lowered& kernel, const LaunchView& launch, std::uint64_t among) noexcept {
  const std::size_t count = kernel.arrays.size();
  if (count > most_arrays_compared) return among;
  among &= (std::uint64_t{1} << count) - 1;
  if (count < 2 || among == 0) return 0;

  std::uint64_t begin[most_arrays_compared];
  std::uint64_t end[most_arrays_compared];
  for (std::size_t i = 0; i < count; ++i) {
    const Span span = span_of(kernel.arrays[i], launch);
    const std::uint64_t data = read(launch, kernel.arrays[i].pointer);
    begin[i] = data - span.before;
    end[i] = data + span.after;
  }
  std::uint64_t overlapping = 0;
  for (; among != 0; among &= among - 1) {
    const auto i = static_cast<std::size_t>(std::countr_zero(among));
    unsigned touched = 0;  // Itself included.
    for (std::size_t j = 0; j < count; ++j) touched += begin[i] < end[j] && begin[j] < end[i];
    if (touched > 1) overlapping |= compiler::array_bit(i);
  }
  return overlapping;
}

}  // namespace cupola::jit
