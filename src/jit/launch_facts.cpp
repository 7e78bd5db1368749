#include "jit/launch_facts.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace cupola::jit {
namespace {

using compiler::ArrayParameter;
using compiler::BoundStep;
using compiler::Facts;
using compiler::KnownBits;
using compiler::large_bits;
using compiler::Lowered;
using compiler::Reach;
using compiler::small_limit;
using compiler::wide_access;

constexpr std::uint64_t all_bits = ~std::uint64_t{0};
constexpr std::uint64_t reach_limit = 2 * small_limit - compiler::reach_margin;
constexpr std::size_t most_arrays_compared = 63;

/// An extent up to this is taken for part of the algorithm, such as the 3 of a point or the width of a filter...
constexpr std::uint64_t largest_fixed_extent = 16;
/// ...provided that some extent of the launch is large enough to show that this is not just a trial on tiny data.
constexpr std::uint64_t least_real_extent = 256;

std::uint64_t read(const LaunchView& launch, unsigned parameter, unsigned size = 8) noexcept {
  const auto as = [&](auto value) -> std::uint64_t {
    std::memcpy(&value, launch.parameters[parameter], sizeof value);
    return value;
  };
  return size == 8 ? as(std::uint64_t{}) : size == 4 ? as(std::uint32_t{}) : as(std::uint8_t{});
}

std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) noexcept {
  constexpr std::uint64_t most = std::uint64_t{1} << 56;
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? most : std::min(product, most);
}

/// The addresses that an array covers. An extent of 0 counts as 1.
struct Span {
  std::uint64_t begin;
  std::uint64_t end;
};

[[gnu::always_inline]] inline Span span_of(const ArrayParameter& array, const LaunchView& launch) noexcept {
  const std::uint64_t data = read(launch, array.pointer);
  if (array.rank == 1 && !array.strided) {
    return {data,
            data + saturating_product(array.item_size, std::max<std::uint64_t>(read(launch, array.extent(0)), 1))};
  }
  std::uint64_t before = 0;
  std::uint64_t after = array.item_size;
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const std::uint64_t extent = std::max<std::uint64_t>(read(launch, array.extent(axis)), 1);
    if (!array.strided) {
      after = saturating_product(after, extent);
    } else if (const std::uint64_t stride = read(launch, array.stride(axis)); stride >> 63 != 0) {
      before += saturating_product(-stride, extent - 1);
    } else {
      after += saturating_product(stride, extent - 1);
    }
  }
  return {data - before, data + after};
}

/// An array has the reach if it spans fewer bytes than this.
std::uint64_t byte_limit(const ArrayParameter& array, Reach reach) {
  return reach == Reach::unbounded ? all_bits : reach_limit * (reach == Reach::items32 ? array.item_size : 1);
}

Reach reach_of(const ArrayParameter& array, const Span& span) {
  if (span.end - span.begin < byte_limit(array, Reach::bytes32)) return Reach::bytes32;
  return !array.strided && span.end - span.begin < byte_limit(array, Reach::items32) ? Reach::items32
                                                                                     : Reach::unbounded;
}

bool overlaps_another(std::span<const Span> spans, std::size_t index) noexcept {
  unsigned touched = 0;  // Itself included.
  for (const Span& other : spans) touched += spans[index].begin < other.end && other.begin < spans[index].end;
  return touched > 1;
}

bool has_small_grid(const LaunchView& launch) noexcept {
  const auto fits = [&](unsigned axis) {
    return std::uint64_t{launch.grid[axis]} * launch.block[axis] <= small_limit - compiler::largest_block;
  };
  return fits(0) && fits(1) && fits(2);
}

std::uint64_t combine(BoundStep::Kind kind, std::uint64_t a, std::uint64_t b) noexcept {
  if (kind == BoundStep::Kind::sum) return a + b;
  if (kind == BoundStep::Kind::product) return a * b;
  return kind == BoundStep::Kind::shift ? a << std::min<std::uint64_t>(b, 32) : std::max(a, b);
}

