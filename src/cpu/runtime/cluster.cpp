// Clusters and their barrier.
#include <cstring>

#include "cpu/runtime/copies.hpp"
#include "cpu/runtime/mbarriers.hpp"
#include "cpu/runtime/races.hpp"
#include "cpu/runtime/unset.hpp"
#include "cpu/runtime/warpgroups.hpp"
#include "cpu/runtime/worker.hpp"

namespace cupola::cpu {

Cluster::Cluster()
    : copies(std::make_unique<Copies>()),
      mbarriers(std::make_unique<Mbarriers>()),
      warpgroups(std::make_unique<Warpgroups>()) {}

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
  copies->clear();
  mbarriers->clear();
  warpgroups->clear();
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
  if (--live == 0) copies->finish();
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

}  // namespace cupola::cpu
