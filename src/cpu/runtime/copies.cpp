#include "cpu/runtime/copies.hpp"

#include <algorithm>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/mbarriers.hpp"
#include "cpu/runtime/races.hpp"
#include "cpu/runtime/unset.hpp"

namespace cupola::cpu {
namespace {

/// A thread that awaits only the reads of its stores would otherwise keep all that it ever wrote.
constexpr std::size_t most_unwritten = 64;

Copies& copies_of(ThreadState* state) { return *thread_of(state).block->cluster().copies; }

/// The search for races has seen the copy start. It lasts until now.
void note_end(const Thread& thread, const Transfer& transfer, bool of_writes) {
  RaceDetector* const races = thread.block->cluster().races.get();
  if (!races) return;
  for (const Transfer::Piece& piece : transfer.pieces) {
    const Range bytes = of_writes ? Range{piece.to, piece.size} : Range{piece.from, piece.source_size};
    races->check(thread, transfer.site + of_writes, bytes, nullptr);
  }
}

}  // namespace

void Copies::start(const Thread& thread, Transfer transfer, Word mbarrier) {
  const bool is_late = thread.block->checked();
  const bool loads = thread.block->site(transfer.site + 1).space == ptx::Space::shared;
  if (loads || mbarrier != 0 || !is_late) transfer.read();
  if (loads && is_late) transfer.spoil();
  if (mbarrier != 0) return thread.block->cluster().mbarriers->attach(thread, mbarrier, std::move(transfer));
  if (!is_late) return transfer.write();
  Queue& queue = queue_of(thread, !loads);
  queue.copies.push_back({std::move(transfer), queue.groups});
}

void Copies::commit(const Thread& thread, bool is_bulk) {
  if (thread.block->checked()) ++queue_of(thread, is_bulk).groups;
}

void Copies::await(const Thread& thread, bool is_bulk, Awaited what, Word pending) {
  if (queues_.empty()) return;
  auto& [copies, groups] = queue_of(thread, is_bulk);
  std::size_t written = 0;
  for (auto& [transfer, group] : copies) {
    if (what != Awaited::all && group + pending >= groups) break;
    if (transfer.bytes.empty()) {
      note_end(thread, transfer, false);
      transfer.read();
    }
    if (what == Awaited::reads && copies.size() - written <= most_unwritten) continue;
    if (what != Awaited::reads) note_end(thread, transfer, true);
    transfer.write();
    ++written;
  }
  copies.erase(copies.begin(), copies.begin() + static_cast<std::ptrdiff_t>(written));
}

void Copies::finish() {
  for (auto& [owner, queue] : queues_) {
    for (auto& [transfer, group] : queue.copies) {
      if (transfer.bytes.empty()) transfer.read();
      transfer.write();
    }
  }
  clear();
}

void abi::copy(ThreadState* state, Word site, Word to, Word from, Word size, Word source_size, Word mbarrier,
               Word blocks) {
  const Thread& thread = thread_of(state);
  if (size == 0) return;
  source_size = std::min(source_size, size);
  check_range(thread, site, from, source_size);
  for_each_recipient(thread, to, blocks, [&](Word distance) {
    check_range(thread, site + 1, to + distance, size);
    if (const auto& unset = thread.block->cluster().unset; unset && source_size != 0)
      unset->copy(thread, site, to + distance, {from, source_size});
    const Transfer::Piece piece{to + distance, from, static_cast<std::uint32_t>(size),
                                static_cast<std::uint32_t>(source_size)};
    copies_of(state).start(thread, {site, {piece}}, mbarrier + distance);
  });
}

void abi::commit_copies(ThreadState* state, Word, Word is_bulk) {
  copies_of(state).commit(thread_of(state), is_bulk != 0);
}

void abi::await_copies(ThreadState* state, Word, Word is_bulk, Word what, Word pending) {
  copies_of(state).await(thread_of(state), is_bulk != 0, static_cast<Awaited>(what), pending);
}

}  // namespace cupola::cpu
