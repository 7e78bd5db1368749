#include "cpu/debugger/desk.hpp"

namespace cupola::cpu {
namespace {

constexpr auto moment = std::chrono::milliseconds(50);

}  // namespace

debugging::Order Desk::ask(const debugging::Stop& stop, debugging::Handler handler,
                           const std::function<bool(bool)>& gives_up) {
  Question question{stop, handler};
  std::unique_lock lock(mutex_);
  while (!question.answer) {
    if (question_ == nullptr) {
      question_ = &question;
      has_question_ = true;
      changed_.notify_all();
    }
    changed_.wait_for(lock, moment);
    lock.unlock();
    const bool unasked = gives_up(false), asked = unasked && gives_up(true);
    lock.lock();
    if (!question.answer && (question.server ? asked : unasked)) question.answer = {.quits = true};
  }
  if (question_ == &question) {
    question_ = nullptr;
    has_question_ = false;
  }
  changed_.notify_all();
  return *std::move(question.answer);
}

void Desk::dismiss() {
  const std::lock_guard lock(mutex_);
  ++dismissals_;
  changed_.notify_all();
}

void Desk::serve(bool lingers) {
  std::unique_lock lock(mutex_);
  const auto is_open = [&] { return question_ != nullptr && !question_->server && !question_->answer; };
  for (const std::uint64_t before = dismissals_;; lingers = true) {
    if (lingers) changed_.wait_for(lock, moment, [&] { return is_open() || dismissals_ != before; });
    if (!is_open()) return;
    Question* const question = question_;
    question->server = std::this_thread::get_id();
    lock.unlock();
    std::optional<debugging::Order> answer = question->handler(question->stop);
    lock.lock();
    if (question_ != question) return;
    question->server.reset();
    question->answer = std::move(answer);
    if (!question->answer) return;
    changed_.notify_all();
  }
}

bool Desk::is_served_here() const {
  const std::lock_guard lock(mutex_);
  return question_ != nullptr && question_->server == std::this_thread::get_id();
}

}  // namespace cupola::cpu
