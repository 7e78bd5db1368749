#include "cupola/handle.hpp"

#include <atomic>
#include <stdexcept>

#include "support/text.hpp"

namespace cupola {
namespace {

std::atomic<void* (*)()> enter_hook;
std::atomic<void (*)(void*)> leave_hook;

}  // namespace

void detail::throw_closed(const char* kind) { throw std::runtime_error(concat("this ", kind, " has been closed")); }

BlockingScope::BlockingScope() noexcept {
  const auto enter = enter_hook.load(std::memory_order_acquire);
  token_ = enter ? enter() : nullptr;
}

BlockingScope::~BlockingScope() {
  if (token_) leave_hook.load(std::memory_order_relaxed)(token_);
}

void BlockingScope::set_hooks(void* (*enter)(), void (*leave)(void*)) noexcept {
  leave_hook = leave;
  enter_hook = enter;
}

}  // namespace cupola
