// The threads of a block, all on one host thread. A thread runs until it ends or has to wait, and then the next does:
// the lanes of a warp in order, and then the next warp. One that never waits hands its stack on to the next.
#pragma once

#include <bit>
#include <map>

#include "cpu/runtime/clocks.hpp"
#include "cpu/runtime/fiber.hpp"
#include "cpu/runtime/grid.hpp"

namespace cupola::cpu {

class Block;
class Copies;
class Mbarriers;
class RaceDetector;
class UnsetTracker;
class Warpgroups;
class Worker;
struct Cluster;

using Lanes = std::uint32_t;

/// Calls `visit` with the index of each bit that is set.
template <class Visit>
void for_each_bit(std::uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<unsigned>(std::countr_zero(bits)));
}

constexpr Lanes first_lanes(std::size_t count) { return count >= warp_size ? ~Lanes{0} : (Lanes{1} << count) - 1; }

constexpr Word barrier_result(BarrierKind kind, Word votes, Word threads) {
  return kind == BarrierKind::popc ? votes : kind == BarrierKind::any ? votes != 0 : votes == threads;
}

/// When a kernel's threads never wait, one of these stands for each of them in turn.
struct alignas(64) Thread : ThreadState {
  Block* block = nullptr;
  Context context;
  std::uint32_t index = 0;

  // What it waits for, and what it gets.
  std::uint32_t site = 0;
  WarpKind kind = WarpKind::sync;
  Lanes members = 0;
  Word value = 0;
  Word selector = 0;
  Word result = 0;

  Stack stack;
  std::uint32_t polls = 0;
  std::uint32_t repetitions = 0;
  Word last_poll = 0;
  Word cluster_phase = 0;  ///< One more than that in which it last arrived at the cluster's barrier.

  unsigned warp() const { return index / warp_size; }
  Lanes lane_bit() const { return Lanes{1} << index % warp_size; }
};

static_assert(sizeof(Thread) == thread_stride);

inline Thread& thread_of(ThreadState* state) { return static_cast<Thread&>(*state); }

class Block : public BlockState {
 public:
  void configure(Cluster& cluster, unsigned rank, unsigned seat);
  void start(const Dim3& cluster_position);
  /// Runs threads until each has ended, or waits for something outside the block. Throws Fault for a deadlock.
  void resume();

  Cluster& cluster() const { return *cluster_; }
  Grid& grid() const { return *grid_; }
  bool checked() const { return grid_->launch.checks != Checks::off; }
  const translate::Site& site(Word index) const { return grid_->code.sites()[index]; }
  /// The thread's number in the cluster.
  unsigned number(const Thread& thread) const;
  void forget_known_ranges();

  std::map<Word, std::shared_ptr<const Texture>> textures;  ///< Those that this launch has used, by handle.

  // These run on the thread's fiber, and may throw Fault.

  [[noreturn]] void exit(Thread& thread);
  /// Gives way until all other threads of this worker have had their turn. There is no hurry before `wake`.
  void spin(Thread& thread, Word wake = 0);
  /// The same for a thread in a loop that polls, which need not give way at once.
  void stall(Thread& thread);
  /// Runs other threads until this one has been woken.
  void suspend(Thread& thread);
  void wake(unsigned warp, Lanes lanes);
  Word converge(Thread& thread, Word place);
  Word warp_operation(Thread& thread);
  Word barrier(Thread& thread, BarrierKind kind, Word id, Word threads, bool vote);

  /// Leaves every fiber as it is, because the launch has been stopped.
  [[noreturn]] void abandon();

 private:
  struct Warp {
    Lanes live = 0;
    Lanes fresh = 0;  ///< Not started yet.
    Lanes ready = 0;
    Lanes spinning = 0;
    Lanes converging = 0;
    Lanes operating = 0;  ///< Waiting in a warp operation.
  };

  struct Barrier {
    std::array<Lanes, 32> arrived{};
    std::array<Lanes, 32> waiting{};
    std::uint32_t count = 0;
    std::uint32_t whole_warps = 0;
    std::uint32_t votes = 0;
    std::uint32_t expected = 0;  ///< 0 for all threads.
    const Thread* first = nullptr;
    std::uint32_t first_site = 0;
    Word first_skipped = 0;
    bool mixed = false;   ///< Not all have arrived at that site.
    Word last_count = 0;  ///< Of the last time that it opened, as for the next.
    Word last_votes = 0;
    Clock clock;
  };

