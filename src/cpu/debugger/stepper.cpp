#include "cpu/debugger/stepper.hpp"

#include "cpu/runtime/worker.hpp"

namespace cupola::cpu {
namespace {

/// After so long with no progress, the focus seems to wait for another block.
constexpr Word patience_nanoseconds = 200'000'000;

}  // namespace

/// Within the block of the focus, threads go on by one line whenever it has let two turns pass, as it does at a
/// barrier.
bool Stepper::must_wait(const Traced& traced, unsigned idle_turns) const {
  if (!order_.focus || order_.focus == traced.rank) return false;
  if (block_of(traced.rank) == block_of(*order_.focus)) {
    // Lanes that rely on moving in step would fall out of it.
    return idle_turns < 2 && (!traced.thread->block->grid().code.traits().converges || traced.rank == thread);
  }
  const bool is_in_the_way = !has_started(*order_.focus) && !stopped_blocks_.contains(block_of(traced.rank));
  return !is_in_the_way && abi::nanoseconds() - progress_time_ < patience_nanoseconds;
}

void Stepper::hold(Traced& traced) {
  Block& running = *traced.thread->block;
  for (unsigned idle_turns = 0; must_wait(traced, idle_turns);) {
    const Word seen = focus_events_;
    // A worker that sees no progress would start more blocks.
    if (block_of(traced.rank) == block_of(*order_.focus)) running.cluster().worker->progressed = true;
    running.spin(*traced.thread);
    idle_turns = focus_events_ == seen ? idle_turns + 1 : 0;
  }
  if (!order_.focus) return;
  focus_events_ += order_.focus == traced.rank;
  if (block_of(traced.rank) == block_of(*order_.focus) || (traced.frames.empty() && !has_started(*order_.focus)))
    progress_time_ = abi::nanoseconds();
}

void Stepper::admit(Traced& traced) { hold(traced); }

bool Stepper::stops_at(const Traced& traced, Cause reached) const {
  if (order_.detaches || order_.focus.value_or(traced.rank) != traced.rank) return false;
  const debugging::Frame& frame = traced.frames.back();
  return reached == Cause::breakpoint ||
         (order_.focus && (reached == Cause::raise || traced.frames.size() <= order_.depth)) ||
         (reached == Cause::line && order_.breakpoints.contains({frame.routine, frame.line}));
}

void Stepper::stop_at(Traced& traced, Cause reached) {
  cause = reached;
  thread = traced.rank;
  stopped_blocks_.insert(block_of(traced.rank));
  order_ = ask_(*this);
  if (order_.quits) throw Fault{Fault::Kind::cancelled, "ended at the prompt"};
  progress_time_ = abi::nanoseconds();
  ++focus_events_;
  hold(traced);
}

void Stepper::reach(Traced& traced, Cause reached) {
  const bool was_focus = order_.focus == traced.rank;
  hold(traced);
  // One that was given the focus while it was held has been seen at this place.
  const bool was_seen = !was_focus && order_.focus == traced.rank && reached <= Cause::breakpoint;
  if (!was_seen && stops_at(traced, reached)) stop_at(traced, reached);
  const bool ends = reached == Cause::raise || (reached == Cause::leave && traced.frames.size() == 1);
  if (ends && order_.focus == traced.rank) order_.focus.reset();
}

}  // namespace cupola::cpu
