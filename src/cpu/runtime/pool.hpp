// The host threads that help with launches.
#pragma once

namespace cupola::cpu {

class Job {
 public:
  /// Takes work until none is left. The threads that do so at once have different seats, counted from 0.
  virtual void work(unsigned seat) noexcept = 0;

 protected:
  ~Job() = default;
};

/// Works on the job with up to `helpers` idle threads of the pool, and returns when all of them have finished. The
/// caller needs no help, so a job is never held up by others that occupy the pool.
void run_job(Job& job, unsigned helpers);

}  // namespace cupola::cpu
