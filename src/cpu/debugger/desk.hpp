// Where stopped launches wait for orders, one at a time. Kernels run on small stacks of threads that get no signals, so
// the user is asked by a thread of the program.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "driver/cpu_debugger.hpp"

namespace cupola::cpu {

class Desk {
 public:
  /// For the launch's thread. It gives up, with an order to quit, when `gives_up` says so. That is told whether the
  /// user is being asked.
  debugging::Order ask(const debugging::Stop& stop, debugging::Handler handler,
                       const std::function<bool(bool)>& gives_up);
  /// Tells that a launch has ended.
  void dismiss();

  bool has_question() const { return has_question_; }
  /// Answers stops for as long as one follows another at once. With `lingers`, it waits a moment for the first.
  void serve(bool lingers = false);
  /// Whether the calling thread is within `serve`.
  bool is_served_here() const;

 private:
  struct Question {
    const debugging::Stop& stop;
    debugging::Handler handler;
    std::optional<std::thread::id> server;
    std::optional<debugging::Order> answer;
  };

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Question* question_ = nullptr;
  std::atomic<bool> has_question_ = false;
  std::uint64_t dismissals_ = 0;
};

}  // namespace cupola::cpu
