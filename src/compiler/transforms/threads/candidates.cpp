// The cost model. It only has to name a few good mappings, since launches then time them.
#include <cmath>
#include <numeric>

#include "compiler/analysis/traffic.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using Effect = Access::Effect;

constexpr std::size_t most_candidates = 8;
constexpr unsigned warp_size = 32;
constexpr std::int64_t widest = wide_access, sector = 32, line = 128;
constexpr double long_loop = 8;                 ///< In rounds.
constexpr std::int64_t narrow_axis = 4;         ///< One thread takes all of such an axis.
constexpr double lines_per_second = 1.5e9;      ///< That the first cache of a multiprocessor gives.
constexpr double contended_per_second = 6e8;    ///< Atomic updates of one item.
constexpr unsigned threads_to_keep_busy = 256;  ///< For each multiprocessor.
constexpr std::int64_t most_own_bytes = 128;    ///< For a logical thread that is jammed with others.
constexpr unsigned resident_threads = 2048;

unsigned power_above(std::int64_t number) {
  return std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(number, 1 << 20)));
}

std::int64_t own_bytes(kernel::ThreadsOp threads) {
  std::int64_t bytes = 0;
  threads.walk([&](kernel::AllocateOp memory) { bytes += constant_of(memory.getSize()).value_or(0); });
  return bytes;
}

/// What one thread takes along an axis.
struct Share {
  unsigned adjacent = 1, groups = 1;
};

struct Wish {
  Share fast, slow;
  unsigned lanes = 256;  ///< Of the block along its first axis, if the others have threads for the rest.
  unsigned threads = 256;
  unsigned unroll = 0, stage = 0;
  Share slowest;
  bool persists = false;  ///< The blocks are as few as fill the device, so that each has many updates to gather.
};

class Planner {
 public:
  Planner(const Remapping& remapping, kernel::ThreadsOp threads)
      : sample_(remapping.sample),
        block_(remapping.facts.block),
        traffic_(measure_traffic(threads, remapping.accesses(), sample_)),
        can_jam_(can_be_jammed(threads) && own_bytes(threads) <= most_own_bytes) {
    absorbed_ = threads.getAbsorbed();
    const auto rank = [&](unsigned axis) {
      return std::tuple(extent(axis) == 1, extent(axis) <= narrow_axis, cost_of_lanes_along(axis), axis);
    };
    llvm::sort(order_, [&](unsigned a, unsigned b) { return rank(a) < rank(b); });
  }

  std::vector<Mapping> candidates() {
    if (has_updates_) add_for_updates();
    if (can_jam_ && traffic_.most_rounds >= long_loop) {
      is_shared_along(0) && is_shared_along(1) ? add_for_products() : add_for_loops();
    } else if (can_jam_) {
      add_for_streams();
    }
    add({});
    if (has_axis(1)) add({.lanes = warp_size});
    std::vector<Mapping> best;
    for (const bool is_busy : {true, false}) {
      for (const Mapping& mapping : found_) {
        if (best.size() < most_candidates && keeps_device_busy(mapping) == is_busy) best.push_back(mapping);
      }
    }
    return best;
  }