/// The value of a formula, or `small_limit` if it is no less.
std::uint64_t evaluate(std::span<const BoundStep> formula, const LaunchView& launch) noexcept {
  std::uint64_t stack[compiler::deepest_bound + 1] = {};
  unsigned size = 0;
  for (const auto& [kind, operand] : formula) {
    std::uint64_t value = operand;
    if (kind == BoundStep::Kind::parameter32 || kind == BoundStep::Kind::parameter64) {
      value = read(launch, operand, kind == BoundStep::Kind::parameter32 ? 4 : 8);
    } else if (kind == BoundStep::Kind::blocks || kind == BoundStep::Kind::block_size) {
      value = (kind == BoundStep::Kind::blocks ? launch.grid : launch.block)[operand];
    } else if (kind != BoundStep::Kind::constant) {
      size -= 2;
      value = combine(kind, stack[size], stack[size + 1]);
    }
    stack[size++] = std::clamp<std::uint64_t>(value, 1, small_limit);
  }
  return stack[0];
}

/// Notes whether a parameter is small, and whether it is a multiple of the power of two `unit`.
KnownBits coarsely(const LaunchView& launch, unsigned parameter, unsigned size, std::uint64_t unit) {
  const std::uint64_t value = read(launch, parameter, size);
  return {parameter, size, (value < small_limit ? large_bits : 0) | (value % unit == 0 ? unit - 1 : 0), 0};
}

KnownBits exactly(unsigned parameter, std::uint64_t value) { return {parameter, 8, all_bits, value}; }

bool is_real_work(const Lowered& kernel, const LaunchView& launch) {
  for (const ArrayParameter& array : kernel.arrays) {
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      if (read(launch, array.extent(axis)) >= least_real_extent) return true;
    }
  }
  return false;
}

bool is_empty(const ArrayParameter& array, const LaunchView& launch) noexcept {
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    if (read(launch, array.extent(axis)) == 0) return true;
  }
  return false;
}

std::uint64_t items_per_access(const ArrayParameter& array) {
  return wide_access >> std::countr_zero(array.item_size | wide_access);
}

void observe_array(const Lowered& kernel, const ArrayParameter& array, const LaunchView& launch, bool fix_extents,
                   Facts& facts) {
  // No tensor map can describe an empty array, and none is made for an array that may be misaligned.
  const bool is_aligned =
      read(launch, array.pointer) % wide_access == 0 && !(kernel.is_tiled && is_empty(array, launch));
  facts.parameters.push_back({array.pointer, 8, is_aligned ? wide_access - 1 : 0, 0});
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const unsigned extent = array.extent(axis);
    const std::uint64_t length = read(launch, extent);
    const bool fixed = fix_extents && length > 0 && length <= largest_fixed_extent;
    facts.parameters.push_back(fixed ? exactly(extent, length) : coarsely(launch, extent, 8, items_per_access(array)));
    if (!array.strided) continue;
    const unsigned stride = array.stride(axis);
    const std::uint64_t step = read(launch, stride);
    const bool dense = step == array.item_size || (fix_extents && step <= largest_fixed_extent * array.item_size);
    facts.parameters.push_back(dense ? exactly(stride, step) : coarsely(launch, stride, 8, wide_access));
  }
}

/// Keeps of a fact only smallness and those of the bits in `low` that are zero from the bottom up.
void coarsen(KnownBits& fact, std::uint64_t low) {
  const std::uint64_t zeros = fact.mask & ~fact.bits;
  const std::uint64_t trailing = (std::uint64_t{1} << std::countr_one(zeros & low)) - 1;
  fact.mask = (fact.small() ? large_bits : 0) | trailing;
  fact.bits = 0;
}

}  // namespace

