// One launch. Workers take its clusters (single blocks, usually) one after the other, and a worker whose blocks all
// wait for others takes more, as a GPU would hold more at once.
#pragma once

#include <mutex>

#include "cpu/runtime/allocations.hpp"
#include "cpu/runtime/code.hpp"
#include "cpu/runtime/history.hpp"
#include "cpu/runtime/pool.hpp"
#include "cpu/runtime/trails.hpp"

namespace cupola::cpu {

constexpr Word volume(const Dim3& extents) { return Word{extents[0]} * extents[1] * extents[2]; }

/// The coordinates of the item with this rank.
inline Dim3 unflatten(Word rank, const Dim3& extents) {
  if (rank < extents[0]) return {static_cast<std::uint32_t>(rank), 0, 0};
  const Word rows = rank / extents[0];
  return {static_cast<std::uint32_t>(rank % extents[0]), static_cast<std::uint32_t>(rows % extents[1]),
          static_cast<std::uint32_t>(rows / extents[1])};
}

/// What all clusters share in the searches for races and for unset memory.
struct Watch {
  History history;  ///< Of global memory.
  Releases releases;
  Trails trails;
  std::mutex mutex;
  std::map<std::uint32_t, std::string> origins;  ///< By trail, the lines of a `malloc` as a report gives them.
};

class Grid final : Job {
 public:
  Grid(Code& code, const Launch& launch);
  std::optional<Fault> run();

  Code& code;
  const Launch& launch;
  const Dim3 clusters;
  BlockState prototype;                ///< What all blocks have in common.
  const std::unique_ptr<Watch> watch;  ///< From `Checks::race` on.

  /// The ranks of some clusters that nobody has started; none if there are no more.
  Range claim();
  /// Asks for room for one more cluster on a worker that already has one.
  bool admit_another() {
    return extra_threads_.fetch_add(cluster_threads()) < most_extra_threads || launch.cooperative;
  }
  /// Must follow each of those questions, at once if the answer was no.
  void leave_another() { extra_threads_ -= cluster_threads(); }

  bool stopped() const {
    return faulted_.load(std::memory_order_relaxed) || prototype.cancelled->load(std::memory_order_relaxed);
  }
  /// Ends the launch because of the exception that is being handled. The first cause is the one reported.
  void fail() noexcept;
  void print(std::string_view text);

 private:
  static constexpr Word most_extra_threads = 1 << 16;

  Word cluster_threads() const { return volume(launch.cluster) * volume(launch.block); }
  void work(unsigned seat) noexcept override;
  void flush();

  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> parameters_;
  Word batch_ = 1;
  std::atomic<bool> faulted_ = false;
  Line workspace_{};  ///< Where cooperative groups keep the grid's barrier.
  std::atomic<Word> next_ = 0;
  std::atomic<Word> extra_threads_ = 0;
  std::mutex mutex_;
  std::optional<Fault> fault_;
  std::string output_;
};

}  // namespace cupola::cpu
