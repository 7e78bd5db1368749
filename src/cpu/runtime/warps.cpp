// Operations among the lanes of a warp. The last lane to arrive works out the results of all.
#include "cpu/runtime/block.hpp"
#include "cpu/runtime/matrices.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

constexpr Word with_predicate(Word value, bool predicate) { return value | Word{predicate} << 32; }

/// Each has an item for every lane.
struct Exchange {
  const Word* values;
  const Word* selectors;
  Word* results;
};

template <WarpKind kind>
void shuffle(Exchange exchange, Lanes present) {
  for_each_bit(present, [&](unsigned index) {
    const auto lane = static_cast<int>(index);
    const Word selector = exchange.selectors[lane];
    const int b = static_cast<int>(selector & 31);
    const int clamp = static_cast<int>(selector >> 32 & 31);
    const int segment = static_cast<int>(selector >> 40 & 31);
    const int limit = (lane & segment) | (clamp & ~segment);
    const int source = kind == WarpKind::shuffle_up     ? lane - b
                       : kind == WarpKind::shuffle_down ? lane + b
                       : kind == WarpKind::shuffle_xor  ? lane ^ b
                                                        : (lane & segment) | (b & ~segment);
    const bool in_range = kind == WarpKind::shuffle_up ? source >= limit : source <= limit;
    const int taken = in_range ? source : lane;
    exchange.results[lane] = with_predicate((present >> taken & 1) != 0 ? exchange.values[taken] : 0, in_range);
  });
}

std::uint32_t combine(WarpKind kind, std::uint32_t a, std::uint32_t b) {
  const bool below = static_cast<std::int32_t>(a) < static_cast<std::int32_t>(b);
  switch (kind) {
    case WarpKind::min_signed:
      return below ? a : b;
    case WarpKind::max_signed:
      return below ? b : a;
    case WarpKind::min_unsigned:
      return std::min(a, b);
    case WarpKind::max_unsigned:
      return std::max(a, b);
    case WarpKind::bit_and:
      return a & b;
    case WarpKind::bit_or:
      return a | b;
    case WarpKind::bit_xor:
      return a ^ b;
    default:
      return a + b;
  }
}

void compute_results(WarpKind kind, Exchange exchange, Lanes present) {
  const Word* const values = exchange.values;
  const unsigned leader = std::countr_zero(present);
  const auto holding = [&](Word value) {
    Lanes found = 0;
    for_each_bit(present, [&](unsigned lane) { found |= Lanes{values[lane] == value} << lane; });
    return found;
  };
  const auto each = [&](auto result) {
    for_each_bit(present, [&](unsigned lane) { exchange.results[lane] = result(lane); });
  };
  const auto all = [&](Word result) { each([&](unsigned) { return result; }); };
  switch (kind) {
    case WarpKind::sync:
      return;
    case WarpKind::shuffle_up:
      return shuffle<WarpKind::shuffle_up>(exchange, present);
    case WarpKind::shuffle_down:
      return shuffle<WarpKind::shuffle_down>(exchange, present);
    case WarpKind::shuffle_xor:
      return shuffle<WarpKind::shuffle_xor>(exchange, present);
    case WarpKind::shuffle_index:
      return shuffle<WarpKind::shuffle_index>(exchange, present);
    case WarpKind::ballot:
      return all(with_predicate(holding(1), holding(1) == present));
    case WarpKind::match_any:
      return each([&](unsigned lane) { return holding(values[lane]); });
    case WarpKind::match_all:
      return all(holding(values[leader]) == present ? with_predicate(present, true) : 0);
    case WarpKind::elect:
      return each([&](unsigned lane) { return with_predicate(leader, lane == leader); });
    default:
      auto total = static_cast<std::uint32_t>(values[leader]);
      for_each_bit(present & (present - 1), [&](unsigned lane) { total = combine(kind, total, values[lane]); });
      return all(total);
  }
}