Facts observe(const Lowered& kernel, const LaunchView& launch) {
  Facts facts = {.may_guess = !kernel.is_tiled};
  facts.small_grid = has_small_grid(launch);
  std::vector<Span> spans;
  for (const ArrayParameter& array : kernel.arrays) {
    facts.reach.push_back(reach_of(array, spans.emplace_back(span_of(array, launch))));
  }
  if (spans.size() <= most_arrays_compared) {
    facts.overlapping = 0;
    for (std::size_t i = 0; i < spans.size(); ++i)
      facts.overlapping |= overlaps_another(spans, i) ? compiler::array_bit(i) : 0;
  }
  const bool fix_extents = !kernel.is_tiled && is_real_work(kernel, launch);
  for (const ArrayParameter& array : kernel.arrays) observe_array(kernel, array, launch, fix_extents, facts);
  for (const auto& [index, size] : kernel.integers) facts.parameters.push_back(coarsely(launch, index, size, 4));
  return facts;
}

Facts observe_exactly(const Lowered& kernel, const LaunchView& launch) {
  Facts facts = observe(kernel, launch);
  facts.may_guess = false;
  facts.grid = launch.grid;
  facts.block = launch.block;
  for (KnownBits& fact : facts.parameters) {
    if (std::ranges::count(kernel.arrays, fact.parameter, &ArrayParameter::pointer) != 0) continue;
    fact = {fact.parameter, fact.size, all_bits, read(launch, fact.parameter, fact.size)};
  }
  for (const unsigned flag : kernel.flags) {
    facts.parameters.insert(facts.parameters.begin(), {flag, 1, all_bits, read(launch, flag, 1)});
  }
  return facts;
}

compiler::Sample sample_of(const Lowered& kernel, const LaunchView& launch) {
  compiler::Sample sample = {.grid = launch.grid};
  for (const KnownBits& fact : observe_exactly(kernel, launch).parameters) {
    sample.parameters.resize(std::max<std::size_t>(sample.parameters.size(), fact.parameter + 1));
    sample.parameters[fact.parameter] = static_cast<std::int64_t>(read(launch, fact.parameter, fact.size));
  }
  return sample;
}

std::uint64_t class_of(const Lowered& kernel, const LaunchView& launch, std::uint64_t seed) noexcept {
  std::uint64_t hash = seed;
  const auto mix = [&](std::uint64_t number) { hash = std::rotl(hash * 0x9e3779b97f4a7c15, 29) ^ number; };
  for (unsigned axis = 0; axis < 3; ++axis) mix(launch.block[axis] << 8 | std::bit_width(launch.grid[axis]));
  for (const ArrayParameter& array : kernel.arrays) {
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      const std::uint64_t extent = read(launch, array.extent(axis));
      mix(extent <= largest_fixed_extent ? extent : largest_fixed_extent + std::bit_width(extent));
      if (array.strided) mix(std::bit_width(read(launch, array.stride(axis))));
    }
  }
  for (const unsigned flag : kernel.flags) mix(read(launch, flag, 1));
  return hash;
}

std::uint64_t arrangement_of(const Lowered& kernel, const LaunchView& launch) noexcept {
  std::uint64_t hash = 0;
  for (const ArrayParameter& array : kernel.arrays) {
    std::uint64_t offsets = read(launch, array.pointer), sizes = 0, row_bytes = 0, unusual_axes = 0;
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      const std::uint64_t extent = read(launch, array.extent(axis));
      const std::uint64_t stride = array.strided ? read(launch, array.stride(axis)) : 0;
      const bool is_last = axis + 1 == array.rank, is_contiguous = array.strided ? stride == array.item_size : is_last;
      sizes |= extent | stride;
      row_bytes |= is_contiguous ? extent * array.item_size : 0;
      offsets |= is_contiguous ? 0 : stride;
      unusual_axes = unusual_axes << 1 | (is_contiguous != is_last);
    }
    std::uint64_t faults = unusual_axes;
    for (const bool fault :
         {offsets % wide_access != 0, row_bytes % wide_access != 0, sizes >= small_limit, is_empty(array, launch)}) {
      faults = faults << 1 | fault;
    }
    hash = hash * 0x9e3779b97f4a7c15 + faults;
  }
  return hash;
}