  [[noreturn]] static void fiber_main(void* thread);
  void create_threads(std::uint32_t count);
  void enlist(std::uint32_t count);
  void run(Thread& thread);
  Thread* pick();
  void begin(Thread& thread, Stack stack);
  /// Where to go on so that `next` runs, or for null the worker.
  const Context& context_of(Thread* next);
  Thread* finish(Thread& thread);
  void release_converged(unsigned warp);
  bool is_live(const Thread& thread) const { return (warps_[thread.warp()].live & thread.lane_bit()) != 0; }
  bool is_fresh(const Thread& thread) const { return (warps_[thread.warp()].fresh & thread.lane_bit()) != 0; }
  Thread* lanes_of(unsigned warp) { return &threads_[warp * warp_size]; }

  bool is_phased() const { return !version_->waits.empty(); }
  template <class T>
  T* column(std::uint32_t index) const {
    return reinterpret_cast<T*>(columns_.get() + index * column_bytes(threads_.size()));
  }
  void prepare_phases();
  void run_phase(std::uint32_t phase, std::uint32_t first, std::uint32_t last);
  /// Returns false if threads are left that cannot go on so.
  bool run_together();
  std::uint32_t release(const translate::Wait& wait, std::uint32_t first, std::uint32_t last);
  void run_alone(Thread& thread);

  /// Gives the lanes their results, if none of them names a lane that has not arrived.
  bool operate_at_once(WarpKind kind, unsigned warp, Lanes arrived);
  void try_warp_operation(const Thread& thread);
  void try_barrier(unsigned id);
  void check_meeting(const Barrier& barrier, const Thread& thread) const;
  void check_barrier(const Barrier& barrier) const;
  void order_barrier(Barrier& barrier);
  Fault deadlock() const;

  Cluster* cluster_ = nullptr;
  Grid* grid_ = nullptr;
  Worker* worker_ = nullptr;
  const Version* version_ = nullptr;
  Pages columns_;
  bool together_ = false;  ///< The first thread's fiber runs the phases of all.
  bool stalled_ = false;   ///< Meanwhile, some thread has turned out to spin.
  Dim3 position_in_cluster_{};
  unsigned first_number_ = 0;
  std::vector<Thread> threads_;
  std::vector<KnownRange> known_;
  std::array<Warp, 32> warps_;
  unsigned warp_count_ = 0;
  std::uint32_t busy_warps_ = 0;  ///< A bit for each that may have a thread to run.
  unsigned current_warp_ = 0;
  std::uint32_t live_ = 0;
  bool has_spinners_ = false;
  std::array<Barrier, barrier_count> barriers_;
  std::uint32_t open_barriers_ = 0;  ///< A bit for each at which some thread has arrived.
  Word skipped_ = 0;                 ///< By the threads that have ended since a barrier last opened.
};

/// Blocks that see each other's shared memory.
struct Cluster {
  Cluster();
  Cluster(const Cluster&) = delete;
  ~Cluster();

  void configure(Grid& grid, Worker& worker, unsigned seat);
  void start(Word rank);
  void arrive(Thread& thread);
  void wait(Thread& thread);
  void leave(const Thread& thread);
  Word thread_count() const { return blocks.size() * volume(grid->launch.block); }
  bool is_shared(Word address) const { return address - address_of(shared.get()) < grid->prototype.shared_size; }

  Grid* grid = nullptr;
  Worker* worker = nullptr;
  std::vector<Block> blocks;
  Pages shared;
  const std::unique_ptr<Copies> copies;
  const std::unique_ptr<Mbarriers> mbarriers;
  const std::unique_ptr<Warpgroups> warpgroups;
  std::unique_ptr<Clocks> clocks;  ///< From `Checks::race` on, as is the next.
  std::unique_ptr<RaceDetector> races;
  std::unique_ptr<UnsetTracker> unset;  ///< With `Checks::strict`.
  Word live = 0;

 private:
  void try_barrier();

  Word arrived_ = 0;
  Word phase_ = 0;
  Clock clock_;
  Clock opened_clock_;
};

}  // namespace cupola::cpu
