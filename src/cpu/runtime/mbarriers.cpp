#include "cpu/runtime/mbarriers.hpp"

#include "cpu/runtime/worker.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

struct Counts {
  Word pending : mbarrier_field_bits;
  Word expected : mbarrier_field_bits;
  std::int64_t transactions : mbarrier_field_bits + 3;  ///< Below zero if a copy ends before it is expected.
  Word phase : 1;
};
static_assert(sizeof(Counts) == sizeof(Word));

Counts& counts_at(Word address) { return *reinterpret_cast<Counts*>(address); }

}  // namespace

void Mbarriers::try_completion(Cluster& cluster, Word address, State& state) {
  Counts& counts = counts_at(address);
  if (counts.pending != 0 || counts.transactions != 0) return;
  counts.pending = counts.expected;
  counts.phase ^= 1;
  cluster.worker->progressed = true;
  if (cluster.clocks) state.completed = state.arrived;
  for (const Thread* thread : state.waiting) thread->block->wake(thread->warp(), thread->lane_bit());
  state.waiting.clear();
}

void Mbarriers::deliver(Cluster& cluster, Word address, State& state) {
  for (const Transfer& transfer : state.copies) {
    transfer.write();
    counts_at(address).transactions -= static_cast<std::int64_t>(transfer.bytes.size());
    try_completion(cluster, address, state);
  }
  state.copies.clear();
}

void Mbarriers::attach(const Thread& thread, Word address, Transfer transfer) {
  Cluster& cluster = thread.block->cluster();
  State& state = states_[address];
  if (cluster.clocks) cluster.clocks->publish(thread.block->number(thread), state.arrived);
  state.copies.push_back(std::move(transfer));
  if (!thread.block->checked() || !state.waiting.empty()) deliver(cluster, address, state);
}

bool Mbarriers::test(Thread& thread, Word address, Word parity, bool waits) {
  Cluster& cluster = thread.block->cluster();
  State& state = states_[address];
  const auto is_open = [&] { return counts_at(address).phase != (parity & 1); };
  if (!is_open()) deliver(cluster, address, state);
  // A block whose threads all sleep counts as deadlocked, so they stay awake if another block could release them.
  while (!is_open() && waits && cluster.blocks.size() == 1) {
    thread.value = address;
    state.waiting.push_back(&thread);
    thread.block->suspend(thread);
    if (!is_open()) deliver(cluster, address, state);
  }
  if (!is_open()) return thread.block->spin(thread), false;
  if (cluster.clocks) cluster.clocks->observe(thread.block->number(thread), state.completed);
  return true;
}

Word Mbarriers::apply(Thread& thread, MbarrierKind kind, Word address, Word value) {
  using enum MbarrierKind;
  if (kind >= test_state) {
    const bool has_state = kind == test_state || kind == await_state;
    return test(thread, address, has_state ? std::bit_cast<Counts>(value).phase : value, kind >= await_state);
  }
  Cluster& cluster = thread.block->cluster();
  State& state = states_[address];
  Counts& counts = counts_at(address);
  if (kind == init || counts.pending == 0) deliver(cluster, address, state);
  const Word before = std::bit_cast<Word>(counts);
  if (kind == init) return counts = {.pending = value, .expected = value}, 0;
  if (kind == arrive_drop) counts.expected -= value;
  if (kind == arrive || kind == arrive_drop) counts.pending -= value;
  if (kind == expect) counts.transactions += static_cast<std::int64_t>(value);
  if (kind == complete) counts.transactions -= static_cast<std::int64_t>(value);
  if (cluster.clocks) cluster.clocks->publish(thread.block->number(thread), state.arrived);
  // Copies that are not expected must end before the phase does, since nothing would wait for them afterwards.
  if (counts.pending == 0 && counts.transactions == 0 && !state.copies.empty()) {
    deliver(cluster, address, state);
  } else {
    try_completion(cluster, address, state);
  }
  return before;
}

std::string Mbarriers::describe_lack(Word address) {
  const Counts& counts = counts_at(address);
  return concat(Word{counts.pending}, counts.pending == 1 ? " arrival and " : " arrivals and ",
                std::int64_t{counts.transactions}, " bytes");
}

Word abi::mbarrier(ThreadState* state, Word site, Word kind, Word address, Word value) {
  Thread& thread = thread_of(state);
  thread.site = site;
  return thread.block->cluster().mbarriers->apply(thread, static_cast<MbarrierKind>(kind), address, value);
}

}  // namespace cupola::cpu
