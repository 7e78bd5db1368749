#include "cpu/runtime/pool.hpp"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "cpu/engine.hpp"

namespace cupola::cpu {
namespace {

class Pool {
 public:
  /// Never destroyed: its threads outlive the process's destructors.
  static Pool& instance() {
    static Pool& pool = *new Pool;
    return pool;
  }

  void run(Job& job, unsigned helpers) {
    Offer offer{job, helpers};
    std::unique_lock lock(mutex_);
    offers_.push_back(&offer);
    lock.unlock();
    offered_.notify_one();
    job.work(0);
    lock.lock();
    std::erase(offers_, &offer);
    finished_.wait(lock, [&] { return offer.working == 0; });
  }

 private:
  struct Offer {
    Job& job;
    unsigned seats;
    unsigned taken = 0;
    unsigned working = 0;
  };

  Pool() {
    // Signals are for the program's own threads. A thread that cannot start is only a helper fewer.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (unsigned i = 1; i < worker_count(); ++i) {
      pthread_t thread;
      if (pthread_create(&thread, nullptr, [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); }, this) != 0)
        break;
      pthread_setname_np(thread, "cupola-cpu");
      pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      offered_.wait(lock, [&] { return !offers_.empty(); });
      Offer& offer = **std::min_element(offers_.begin(), offers_.end(),
                                        [](const Offer* a, const Offer* b) { return a->taken < b->taken; });
      const unsigned seat = ++offer.taken;
      ++offer.working;
      if (seat == offer.seats) std::erase(offers_, &offer);
      const bool more = !offers_.empty();
      lock.unlock();
      // Each helper wakes two more, so a short launch disturbs few threads and a long one soon has them all.
      for (int i = 0; more && i < 2; ++i) offered_.notify_one();
      offer.job.work(seat);
      lock.lock();
      std::erase(offers_, &offer);
      if (--offer.working == 0) finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  std::vector<Offer*> offers_;
};

}  // namespace

void run_job(Job& job, unsigned helpers) { helpers == 0 ? job.work(0) : Pool::instance().run(job, helpers); }

}  // namespace cupola::cpu
