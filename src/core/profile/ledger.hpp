// Where a profile's measurements are added up and kept.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "cupola/profile.hpp"

namespace cupola {

/// Any thread may use it. It never calls the driver.
class Ledger {
 public:
  explicit Ledger(std::size_t most_records) : most_records_(most_records) {}

  Timeline::Time now() const { return std::chrono::steady_clock::now() - start_; }

  unsigned add_track(Timeline::Track track);
  /// For work on a device, `run` is on that device's clock.
  void add(const Timeline::Label& label, Timeline::Span call, Timeline::Span run);
  void add_untimed(std::uint64_t count = 1);
  /// Says what to add to the times of a track, to have them on the host's clock.
  void set_offset(unsigned track, Timeline::Time offset);

  /// What is added later is lost.
  Timeline close();

 private:
  using Subject = std::tuple<Activity::Kind, std::string, bool>;
  /// The index of the total, the bytes, the grid and block, the thread and the track.
  using Details = std::tuple<unsigned, std::uint64_t, std::array<unsigned, 6>, long, unsigned>;

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::size_t most_records_;
  std::mutex mutex_;
  bool is_closed_ = false;
  Timeline timeline_;
  std::map<Subject, unsigned, std::less<>> totals_;
  std::map<Details, unsigned> labels_;
  std::map<unsigned, Timeline::Time> offsets_;
};

}  // namespace cupola
