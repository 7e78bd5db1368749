// Operations among the lanes of a warp. The last lane to arrive works out the results of all.
#include "cpu/runtime/block.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

constexpr Word with_predicate(Word value, bool predicate) { return value | Word{predicate} << 32; }

Word shuffle(const Thread* lanes, Lanes present, int lane) {
  const Thread& thread = lanes[lane];
  const int b = static_cast<int>(thread.selector & 31);
  const int clamp = static_cast<int>(thread.selector >> 32 & 31);
  const int segment = static_cast<int>(thread.selector >> 40 & 31);
  const int limit = (lane & segment) | (clamp & ~segment);
  int source = (lane & segment) | (b & ~segment);
  if (thread.kind == WarpKind::shuffle_up) source = lane - b;
  if (thread.kind == WarpKind::shuffle_down) source = lane + b;
  if (thread.kind == WarpKind::shuffle_xor) source = lane ^ b;
  if (thread.kind == WarpKind::shuffle_up ? source < limit : source > limit) return thread.value;
  return with_predicate((present >> source & 1) != 0 ? lanes[source].value : 0, true);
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

void compute_results(WarpKind kind, Thread* lanes, Lanes present) {
  const unsigned leader = std::countr_zero(present);
  const auto holding = [&](Word value) {
    Lanes found = 0;
    for_each_bit(present, [&](unsigned lane) { found |= Lanes{lanes[lane].value == value} << lane; });
    return found;
  };
  const auto each = [&](auto result) {
    for_each_bit(present, [&](unsigned lane) { lanes[lane].result = result(lane); });
  };
  const auto all = [&](Word result) { each([&](unsigned) { return result; }); };
  switch (kind) {
    case WarpKind::sync:
      return;
    case WarpKind::shuffle_up:
    case WarpKind::shuffle_down:
    case WarpKind::shuffle_xor:
    case WarpKind::shuffle_index:
      return each([&](unsigned lane) { return shuffle(lanes, present, static_cast<int>(lane)); });
    case WarpKind::ballot:
      return all(with_predicate(holding(1), holding(1) == present));
    case WarpKind::match_any:
      return each([&](unsigned lane) { return holding(lanes[lane].value); });
    case WarpKind::match_all:
      return all(holding(lanes[leader].value) == present ? with_predicate(present, true) : 0);
    case WarpKind::elect:
      return each([&](unsigned lane) { return with_predicate(leader, lane == leader); });
    default:
      auto total = static_cast<std::uint32_t>(lanes[leader].value);
      for_each_bit(present & (present - 1), [&](unsigned lane) { total = combine(kind, total, lanes[lane].value); });
      return all(total);
  }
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
  if (cluster_->races && thread.kind == WarpKind::sync) {
    RaceDetector::Clock clock;
    for_each_bit(thread.members, [&](unsigned lane) {
      if (thread.warp() * warp_size + lane < threads_.size()) cluster_->races->publish(number(lanes[lane]), clock);
    });
    for_each_bit(present, [&](unsigned lane) { cluster_->races->observe(number(lanes[lane]), clock); });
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