  double seconds_to_gain() const {
    double lines = 0, contended = 0;
    for (const Stream& stream : traffic_.streams) {
      llvm::SmallDenseSet<std::int64_t, warp_size> touched;
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::int64_t ids[] = {lane % block_[0], lane / block_[0] % block_[1],
                                    lane / block_[0] / block_[1] % block_[2]};
        touched.insert(std::inner_product(ids, ids + 3, stream.by_thread.begin(), std::int64_t{0}) / line);
      }
      const double best = is_shared_along(0) && is_shared_along(1) ? 0.25 : 1;
      lines += stream.count * std::max(touched.size() - best, 0.0) / warp_size;
      if (stream.is_combinable && stream.by_thread == decltype(stream.by_thread)()) contended += stream.count;
    }
    const double threads =
        1.0 * static_cast<double>(extent(0)) * static_cast<double>(extent(1)) * static_cast<double>(extent(2));
    return threads * (lines / lines_per_second / sample_.multiprocessors + contended / contended_per_second);
  }

 private:
  std::int64_t extent(unsigned axis) const { return traffic_.extents[axis]; }
  bool any(llvm::function_ref<bool(const Stream&)> test) const { return llvm::any_of(traffic_.streams, test); }
  bool has_axis(unsigned place) const { return extent(order_[place]) > narrow_axis; }
  std::int64_t step(const Stream& stream, unsigned place) const { return stream.by_thread[order_[place]]; }
  bool is_dense(const Stream& stream, unsigned place) const {
    return step(stream, place) != 0 && step(stream, place) <= std::max(widest, stream.size);
  }

  /// In sectors for each thread. A part of a sector costs more to write than to read.
  double cost_of_lanes_along(unsigned axis) const {
    double cost = 0;
    for (const Stream& stream : traffic_.streams) {
      const double share = std::clamp(static_cast<double>(stream.by_thread[axis]) / sector, 1.0 / warp_size, 1.0);
      const double remoteness = std::log2(static_cast<double>(stream.by_thread[axis]) + 1) / 1000;
      cost += stream.count * (share + remoteness) * (stream.effect == Effect::write ? 1.5 : 1);
    }
    return cost;
  }

  /// Whether the threads along this axis read the same items in a long loop.
  bool is_shared_along(unsigned place) const {
    return has_axis(place) && any([&](const Stream& stream) {
             return stream.effect == Effect::read && stream.rounds >= long_loop && stream.by_round != 0 &&
                    step(stream, place) == 0 && step(stream, 1 - place) != 0;
           });
  }

  /// So many adjacent threads make the narrowest dense access a wide one.
  unsigned vector_along(unsigned place) const {
    std::int64_t least = widest, greatest = 1;
    for (const Stream& stream : traffic_.streams) {
      if (!is_dense(stream, place)) continue;
      least = std::min(least, step(stream, place));
      greatest = std::max(greatest, step(stream, place));
    }
    return std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(4 * widest / greatest, 1, widest / least)));
  }

  /// Whether some dense access has every row aligned for that.
  bool is_aligned(unsigned place) const {
    return any([&](const Stream& stream) {
      std::int64_t bits = stream.address;
      for (unsigned other = 0; other < 3; ++other) bits |= other != place && has_axis(other) ? step(stream, other) : 0;
      return is_dense(stream, place) && bits % widest == 0;
    });
  }

  Share wide(unsigned place, unsigned copies) const {
    const unsigned adjacent = is_aligned(place) ? std::min(copies, vector_along(place)) : 1;
    return {adjacent, copies / adjacent};
  }

  void add_for_updates() {
    const unsigned vector = can_jam_ ? std::max(vector_along(0), 2U) : 1;
    add({.fast = wide(0, can_jam_ ? std::min(4 * vector, 16U) : 1), .lanes = 512, .threads = 512, .persists = true});
    add({.persists = true});
    if (can_jam_ && has_axis(1)) add({wide(0, vector), {1, 8}, warp_size});
    if (can_jam_) add({.fast = wide(0, 16), .lanes = 64});
  }

  void add_for_products() {
    const bool is_double = any([](const Stream& stream) { return stream.size >= 8; });
    const auto tile = [&](unsigned place, unsigned copies) {
      const unsigned adjacent = std::min(copies, is_double ? 2U : 4U);
      return extent(order_[place]) % adjacent == 0 ? Share{adjacent, copies / adjacent} : Share{1, copies};
    };
    if (!is_double) add({tile(0, 8), tile(1, 8), 16, 256, 0, 8});
    add({tile(0, 8), tile(1, 8), 8, 128, 0, 8});
    add({tile(0, 4), tile(1, 8), 16, 128, 0, 8});
    add({tile(0, 4), tile(1, 4), 16, 256, 0, 16});
    add({wide(0, 4), {1, 8}, 16, 256, 4});
    add({tile(0, 2), tile(1, 2), 16, 256, 0, 16});
    add({wide(0, 2), {1, 2}, 16, 256, 4});
  }

  void add_for_loops() {
    const bool reads_rows = any([&](const Stream& stream) {
      return stream.effect == Effect::read && stream.rounds >= 2 * long_loop && stream.by_round != 0 &&
             stream.by_round <= widest && step(stream, 0) > sector;
    });
    if (reads_rows) {
      const unsigned stage = traffic_.most_rounds >= 32 ? 32 : 16;
      add({.lanes = 128, .threads = 128, .stage = stage});
      add({.lanes = warp_size, .threads = warp_size, .stage = stage});
    }
    const bool slides =
        any([&](const Stream& stream) { return is_dense(stream, 0) && stream.by_round == step(stream, 0); });
    if (slides) add({.fast = {8, 1}, .lanes = 128, .threads = 128, .unroll = 8});
    if (has_axis(1)) {
      add({wide(0, 4), {4, 1}, warp_size, 128});
      add({wide(0, 2), {2, 1}, warp_size});
    }
    add({.fast = wide(0, 4), .lanes = 128, .threads = 128});
    add({.fast = wide(0, 2), .lanes = 128, .threads = 128});
    add({.lanes = 64, .threads = 64, .unroll = 32});
  }

  void add_for_streams() {
    const unsigned vector = vector_along(0);
    const bool crosses =
        has_axis(1) && any([&](const Stream& stream) { return is_dense(stream, 1) && step(stream, 0) > sector; });
    const bool has_neighbours =
        has_axis(1) &&
        llvm::count_if(traffic_.streams, [&](const Stream& stream) { return stream.effect == Effect::read; }) +
                traffic_.most_rounds >
            4;
    if (crosses) {
      add({wide(0, vector), {std::max(vector_along(1), 2U), 1}, 8});
      add({{}, {std::min(2 * vector_along(1), 16U), 1}, warp_size});
    }
    if (has_neighbours) {
      add({{std::min(vector, 8U), 1}, {4, 1}, warp_size, 128});
      add({{vector, 1}, {2, 1}, 64});
      add({{}, {8, 1}, 128, 128});
      if (has_axis(2)) add({.fast = wide(0, 2), .lanes = warp_size, .slowest = {4, 1}});
    }
    add({.fast = wide(0, std::max(vector, 2U))});
    if (vector > 2) add({.fast = wide(0, vector / 2)});
    add({.fast = {1, 4}});
  }

  void add(const Wish& wish) {
    Mapping mapping = {.remaps = true, .unroll = wish.unroll, .stage = wish.stage, .combines = has_updates_};
    unsigned needed[3];
    for (const auto [place, axis] : llvm::enumerate(mapping.axes)) {
      axis.logical = order_[place];
      const auto length = static_cast<unsigned>(extent(axis.logical));
      const Share share = place == 0 ? wish.fast : place == 1 ? wish.slow : wish.slowest;
      axis.adjacent = std::min(share.adjacent, std::bit_floor(length));
      axis.groups = std::min(share.groups, std::bit_floor(length / axis.adjacent));
      if (place > 0 && !has_axis(place) && can_jam_ && mapping.copies() * length <= 32)
        axis = {axis.logical, 1, length};
      needed[place] = power_above(llvm::divideCeil(length, axis.copies()));
    }
    auto& [x, y, z] = mapping.axes;
    x.threads = std::min(wish.lanes, needed[0]);
    while (x.threads > warp_size && has_axis(1) &&
           (x.span() - extent(x.logical) % x.span()) % x.span() > extent(x.logical) / 8) {
      x.threads /= 2;
    }
    y.threads = std::min(wish.threads / x.threads, needed[1]);
    z.threads = std::min({wish.threads / x.threads / y.threads, needed[2], 64U});
    x.threads = std::min(wish.threads / y.threads / z.threads, needed[0]);
    x.threads *= std::max(warp_size / mapping.threads(), 1U);
    choose_blocks(mapping, wish.persists);
    if (!llvm::is_contained(found_, mapping)) found_.push_back(mapping);
  }

  void choose_blocks(Mapping& mapping, bool persists) const {
    std::uint64_t left = std::max(sample_.multiprocessors * resident_threads / mapping.threads(), 1U);
    const Dims whole = mapping.grid_for(sample_.grid, block_);
    for (const auto [place, axis] : llvm::enumerate(mapping.axes)) {
      std::uint64_t blocks = llvm::divideCeil(extent(axis.logical), axis.span());
      if (persists) left /= blocks = std::min(blocks, left);
      const bool is_too_long = place > 0 && whole[place] > most_slow_blocks / 2;
      if ((persists && axis.span() * whole[place] > 1) || is_too_long || (absorbed_ >> axis.logical & 1) != 0) {
        axis.blocks =
            static_cast<unsigned>(std::min<std::uint64_t>(blocks, place == 0 ? small_limit : most_slow_blocks));
      }
    }
  }

  bool keeps_device_busy(const Mapping& mapping) const {
    double threads = 1;
    for (const Mapping::Axis& axis : mapping.axes) threads *= static_cast<double>(extent(axis.logical)) / axis.copies();
    return mapping.copies() == 1 || threads >= 1.0 * sample_.multiprocessors * threads_to_keep_busy;
  }

  const Sample& sample_;
  Dims block_;
  Traffic traffic_;
  bool can_jam_;
  unsigned absorbed_;
  bool has_updates_ = any([](const Stream& stream) { return stream.is_combinable; });
  Dims order_ = {0, 1, 2};  ///< The launch's axes, the best for the lanes of a warp first.
  std::vector<Mapping> found_;
};

}  // namespace

void propose_mappings(const Remapping& remapping) {
  Survey& survey = remapping.result.survey;
  const kernel::ThreadsOp threads = remapping.threads();
  if (threads && survey.obstacle.reason.empty()) {
    Planner planner(remapping, threads);
    survey.candidates = planner.candidates();
    survey.seconds_to_gain = planner.seconds_to_gain();
  }
  // As it is written, the kernel still gains from knowing its sizes.
  const bool is_alone = survey.candidates.empty();
  survey.candidates.emplace_back();
  if (!is_alone || !remapping.result.may_run_long) return;
  for (const unsigned rounds : {32, 16, 2}) survey.candidates.push_back({.unroll = rounds});
}

}  // namespace cupola::compiler
