// The barriers of a block, and what can go wrong at them.
#include <utility>

#include "cpu/runtime/block.hpp"
#include "cpu/runtime/mbarriers.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {

Word Block::barrier(Thread& thread, BarrierKind kind, Word id, Word threads, bool vote) {
  if (id >= barriers_.size() || threads % warp_size != 0) [[unlikely]] {
    throw fault_at(
        thread, thread.site, Fault::Kind::illegal_instruction,
        concat("barrier ", id, " for ", threads, " threads: there are 16 barriers, and they count whole warps"));
  }
  if (kind == BarrierKind::arrive) {  // A warp arrives as one.
    thread.kind = WarpKind::sync;
    thread.members = ~Lanes{0};
    warp_operation(thread);
  }
  Barrier& barrier = barriers_[id];
  if (barrier.count == 0) {
    open_barriers_ |= 1U << id;
    barrier.first = &thread;
    barrier.first_site = thread.site;
    barrier.first_skipped = thread.skipped;
    barrier.expected = threads;
    barrier.mixed = false;
  }
  barrier.mixed |= thread.site != barrier.first_site;
  if (barrier.mixed && checked()) check_meeting(barrier, thread);
  const unsigned warp = thread.warp();
  barrier.arrived[warp] |= thread.lane_bit();
  barrier.whole_warps += (warps_[warp].live & ~barrier.arrived[warp]) == 0;
  barrier.votes += vote;
  ++barrier.count;
  thread.skipped = 0;
  if (cluster_->clocks) cluster_->clocks->publish(number(thread), barrier.clock);
  if (kind != BarrierKind::arrive) barrier.waiting[warp] |= thread.lane_bit();
  try_barrier(id);
  if (kind == BarrierKind::arrive) return 0;
  if (kind == BarrierKind::sync) return suspend(thread), 0;

  suspend(thread);
  return barrier_result(kind, barrier.last_votes, barrier.last_count);
}

/// Warps may wait at different copies of one barrier, but a GPU can hang if the lanes of one warp do.
void Block::check_meeting(const Barrier& barrier, const Thread& thread) const {
  const Lanes neighbours = barrier.arrived[thread.warp()];
  const Thread& other =
      neighbours == 0 ? *barrier.first : threads_[thread.warp() * warp_size + std::countr_zero(neighbours)];
  const translate::Site& here = site(thread.site);
  const translate::Site& there = site(other.site);
  if (&here == &there || !here.aligned || !there.aligned) return;
  const ptx::Unit* unit = here.routine->unit;
  const bool copies = unit == there.routine->unit && unit->are_copies(*here.instruction, *there.instruction);
  if (copies && neighbours == 0) return;
  throw fault_at(
      thread, thread.site, Fault::Kind::barrier,
      copies ? "the threads of a warp wait at different copies of a barrier, as when they turn a loop unequally often"
             : "the threads of a block wait at different barriers",
      concat("while ", describe_thread(other), " waits", describe_place(other, other.site)));
}

void Block::try_barrier(unsigned id) {
  Barrier& barrier = barriers_[id];
  if (barrier.expected == 0 ? barrier.count < live_ : barrier.whole_warps * warp_size < barrier.expected) return;
  if (barrier.expected == 0 && live_ < threads_.size()) check_barrier(barrier);
  if (barrier.expected == 0 && std::exchange(skipped_, 0) != 0) {
    for (Thread& thread : threads_) thread.skipped = 0;
  }
  if (cluster_->clocks) order_barrier(barrier);
  for (unsigned warp = 0; warp < warp_count_; ++warp) {
    if (barrier.waiting[warp] != 0) wake(warp, barrier.waiting[warp]);
    barrier.arrived[warp] = barrier.waiting[warp] = 0;
  }
  if (barrier.expected == 0) current_warp_ = 0;
  barrier.last_count = barrier.count;
  barrier.last_votes = barrier.votes;
  barrier.count = barrier.whole_warps = barrier.votes = 0;
  open_barriers_ &= ~(1U << id);
}

void Block::check_barrier(const Barrier& barrier) const {
  const Word bit = site(barrier.first_site).skip_bit & skipped_;
  const bool strict = grid_->launch.checks == Checks::strict;
  if (bit == 0 && !strict) return;
  // Those that wait may have got beyond the barrier as well, and come back to it in a loop or a second call.
  const Word excused = (barrier.first_skipped & bit) != 0 ? barrier.first_skipped / one_rejoin : 0;
  for (const Thread& thread : threads_) {
    const bool went_around = (thread.skipped & bit) != 0 && thread.skipped / one_rejoin > excused;
    if (!went_around && (!strict || is_live(thread))) continue;
    throw fault_at(*barrier.first, barrier.first_site, Fault::Kind::barrier,
                   "some threads of a block never reach a barrier",
                   concat(describe_thread(thread), went_around ? " went around it and ran on" : " has ended", "; only ",
                          barrier.count, " of ", threads_.size(), " threads arrived"));
  }
}

void Block::order_barrier(Barrier& barrier) {
  Clocks& clocks = *cluster_->clocks;
  if (barrier.expected == 0 && cluster_->blocks.size() == 1) {
    clocks.order_all();
  } else {
    for (const Thread& thread : threads_) {
      if (!is_live(thread)) clocks.publish(number(thread), barrier.clock);
    }
    for (const Thread& thread : threads_) {
      if ((barrier.waiting[thread.warp()] & thread.lane_bit()) != 0) clocks.observe(number(thread), barrier.clock);
    }
  }
  barrier.clock.clear();
}

Fault Block::deadlock() const {
  const Thread* first = nullptr;
  std::string others = "no other thread of the block can arrive";
  for (const Thread& thread : threads_) {
    if (!is_live(thread)) continue;
    if (!first) first = &thread;
    const bool operating = (warps_[thread.warp()].operating & thread.lane_bit()) != 0;
    const bool other_mask = operating && thread.warp() == first->warp() && thread.members != first->members;
    if (thread.site == first->site && !other_mask) continue;
    others = concat("while ", describe_thread(thread), " waits",
                    operating ? concat(" for lanes ", hex(thread.members)) : "", describe_place(thread, thread.site));
    break;
  }
  const bool operating = (warps_[first->warp()].operating & first->lane_bit()) != 0;
  const std::string_view opcode = site(first->site).instruction->opcode;
  std::string what = "some threads of a block never reach a barrier";
  if (operating) what = concat("some of the lanes ", hex(first->members), " never reach a warp barrier or operation");
  if (opcode == "mbarrier") what = concat("an mbarrier still lacks ", Mbarriers::describe_lack(first->value));
  if (opcode == "wgmma") what = "some of the 128 threads of a warpgroup never reach a matrix instruction";
  return fault_at(*first, first->site, Fault::Kind::barrier, concat("deadlock: ", what), others);
}

Word abi::barrier(ThreadState* state, Word site, Word kind, Word id, Word threads, Word vote) {
  Thread& thread = thread_of(state);
  thread.site = site;
  return thread.block->barrier(thread, static_cast<BarrierKind>(kind), id, threads, vote != 0);
}

}  // namespace cupola::cpu