Facts typical_facts(const Lowered& kernel) {
  Facts facts = {.small_grid = true,
                 .overlapping = kernel.arrays.size() <= most_arrays_compared ? 0 : all_bits,
                 .may_guess = !kernel.is_tiled};
  for (const ArrayParameter& array : kernel.arrays) {
    facts.reach.push_back(Reach::bytes32);
    facts.parameters.push_back({array.pointer, 8, wide_access - 1, 0});
    for (unsigned axis = 0; axis < array.rank; ++axis) {
      const bool is_last = axis + 1 == array.rank;
      const std::uint64_t unit = kernel.is_tiled && is_last ? items_per_access(array) : 1;
      facts.parameters.push_back({array.extent(axis), 8, large_bits | (unit - 1), 0});
      if (kernel.is_tiled && array.strided && !is_last)
        facts.parameters.push_back({array.stride(axis), 8, large_bits | (wide_access - 1), 0});
    }
    if (array.strided && array.rank > 0) {
      facts.parameters.push_back(exactly(array.stride(array.rank - 1), array.item_size));
    }
  }
  for (const auto& [index, size] : kernel.integers) facts.parameters.push_back({index, size, large_bits, 0});
  return facts;
}

Facts common_facts(const Facts& earlier, const Facts& latest) {
  Facts common = latest;
  common.small_grid = earlier.small_grid && latest.small_grid;
  common.may_guess = earlier.may_guess && latest.may_guess;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (common.grid[axis] != earlier.grid[axis]) common.grid[axis] = 0;
    if (common.block[axis] != earlier.block[axis]) common.block[axis] = 0;
  }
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

void forget_integers(const Lowered& kernel, Facts& facts) {
  for (KnownBits& fact : std::span(facts.parameters).last(kernel.integers.size())) coarsen(fact, 0);
}

void forget_sizes(const Lowered& kernel, Facts& facts) {
  forget_integers(kernel, facts);
  for (KnownBits& fact : facts.parameters) {
    if (fact.exact() && fact.bits > largest_fixed_extent) coarsen(fact, wide_access - 1);
  }
  for (unsigned& blocks : facts.grid) blocks = blocks == 1 ? 1 : 0;
}

Overlap overlap_of(const Facts& given, std::uint64_t written) {
  if (given.overlapping == Facts().overlapping) return Overlap::irrelevant;
  return (written & given.overlapping) != 0 ? Overlap::present : Overlap::absent;
}

Guard::Guard(const Lowered& kernel, const Facts& assumed, std::uint64_t written, Overlap overlap)
    : parameters_(assumed.parameters),
      guessed_bound_(assumed.guessed_bound),
      grid_(assumed.grid),
      block_(assumed.block),
      small_grid_(assumed.small_grid),
      written_(written),
      overlap_(overlap) {
  for (std::size_t i = 0; i < assumed.reach.size(); ++i) {
    arrays_.push_back({kernel.arrays[i], byte_limit(kernel.arrays[i], assumed.reach[i])});
  }
}

bool Guard::guessed_wrong(const LaunchView& launch) const noexcept {
  return !guessed_bound_.empty() && evaluate(guessed_bound_, launch) == small_limit;
}

bool Guard::admits(const LaunchView& launch) const noexcept {
  std::uint64_t wrong = (small_grid_ && !has_small_grid(launch)) || guessed_wrong(launch);
  for (unsigned axis = 0; block_[0] != 0 && axis < 3; ++axis) {
    wrong |= block_[axis] != launch.block[axis] || (grid_[axis] != 0 && grid_[axis] != launch.grid[axis]);
  }
  for (const KnownBits& fact : parameters_) wrong |= (read(launch, fact.parameter, fact.size) & fact.mask) ^ fact.bits;

  Span spans[most_arrays_compared + 1];
  std::size_t count = 0;
  for (const Array& array : arrays_) {
    const Span& span = spans[std::min(count++, most_arrays_compared)] = span_of(array.parameter, launch);
    wrong |= span.end - span.begin >= array.byte_limit;
  }
  if (wrong != 0 || overlap_ == Overlap::irrelevant) return wrong == 0;

  for (std::uint64_t rest = written_; rest != 0; rest &= rest - 1) {
    if (overlaps_another({spans, count}, std::countr_zero(rest))) return overlap_ == Overlap::present;
  }
  return overlap_ == Overlap::absent;
}

}  // namespace cupola::jit
