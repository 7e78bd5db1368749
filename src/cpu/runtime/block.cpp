// Scheduling the threads of a block.
#include "cpu/runtime/block.hpp"

#include "cpu/runtime/worker.hpp"

namespace cupola::cpu {

void Block::configure(Cluster& cluster, unsigned rank, unsigned seat) {
  cluster_ = &cluster;
  grid_ = cluster.grid;
  worker_ = cluster.worker;
  static_cast<BlockState&>(*this) = grid_->prototype;
  shared = cluster.shared.get();
  shared_origin = rank * shared_stride;
  smid = seat % multiprocessor_count;
  known_.assign(grid_->code.sites().size(), {});
  known = known_.data();
  position_in_cluster_ = unflatten(rank, cluster_nctaid);
  first_number_ = rank * volume(ntid);
  version_ = nullptr;
  textures.clear();
}

void Block::create_threads(std::uint32_t count) {
  threads_.resize(count);
  for (std::uint32_t index = 0; index < threads_.size(); ++index) {
    threads_[index].tid = unflatten(index, ntid);
    threads_[index].block = this;
    threads_[index].index = index;
    threads_[index].call = nullptr;
  }
}

void Block::start(const Dim3& cluster_position) {
  for (int axis = 0; axis < 3; ++axis)
    ctaid[axis] = cluster_position[axis] * cluster_nctaid[axis] + position_in_cluster_[axis];
  if (const Version* version = &grid_->code.version(); version != version_) {
    version_ = version;
    is_phased() ? prepare_phases() : create_threads(grid_->code.traits().waits ? volume(ntid) : 1);
  }
  together_ = is_phased();
  enlist(together_ ? 1 : threads_.size());
}

void Block::enlist(std::uint32_t count) {
  warp_count_ = (count + warp_size - 1) / warp_size;
  for (unsigned warp = 0; warp < warp_count_; ++warp) {
    const Lanes all = first_lanes(count - warp * warp_size);
    warps_[warp] = {.live = all, .fresh = all, .ready = all};
  }
  for_each_bit(open_barriers_, [&](unsigned id) { barriers_[id] = {}; });
  busy_warps_ = first_lanes(warp_count_);
  live_ = count;
  cluster_->live += live_;
  current_warp_ = open_barriers_ = skipped_ = 0;
  has_spinners_ = false;
}

unsigned Block::number(const Thread& thread) const {
  return first_number_ + thread.tid[0] + ntid[0] * (thread.tid[1] + ntid[1] * thread.tid[2]);
}

void Block::forget_known_ranges() { std::fill(known_.begin(), known_.end(), KnownRange{}); }

void Block::resume() {
  if (live_ == 0) return;
  if (has_spinners_) {
    has_spinners_ = false;
    for (unsigned warp = 0; warp < warp_count_; ++warp) {
      wake(warp, warps_[warp].spinning);
      warps_[warp].spinning = 0;
    }
  }
  if (Thread* next = pick()) switch_context(worker_->context, context_of(next), next);
  if (live_ != 0 && !has_spinners_ && !grid_->stopped()) throw deadlock();
}

void Block::wake(unsigned warp, Lanes lanes) {
  warps_[warp].ready |= lanes;
  busy_warps_ |= 1U << warp;
}

Thread* Block::pick() {
  for (;;) {
    Warp& warp = warps_[current_warp_];
    if (warp.ready == 0 && warp.converging != 0) release_converged(current_warp_);
    if (warp.ready != 0) {
      Thread* next = lanes_of(current_warp_) + std::countr_zero(warp.ready);
      warp.ready &= warp.ready - 1;
      return next;
    }
    busy_warps_ &= ~(1U << current_warp_);
    if (busy_warps_ == 0) return nullptr;
    current_warp_ = std::countr_zero(busy_warps_);
  }
}

void Block::begin(Thread& thread, Stack stack) {
  warps_[thread.warp()].fresh &= ~thread.lane_bit();
  thread.stack = stack;
  thread.call = nullptr;
  thread.skipped = thread.polls = thread.repetitions = thread.last_poll = thread.cluster_phase = 0;
  if (is_phased()) return;
  thread.local = stack.bottom;
  thread.local_top = translate::first_local_address;
  thread.local_size = worker_->local_bytes;
  thread.stack_floor = address_of(stack.bottom) + worker_->local_bytes + worker_->reserved_stack;
}

const Context& Block::context_of(Thread* next) {
  if (next && is_fresh(*next)) {
    begin(*next, worker_->stacks.acquire());
    next->context = new_context(next->stack, fiber_main);
  }
  if (next &&
      next->index + 2 < threads_.size()) {  // Threads mostly run in order, and each stack has a page of its own.
    for (int line = 0; line < 4; ++line)
      __builtin_prefetch(reinterpret_cast<void*>(address_of(next[2].context.stack_pointer) + Word{64} * line));
  }
  return next ? next->context : worker_->context;
}

void Block::suspend(Thread& thread) {
  if (Thread* next = pick(); next != &thread) switch_context(thread.context, context_of(next), next);
}

void Block::run(Thread& thread) {
  if (!is_phased()) return version_->code.call<Entry>(&thread, this, parameters);
  if (together_) {
    if (run_together()) return;
    together_ = false;
    --cluster_->live;
    enlist(threads_.size());
    warps_[0].fresh = warps_[0].ready &= ~thread.lane_bit();
  }
  run_alone(thread);
}

void Block::fiber_main(void* argument) {
  enter_context();
  auto* thread = static_cast<Thread*>(argument);
  Block& block = *thread->block;
  try {
    for (;;) {
      block.run(*thread);
      thread = block.finish(*thread);
    }
  } catch (...) {
    block.grid_->fail();
  }
  block.abandon();
}

/// Returns only if the next thread has not started, and then that has taken over the stack.
Thread* Block::finish(Thread& thread) {
  Warp& warp = warps_[thread.warp()];
  warp.live &= ~thread.lane_bit();
  --live_;
  skipped_ |= thread.skipped;
  worker_->progressed = true;
  cluster_->leave(thread);

  // Those that wait for this thread count it as arrived.
  for_each_bit(warp.operating, [&](unsigned lane) {
    if ((warp.operating >> lane & 1) != 0) try_warp_operation(lanes_of(thread.warp())[lane]);
  });
  for_each_bit(open_barriers_, [&](unsigned id) {
    const Lanes arrived = barriers_[id].arrived[thread.warp()];
    barriers_[id].whole_warps += arrived != 0 && (arrived & thread.lane_bit()) == 0 && (warp.live & ~arrived) == 0;
    try_barrier(id);
  });

  Thread* next = pick();
  if (next && is_fresh(*next)) {
    begin(*next, thread.stack);
    return next;
  }
  worker_->stacks.release(thread.stack);
  leave_context(context_of(next), next);
}

void Block::exit(Thread& thread) {
  thread.skipped = 0;
  Thread* next = finish(thread);
  leave_context(new_context(next->stack, fiber_main), next);
}

void Block::abandon() { leave_context(worker_->context, nullptr); }

void Block::spin(Thread& thread, Word wake) {
  warps_[thread.warp()].spinning |= thread.lane_bit();
  has_spinners_ = true;
  worker_->earliest_wake = std::min(worker_->earliest_wake, wake);
  suspend(thread);
}

void Block::stall(Thread& thread) { together_ ? void(stalled_ = true) : spin(thread); }

Word Block::converge(Thread& thread, Word place) {
  warps_[thread.warp()].converging |= thread.lane_bit();
  thread.value = place;
  suspend(thread);
  return thread.result;
}

/// No lane of the warp can run, so those that are furthest behind go on together.
void Block::release_converged(unsigned warp) {
  Thread* const lanes = lanes_of(warp);
  Word first = ~Word{0};
  Lanes group = 0;
  for_each_bit(warps_[warp].converging, [&](unsigned lane) {
    if (lanes[lane].value < first) group = 0;
    first = std::min(first, lanes[lane].value);
    if (lanes[lane].value == first) group |= 1U << lane;
  });
  for_each_bit(group, [&](unsigned lane) { lanes[lane].result = group; });
  warps_[warp].converging &= ~group;
  wake(warp, group);
}

void abi::exit_thread(ThreadState* state, Word) { thread_of(state).block->exit(thread_of(state)); }

Word abi::converge(ThreadState* state, Word, Word place) {
  return thread_of(state).block->converge(thread_of(state), place);
}

void abi::poll(ThreadState* state, Word site, Word address, Word value) {
  // A loop that reads up to 17 things shows itself by repetitions. Any other loop gives way now and then.
  Thread& thread = thread_of(state);
  const Word seen = (address + (site << 48)) * 0x9e37'79b9'7f4a'7c15 + value;
  const bool repeated = seen == thread.last_poll && ++thread.repetitions % 4 == 0;
  if (thread.polls++ % 17 == 0) thread.last_poll = seen;
  if (repeated || thread.polls % 1024 == 0) thread.block->stall(thread);
}

void abi::sleep(ThreadState* state, Word, Word nanoseconds) {
  constexpr Word longest = 1'000'000;
  const Word wake = abi::nanoseconds() + std::min(nanoseconds, longest);
  do thread_of(state).block->spin(thread_of(state), wake);
  while (abi::nanoseconds() < wake);
}

}  // namespace cupola::cpu
