#include "cpu/runtime/races.hpp"

#include <cstring>
#include <utility>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

bool was_last_writer(const Access& access, const Access& last) {
  return last.time != 0 && last.cluster == access.cluster && last.thread == access.thread && !last.strong &&
         !access.strong;
}

}  // namespace

struct RaceDetector::Attempt {
  const Thread& thread;
  Word site;
  Range bytes;
  bool is_shared;
  bool writes;
  Access access;
};

RaceDetector::RaceDetector(Cluster& cluster)
    : cluster_(cluster), clocks_(*cluster.clocks), just_fenced_(cluster.thread_count()) {}

void RaceDetector::start(Word rank) {
  rank_ = rank;
  release_ = 0;
  if (std::exchange(fenced_, Scope::none) != Scope::none) just_fenced_.assign(just_fenced_.size(), false);
  clocks_.restart();
}

History& RaceDetector::history_of(Word address) {
  return cluster_.is_shared(address) ? shared_ : cluster_.grid->watch->history;
}

History::Page& RaceDetector::page_at(Word address) {
  const Word number = address / History::page_bytes;
  Recent& recent = recent_[number * 0x9e37'79b9'7f4a'7c15 >> 56];
  if (!recent.page || recent.number != number) recent = {number, &history_of(address).page_at(address)};
  return *recent.page;
}

void RaceDetector::fence(const Thread& thread, Word site) {
  fenced_ = std::max(fenced_, thread.block->site(site).scope);
  just_fenced_[thread.block->number(thread)] = true;
}

void RaceDetector::acquire(const Thread& thread, Word address) {
  if (!cluster_.is_shared(address)) clocks_.widen_horizon(thread.block->number(thread), page_at(address).horizon);
}

void RaceDetector::release(unsigned thread, Word address) {
  if (fenced_ != Scope::none) clocks_.publish(thread, clocks_.clock_at(address));
  if (cluster_.is_shared(address)) return;
  if (fenced_ == Scope::grid && release_ == 0) release_ = cluster_.grid->watch->releases.add(rank_, clocks_.tick());
  const std::uint32_t horizon = std::max(release_, clocks_.horizon(thread));
  History::Page& page = page_at(address);
  if (horizon <= page.horizon) return;
  const std::lock_guard lock(page.mutex);
  page.horizon = std::max(page.horizon.load(), horizon);
}

void RaceDetector::check(const Thread& thread, Word site, Range bytes, const std::byte* value) {
  const translate::Site& described = thread.block->site(site);
  const unsigned number = thread.block->number(thread);
  const bool is_shared = cluster_.is_shared(bytes.start);
  // Python has no volatile, so a flag is set and a lock is released by the first plain store after a fence.
  const bool strong = described.strong || (described.writes && just_fenced_[number]);
  if (described.writes) just_fenced_[number] = false;
  fenced_ = std::max(fenced_, described.scope);
  const bool orders = strong && !described.is_mbarrier;
  if (orders && fenced_ != Scope::none) clocks_.observe(number, clocks_.clock_at(bytes.start));
  if (orders) acquire(thread, bytes.start);

  if (!described.may_race && (is_shared || !described.may_race_in_global)) {
    const Access access{is_shared ? 0 : rank_,
                        clocks_.now(),
                        cluster_.grid->watch->trails.number(thread, site),
                        static_cast<std::uint16_t>(number),
                        strong,
                        described.atomic};
    const Attempt attempt{thread, site, bytes, is_shared, described.writes, access};
    for (Word done = 0; done < bytes.size;) {
      const Word start = bytes.start + done;
      const Word size = std::min(bytes.size - done, History::page_bytes - start % History::page_bytes);
      record(attempt, {start, size}, value ? value + done : nullptr);
      done += size;
    }
    if (!is_shared) release_ = 0;
  }
  if (orders && described.writes) release(number, bytes.start);
}

bool RaceDetector::is_ordered(const Access& earlier, const Attempt& attempt) const {
  const Access& access = attempt.access;
  if (earlier.time == 0) return true;
  if (earlier.cluster == access.cluster) return clocks_.has_seen(access.thread, earlier.thread, earlier.time);
  return cluster_.grid->watch->releases.is_within(earlier, clocks_.horizon(access.thread));
}

/// The bytes lie in one page.
void RaceDetector::record(const Attempt& attempt, Range bytes, const std::byte* value) {
  History::Page& page = page_at(bytes.start);
  const std::lock_guard lock(page.mutex);
  const Word offset = bytes.start % History::page_bytes;
  if (!history_of(bytes.start).prepare(page, attempt.writes ? page.writes : page.reads, offset, bytes.size)) return;
  auto* const memory = reinterpret_cast<std::byte*>(bytes.start);
  const int shift = std::countr_zero(page.cell_bytes);
  for (Word at = 0; at < bytes.size; at += page.cell_bytes) {
    const Word cell = (offset + at) >> shift;
    if (attempt.writes) {
      const bool changes = value && std::memcmp(memory + at, value + at, page.cell_bytes) != 0;
      record_write(attempt, page, cell, changes,
                   value && !changes && was_last_writer(attempt.access, page.writes[cell][1]));
    } else {
      record_read(attempt, page, cell);
    }
  }
  // Another worker may compare its value with this one before the store itself is made.
  if (value && !attempt.is_shared && !attempt.access.strong) std::memmove(memory, value, bytes.size);
}

bool RaceDetector::races(const Access& earlier, const Attempt& attempt) const {
  return !(earlier.strong && attempt.access.strong) && !is_ordered(earlier, attempt);
}

void RaceDetector::record_read(const Attempt& attempt, History::Page& page, Word cell) const {
  if (!page.writes.empty()) {
    const History::Pair& writes = page.writes[cell];
    const bool first = races(writes[0], attempt), second = races(writes[1], attempt);
    if (writes[1].idle) {
      if (first) fail(attempt, writes[0]);
    } else if (writes[1].atomic ? first || second : first && second) {
      fail(attempt, writes[second ? 1 : 0]);
    }
  }
  History::Pair& reads = page.reads[cell];
  reads[is_ordered(reads[0], attempt) ? 0 : 1] = attempt.access;
}

void RaceDetector::record_write(const Attempt& attempt, History::Page& page, Word cell, bool changes,
                                bool keeps) const {
  if (!keeps && !page.reads.empty()) {
    for (const Access& read : page.reads[cell]) {
      if (races(read, attempt)) fail(attempt, read);
    }
  }
  History::Pair& writes = page.writes[cell];
  const Access* earlier = races(writes[1], attempt) ? &writes[1] : races(writes[0], attempt) ? &writes[0] : nullptr;
  if (earlier && (changes || earlier->atomic || attempt.access.atomic)) fail(attempt, *earlier);
  if (!earlier && !keeps && (!attempt.access.atomic || writes[0].strong)) writes[0] = attempt.access;
  writes[1] = attempt.access;
  writes[1].idle = keeps && !earlier;
}

void RaceDetector::fail(const Attempt& attempt, const Access& earlier) const {
  const Block& block = *attempt.thread.block;
  const Grid& grid = block.grid();
  const Word threads = volume(block.ntid);
  const Dim3 cluster = unflatten(attempt.is_shared ? rank_ : earlier.cluster, grid.clusters);
  Dim3 other = unflatten(earlier.thread / threads, block.cluster_nctaid);
  for (int axis = 0; axis < 3; ++axis) other[axis] += cluster[axis] * block.cluster_nctaid[axis];
  const Trail trail = grid.watch->trails.at(earlier.trail);
  throw fault_at(
      attempt.thread, attempt.site, Fault::Kind::race,
      concat("data race in ", attempt.is_shared ? "shared" : "global",
             " memory: ", describe_access(block.site(attempt.site), attempt.bytes.size), ", ",
             describe_address(block, attempt.bytes.start)),
      concat("nothing orders it after the ", describe_kind(block.site(trail[0])), " by thread ",
             describe_dim(unflatten(earlier.thread % threads, block.ntid)),
             other == block.ctaid ? "" : concat(" of block ", describe_dim(other)), describe_trail(block, trail)));
}

}  // namespace cupola::cpu
