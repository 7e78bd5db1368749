// Measures where a program's time goes: its kernels, copies and compilations, on all threads and devices.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "cupola/kernel.hpp"

namespace cupola {

/// What was done.
struct Activity {
  enum class Kind : std::uint8_t {
    kernel,
    graph,
    copy,
    fill,
    // The host does the rest.
    typing,
    compile,
    cache_hit,
  };

  bool is_on_device() const { return kind < Kind::typing; }

  Kind kind = Kind::kernel;
  std::string name;       ///< For a copy, its direction.
  bool is_tuned = false;  ///< It is, or it makes, a tuned version of a Python kernel.
  std::uint64_t bytes = 0;
  Dim3 grid, block;  ///< Of a kernel, as the hardware got them.
};

/// What a profile has found. Times count from its start, on the host's clock.
struct Timeline {
  using Time = std::chrono::nanoseconds;

  struct Span {
    Time start{}, duration{};
  };
  /// A stream of one context.
  struct Track {
    int device = 0;
    CUstream stream = nullptr;
  };
  /// What many records have in common.
  struct Label {
    Activity activity;
    long thread = 0;     ///< The system's number for the thread that asked for it.
    unsigned track = 0;  ///< For work on a device.
  };
  struct Record {
    unsigned label = 0;
    Span call;  ///< On the host.
    Span run;   ///< On the device, or else the same as `call`.
  };
  /// Of all that has one kind, name and `is_tuned`. The activity has the bytes of them all.
  struct Total {
    Activity activity;
    std::uint64_t count = 0;
    Time time{}, shortest = Time::max(), longest{};
  };

  Time duration{};
  std::vector<Total> totals;
  std::deque<Record> records;  ///< In the order of their calls.
  std::vector<Label> labels;
  std::vector<Track> tracks;
  std::uint64_t dropped = 0;  ///< So many are in the totals, and have no record.
  std::uint64_t untimed = 0;  ///< So many are in neither: they had not ended, or their device failed or was reset.
};

namespace detail {
class Recorder;
extern std::atomic<bool> is_profiling;
}  // namespace detail

inline bool is_profiling() { return detail::is_profiling.load(std::memory_order_relaxed); }

/// Records from its construction until `finish`. A process has one at a time, and a second throws.
class Profile {
 public:
  explicit Profile(std::size_t most_records = 1'000'000);
  Profile(const Profile&) = delete;
  ~Profile();

  /// With `wait`, it waits for the work that it has seen. That work's failures are left for the program's next wait.
  Timeline finish(bool wait = true);

 private:
  std::shared_ptr<detail::Recorder> recorder_;
};

/// Has an open profile time what happens during its life. It leaves out what throws, what a graph captures, and what
/// is part of another one's work on the device or on the host.
class Timed {
 public:
  /// `describe` gives the `Activity`, and is called only under a profile. `stream` is of the current context.
  explicit Timed(auto describe, CUstream stream = nullptr) {
    if (is_profiling()) [[unlikely]]
      begin(describe(), stream);
  }
  Timed(const Timed&) = delete;
  ~Timed() {
    if (open_) [[unlikely]]
      end();
  }

  /// The driver has refused the work.
  void cancel() noexcept;
  /// What was to be compiled has been found in a cache.
  void note_cache_hit() noexcept;

 private:
  struct Open;
  void begin(Activity activity, CUstream stream) noexcept;
  void end() noexcept;

  Open* open_ = nullptr;
};

}  // namespace cupola
