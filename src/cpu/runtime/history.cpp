#include "cpu/runtime/history.hpp"

#include <algorithm>

namespace cupola::cpu {

void History::Page::prepare(std::vector<Pair>& cells, Word offset, Word size) {
  const Word edges = offset | size | cell_bytes;
  if (const Word narrower = edges & -edges; narrower != cell_bytes) {
    const Word pieces = cell_bytes / narrower;
    for (std::vector<Pair>* each : {&writes, &reads}) {
      each->resize(each->size() * pieces);
      for (Word i = each->size(); i-- > 0;) (*each)[i] = (*each)[i / pieces];
    }
    cell_bytes = narrower;
  }
  if (cells.empty()) cells.resize(page_bytes / cell_bytes);
}

History::Page& History::page_at(Word address) {
  Shard& shard = shard_of(address / page_bytes);
  const std::lock_guard lock(shard.mutex);
  return shard.pages[address / page_bytes];
}

void History::forget(Range range) {
  for (Word start = range.start / page_bytes * page_bytes; start < range.end(); start += page_bytes) {
    Shard& shard = shard_of(start / page_bytes);
    const std::lock_guard shard_lock(shard.mutex);
    const auto found = shard.pages.find(start / page_bytes);
    if (found == shard.pages.end()) continue;
    Page& page = found->second;
    const std::lock_guard page_lock(page.mutex);
    for (std::vector<Pair>* cells : {&page.writes, &page.reads}) {
      for (Word i = 0; i < cells->size(); ++i) {
        if (range.holds(start + i * page.cell_bytes)) (*cells)[i] = {};
      }
    }
  }
}

std::uint32_t Releases::add(std::uint32_t cluster, std::uint32_t time) {
  const std::lock_guard lock(mutex_);
  by_cluster_[cluster].push_back({time, ++count_});
  return count_;
}

bool Releases::is_within(const Access& access, std::uint32_t horizon) const {
  if (horizon == 0) return false;
  const std::shared_lock lock(mutex_);
  const auto found = by_cluster_.find(access.cluster);
  if (found == by_cluster_.end()) return false;
  const auto first = std::ranges::lower_bound(found->second, access.time, {}, &Release::time);
  return first != found->second.end() && first->number <= horizon;
}

}  // namespace cupola::cpu
