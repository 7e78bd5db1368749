#include "core/profile/ledger.hpp"

#include <algorithm>

namespace cupola {

unsigned Ledger::add_track(Timeline::Track track) {
  const std::lock_guard lock(mutex_);
  timeline_.tracks.push_back(track);
  return timeline_.tracks.size() - 1;
}

void Ledger::add(const Timeline::Label& label, Timeline::Span call, Timeline::Span run) {
  const auto& [kind, name, is_tuned, bytes, grid, block] = label.activity;
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  auto subject = totals_.find(std::tie(kind, name, is_tuned));
  if (subject == totals_.end()) {
    timeline_.totals.push_back({{kind, name, is_tuned}});
    subject = totals_.emplace(Subject(kind, name, is_tuned), timeline_.totals.size() - 1).first;
  }
  Timeline::Total& total = timeline_.totals[subject->second];
  ++total.count;
  total.activity.bytes += bytes;
  total.time += run.duration;
  total.shortest = std::min(total.shortest, run.duration);
  total.longest = std::max(total.longest, run.duration);
  if (timeline_.records.size() == most_records_) {
    ++timeline_.dropped;
    return;
  }
  const std::array shape = {grid.x, grid.y, grid.z, block.x, block.y, block.z};
  const auto [known, is_new] =
      labels_.try_emplace({subject->second, bytes, shape, label.thread, label.track}, timeline_.labels.size());
  if (is_new) timeline_.labels.push_back(label);
  timeline_.records.push_back({known->second, call, run});
}

void Ledger::add_untimed(std::uint64_t count) {
  const std::lock_guard lock(mutex_);
  timeline_.untimed += count;
}

void Ledger::set_offset(unsigned track, Timeline::Time offset) {
  const std::lock_guard lock(mutex_);
  offsets_[track] = offset;
}

Timeline Ledger::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  timeline_.duration = now();
  std::ranges::sort(timeline_.records, {}, [](const Timeline::Record& record) { return record.call.start; });
  std::vector<Timeline::Time> ends(timeline_.tracks.size());
  for (auto& [index, call, run] : timeline_.records) {
    const Timeline::Label& label = timeline_.labels[index];
    if (!label.activity.is_on_device()) continue;
    // The driver rounds its times, which could make one stream's work overlap.
    run.start = std::max(run.start + offsets_[label.track], ends[label.track]);
    ends[label.track] = run.start + run.duration;
  }
  return std::exchange(timeline_, {});
}

}  // namespace cupola
