#include "cpu/runtime/history.hpp"

#include <algorithm>

namespace cupola::cpu {
namespace {

constexpr Word most_bytes = Word{4} << 30;

}  // namespace

bool History::prepare(Page& page, std::vector<Pair>& cells, Word offset, Word size) {
  if (&page == &unwatched_) return false;
  const auto resize = [&](std::vector<Pair>& each, Word count) {
    bytes_ += (count - each.size()) * sizeof(Pair);
    each.resize(count);
  };
  const Word edges = offset | size | page.cell_bytes;
  if (const Word narrower = edges & -edges; narrower != page.cell_bytes) {
    const Word pieces = page.cell_bytes / narrower;
    for (std::vector<Pair>* each : {&page.writes, &page.reads}) {
      resize(*each, each->size() * pieces);
      for (Word i = each->size(); i-- > 0;) (*each)[i] = (*each)[i / pieces];
    }
    page.cell_bytes = narrower;
  }
  if (cells.empty()) resize(cells, page_bytes / page.cell_bytes);
  return true;
}

History::Page& History::page_at(Word address) {
  const Word number = address / page_bytes;
  Shard& shard = shard_of(number);
  const std::lock_guard lock(shard.mutex);
  return bytes_ < most_bytes || shard.pages.contains(number) ? shard.pages[number] : unwatched_;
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
