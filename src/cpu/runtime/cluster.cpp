// Clusters, their barrier, and the barriers that live in shared memory.
#include <cstring>

#include "cpu/runtime/races.hpp"
#include "cpu/runtime/unset.hpp"
#include "cpu/runtime/worker.hpp"

namespace cupola::cpu {
namespace {

struct Mbarrier {
  Word pending : mbarrier_field_bits;
  Word expected : mbarrier_field_bits;
  Word transactions : mbarrier_field_bits + 3;  ///< It may wrap below zero for a while.
  Word phase : 1;
};
static_assert(sizeof(Mbarrier) == sizeof(Word));

}  // namespace

Cluster::Cluster() = default;
Cluster::~Cluster() = default;

void Cluster::configure(Grid& new_grid, Worker& new_worker, unsigned seat) {
  grid = &new_grid;
  worker = &new_worker;
  const std::size_t size = grid->prototype.shared_size;
  if (shared && shared.get_deleter().size >= size) {
    std::memset(shared.get(), 0, size);
  } else {
    shared = map_pages(size);
  }
  blocks.resize(volume(grid->launch.cluster));
  for (unsigned rank = 0; rank < blocks.size(); ++rank) blocks[rank].configure(*this, rank, seat);
  clocks = grid->watch ? std::make_unique<Clocks>(thread_count()) : nullptr;
  races = grid->watch ? std::make_unique<RaceDetector>(*this) : nullptr;
  unset = grid->launch.checks == Checks::strict ? std::make_unique<UnsetTracker>(*this) : nullptr;
}

void Cluster::start(Word rank) {
  live = arrived_ = phase_ = 0;
  const Dim3 position = unflatten(rank, grid->clusters);
  for (Block& block : blocks) block.start(position);
  clock_.clear();
  if (races) races->start(rank);
  if (unset) unset->start();
}

void Cluster::arrive(Thread& thread) {
  if (clocks) clocks->publish(thread.block->number(thread), clock_);
  thread.cluster_phase = phase_ + 1;
  ++arrived_;
  try_barrier();
}

void Cluster::wait(Thread& thread) {
  while (thread.cluster_phase > phase_) thread.block->spin(thread);
  if (clocks) clocks->observe(thread.block->number(thread), opened_clock_);
}

void Cluster::leave(const Thread& thread) {
  --live;
  if (arrived_ == 0) return;
  arrived_ -= thread.cluster_phase > phase_;
  try_barrier();
}

void Cluster::try_barrier() {
  if (arrived_ < live) return;
  arrived_ = 0;
  ++phase_;
  opened_clock_ = clock_;
  worker->progressed = true;
}

void abi::cluster_arrive(ThreadState* state, Word) { thread_of(state).block->cluster().arrive(thread_of(state)); }
void abi::cluster_wait(ThreadState* state, Word) { thread_of(state).block->cluster().wait(thread_of(state)); }

Word abi::mbarrier(ThreadState* state, Word, Word kind, Word address, Word value) {
  Thread& thread = thread_of(state);
  Mbarrier& barrier = *reinterpret_cast<Mbarrier*>(address);
  const Word before = std::bit_cast<Word>(barrier);
  switch (static_cast<MbarrierKind>(kind)) {
    case MbarrierKind::init:
      barrier = {.pending = value, .expected = value};
      return 0;
    case MbarrierKind::test_state:
      value = std::bit_cast<Mbarrier>(value).phase;
      [[fallthrough]];
    case MbarrierKind::test_parity:
      if (barrier.phase != (value & 1)) return 1;
      thread.block->spin(thread);
      return 0;
    case MbarrierKind::arrive_drop:
      barrier.expected -= value;
      [[fallthrough]];
    case MbarrierKind::arrive:
      barrier.pending -= value;
      break;
    case MbarrierKind::expect:
      barrier.transactions += value;
      break;
    case MbarrierKind::complete:
      barrier.transactions -= value;
      break;
  }
  if (barrier.pending == 0 && barrier.transactions == 0) {
    barrier.pending = barrier.expected;
    barrier.phase ^= 1;
    thread.block->cluster().worker->progressed = true;
  }
  return before;
}

}  // namespace cupola::cpu
