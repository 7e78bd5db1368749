#include "cpu/debugger/tracer.hpp"

#include <algorithm>
#include <utility>

namespace cupola::cpu {
namespace {

using debugging::Rank;
using Event = TraceEvent::Kind;

thread_local Tracer* current_tracer = nullptr;
constinit std::atomic<std::uint64_t> launches = 0;

}  // namespace

Tracer::Tracer(CUfunction handle, const Launch& traced) {
  function = handle;
  launch = ++launches;
  grid = traced.grid;
  block = traced.block;
  current_tracer = this;
}

Tracer::~Tracer() { current_tracer = nullptr; }

Tracer* Tracer::current() { return current_tracer; }

Word Tracer::rank_of(const Block& running) const {
  return running.ctaid[0] + grid[0] * (running.ctaid[1] + Word{grid[1]} * running.ctaid[2]);
}

Tracer::Traced& Tracer::traced_for(Thread& from) {
  Resident& resident = residents_[from.block];
  if (const Word rank = rank_of(*from.block); resident.rank != rank) {
    resident.rank = rank;
    resident.threads.assign(volume(block), {});
    started_blocks_ = std::max(started_blocks_, rank + 1);
  }
  Traced& traced = resident.threads[from.index];
  traced.rank = *resident.rank * volume(block) + from.index;
  traced.thread = &from;
  return traced;
}

void Tracer::note(Thread& from, const Word* words) {
  const TraceEvent event = TraceEvent::unpack(words[0]);
  Traced& traced = traced_for(from);
  if (event.kind == Event::enter) {
    if (traced.frames.empty()) admit(traced);
    return traced.frames.push_back({event.number});
  }
  if (traced.frames.empty()) return;
  debugging::Frame& frame = traced.frames.back();
  switch (event.kind) {
    case Event::assign:
      if (event.variable >= frame.variables.size()) frame.variables.resize(event.variable + 1);
      traced.assigned = event.variable;
      frame.variables[event.variable].type = event.number;
      return frame.variables[event.variable].parts.assign(words + 1, words + 1 + trace_words);
    case Event::extend:
      std::copy_n(words + 1, trace_words, std::back_inserter(frame.variables.at(traced.assigned).parts));
      return;
    case Event::line:
      if (std::exchange(frame.line, event.number) != event.number) reach(traced, Cause::line);
      return;
    case Event::breakpoint:
      return reach(traced, Cause::breakpoint);
    case Event::leave:
      reach(traced, Cause::leave);
      traced.has_ended = traced.frames.size() == 1;
      if (!traced.has_ended) traced.frames.pop_back();
      return;
    default:
      reach(traced, Cause::raise);
      traced.has_ended = true;
  }
}

const Tracer::Traced* Tracer::find(Rank rank) const {
  for (const auto& [running, resident] : residents_) {
    if (resident.rank == block_of(rank) && resident.rank == rank_of(*running))
      return &resident.threads[rank % volume(block)];
  }
  return nullptr;
}

const debugging::ThreadTrace* Tracer::trace_of(Rank rank) const { return find(rank); }

std::vector<Rank> Tracer::threads() const {
  std::vector<Rank> ranks;
  for (const auto& [running, resident] : residents_) {
    for (const Traced& traced : resident.threads) {
      if (!traced.frames.empty() && resident.rank == rank_of(*running)) ranks.push_back(traced.rank);
    }
  }
  std::ranges::sort(ranks);
  return ranks;
}

bool Tracer::has_started(Rank rank) const {
  const Traced* traced = find(rank);
  return traced ? !traced->frames.empty() : block_of(rank) < started_blocks_;
}

bool Tracer::can_reach(Rank rank, std::uint64_t address, std::uint64_t size) const {
  const Traced* traced = find(rank);
  if (!traced || !traced->thread) return false;
  const Thread& owner = *traced->thread;
  const Range shared{address_of(owner.block->shared), owner.block->shared_size};
  // The stack of a thread that has ended goes to the next.
  const Range local{address_of(owner.local), traced->has_ended ? 0 : owner.local_size};
  return shared.holds(address, size) || local.holds(address, size) ||
         find_allocation(address).value_or(KnownAllocation{}).holds(address, size);
}

}  // namespace cupola::cpu
