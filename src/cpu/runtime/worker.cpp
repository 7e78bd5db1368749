#include "cpu/runtime/worker.hpp"

#include <sched.h>
#include <time.h>

#include <algorithm>
#include <cfenv>

#include "cpu/runtime/settings.hpp"

namespace cupola::cpu {
namespace {

/// For signal handlers and the runtime's own functions, of which printf and the demangler can be greedy.
constexpr Word runtime_stack_bytes = 192 << 10;

/// How long each resident cluster lets a worker wait in vain before it starts another. A lock's holder usually runs on
/// another worker and soon lets go, and then there is no need.
constexpr Word patience_nanoseconds = 50'000;

/// Workers keep their stacks and buffers from launch to launch, whichever host thread runs them.
struct IdleWorkers {
  std::mutex mutex;
  std::vector<std::unique_ptr<Worker>> workers;
};
IdleWorkers& idle = *new IdleWorkers;

/// Another library may have told this thread to flush subnormals.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_;
};

}  // namespace

void Worker::run(Grid& grid, unsigned seat) {
  std::unique_lock lock(idle.mutex);
  if (idle.workers.empty()) idle.workers.push_back(std::make_unique<Worker>());
  std::unique_ptr<Worker> worker = std::move(idle.workers.back());
  idle.workers.pop_back();
  lock.unlock();

  worker->work(grid, seat);
  worker->stacks.trim();
  if (worker->clusters_.size() > 1) worker->clusters_.resize(1);

  lock.lock();
  if (idle.workers.size() <= worker_count()) idle.workers.push_back(std::move(worker));
}

void Worker::size_stacks(const Code& code) {
  const Word growth = code.traits().unbounded_stack ? stack_limit() : 0;
  local_bytes = translate::align_up(code.layout().local_extent() + growth, 4096);
  reserved_stack = runtime_stack_bytes + code.stack_bytes();
  stacks.reset(local_bytes + reserved_stack + (growth == 0 ? 0 : code.stack_bytes() + growth));
}

void Worker::work(Grid& grid, unsigned seat) {
  const DefaultFloatEnvironment environment;
  size_stacks(grid.code);
  resident_ = configured_ = stalled_since_ = 0;
  claimed_ = {};
  Word accounted = abi::nanoseconds();
  while (!grid.stopped() && (resident_ > 0 || start_cluster(grid, seat))) {
    run_round(grid);
    if (!grid.code.is_final()) {
      const Word now = abi::nanoseconds();
      grid.code.account(now - accounted);
      accounted = now;
    }
    if (progressed) {
      stalled_since_ = 0;
    } else {
      wait_for_others(grid, seat);
      accounted = abi::nanoseconds();
    }
  }
}

bool Worker::start_cluster(Grid& grid, unsigned seat) {
  if (claimed_.size == 0) claimed_ = grid.claim();
  if (claimed_.size == 0) return false;
  if (resident_ == clusters_.size()) clusters_.push_back(std::make_unique<Cluster>());
  if (resident_ == configured_) clusters_[configured_++]->configure(grid, *this, seat);
  clusters_[resident_++]->start(claimed_.start++);
  --claimed_.size;
  return true;
}

void Worker::run_round(Grid& grid) {
  progressed = false;
  earliest_wake = ~Word{0};
  for (std::size_t i = 0; i < resident_;) {
    for (Block& block : clusters_[i]->blocks) {
      if (grid.stopped()) return;
      block.resume();
    }
    if (clusters_[i]->live > 0) {
      ++i;
    } else if (--resident_ > 0) {
      std::swap(clusters_[i], clusters_[resident_]);
      grid.leave_another();
    }
  }
}

void Worker::wait_for_others(Grid& grid, unsigned seat) {
  const Word now = abi::nanoseconds();
  if (stalled_since_ == 0) stalled_since_ = now;
  const Word patience = grid.launch.cooperative || earliest_wake > now ? 0 : patience_nanoseconds * resident_;
  if (now - stalled_since_ >= patience) {
    stalled_since_ = now;
    if (grid.admit_another() && start_cluster(grid, seat)) return;
    grid.leave_another();
  }
  if (earliest_wake > now + 100'000) {
    const timespec nap{0, static_cast<long>(std::min<Word>(earliest_wake - now - 50'000, 1'000'000))};
    nanosleep(&nap, nullptr);
  } else {
    sched_yield();
  }
}

}  // namespace cupola::cpu