void operate_on_matrices(Thread* lanes, Lanes present) {
  const Thread& leader = lanes[std::countr_zero(present)];
  WarpOperands operands;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    if ((present >> lane & 1) == 0 || lanes[lane].site != leader.site) {
      throw fault_at(leader, leader.site, Fault::Kind::barrier,
                     concat("a matrix instruction needs all 32 lanes of the warp, but lane ", lane, " is missing"));
    }
    operands[lane] = reinterpret_cast<MatrixOperands*>(lanes[lane].value);
  }
  leader.kind == WarpKind::multiply ? multiply(std::bit_cast<Product>(leader.selector), operands)
                                    : rearrange(std::bit_cast<Rearrangement>(leader.selector), operands);
}

void compute_results(WarpKind kind, Thread* lanes, Lanes present) {
  if (kind == WarpKind::sync) return;
  if (kind >= WarpKind::multiply) return operate_on_matrices(lanes, present);
  std::array<Word, warp_size> values;
  std::array<Word, warp_size> selectors;
  std::array<Word, warp_size> results;
  for_each_bit(present,
               [&](unsigned lane) { values[lane] = lanes[lane].value, selectors[lane] = lanes[lane].selector; });
  compute_results(kind, {values.data(), selectors.data(), results.data()}, present);
  for_each_bit(present, [&](unsigned lane) { lanes[lane].result = results[lane]; });
}

}  // namespace

Word Block::warp_operation(Thread& thread) {
  if ((thread.members & thread.lane_bit()) == 0) [[unlikely]] {
    if (checked()) {
      throw fault_at(thread, thread.site, Fault::Kind::barrier,
                     concat("lane ", thread.index % warp_size, " is missing from the mask ", hex(thread.members),
                            " of its own warp operation"));
    }
    thread.members = thread.lane_bit();
  }
  warps_[thread.warp()].operating |= thread.lane_bit();
  try_warp_operation(thread);
  suspend(thread);
  return thread.result;
}

bool Block::operate_at_once(WarpKind kind, unsigned warp, Lanes arrived) {
  const unsigned first = warp * warp_size;
  const Lanes* const masks = column<Lanes>(mask_column) + first;
  const Exchange exchange{column<Word>(value_column) + first, column<Word>(selector_column) + first,
                          column<Word>(result_column) + first};
  const Lanes existing = first_lanes(threads_.size() - first);
  for (Lanes left = arrived; left != 0;) {
    const Lanes members = masks[std::countr_zero(left)];
    const Lanes group = members & existing;
    if ((group & ~left) != 0 || (group & left & -left) == 0) return false;
    Lanes differences = 0;
    for_each_bit(group, [&](unsigned lane) { differences |= masks[lane] ^ members; });
    if (differences != 0) return false;
    compute_results(kind, exchange, group);
    left &= ~group;
  }
  return true;
}

void Block::try_warp_operation(const Thread& thread) {
  Warp& warp = warps_[thread.warp()];
  const Lanes present = thread.members & warp.live;
  if ((present & ~warp.operating) != 0) return;
  Thread* const lanes = lanes_of(thread.warp());
  bool same = true;
  for_each_bit(present, [&](unsigned lane) {
    same &= (lanes[lane].members & warp.live) == present && lanes[lane].kind == thread.kind;
  });
  if (!same) return;

  compute_results(thread.kind, lanes, present);
  if (cluster_->clocks) {  // Only `syncwarp` promises an order, but cooperative groups rely on that of a shuffle too.
    std::array<unsigned, warp_size> numbers{};
    std::size_t count = 0;
    const Lanes existing = first_lanes(threads_.size() - thread.warp() * warp_size);
    for_each_bit(thread.members & existing, [&](unsigned lane) { numbers[count++] = number(lanes[lane]); });
    cluster_->clocks->meet(std::span(numbers).first(count));
  }
  warp.operating &= ~present;
  wake(thread.warp(), present);
}

Word abi::warp(ThreadState* state, Word site, Word kind, Word mask, Word value, Word selector) {
  Thread& thread = thread_of(state);
  thread.site = site;
  thread.kind = static_cast<WarpKind>(kind);
  thread.members = mask;
  thread.value = value;
  thread.selector = selector;
  return thread.block->warp_operation(thread);
}

}  // namespace cupola::cpu
