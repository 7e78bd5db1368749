#include "runtime/waiters.hpp"

#include <cupola/capture.hpp>
#include <cupola/event.hpp>
#include <cupola/work.hpp>
#include <map>
#include <thread>

#include "core/lock.hpp"
#include "driver/driver.hpp"

namespace cupola::runtime {
namespace {

constexpr std::size_t most_unchecked = 64;

/// An event behind the last such launch of each stream. The thread tells per-thread streams apart.
struct Waiters {
  std::mutex mutex;
  std::map<std::tuple<ContextId, CUstream, std::thread::id>, Event> events;

  /// False if that leaves none in the context.
  bool drop_finished(ContextId context) {
    const CaptureRelaxed relaxed;
    bool is_left = false;
    std::erase_if(events, [&](const auto& entry) {
      if (std::get<0>(entry.first) != context) return entry.second.context().is_lost();
      const bool runs = CUPOLA_TRY(cuEventQuery, entry.second.handle()) == CUDA_ERROR_NOT_READY;
      is_left |= runs;
      return !runs;
    });
    return is_left;
  }
};

/// Never destroyed: other threads may launch while the process exits.
Waiters& waiters() {
  static auto& instance = *new Waiters;
  return instance;
}

}  // namespace

void note_waiter(ContextId context, CUstream stream) noexcept {
  try {
    if (is_capturing(stream)) return;
    const std::lock_guard lock(waiters().mutex);
    if (waiters().events.size() >= most_unchecked) waiters().drop_finished(context);
    const std::tuple key(context, stream, std::this_thread::get_id());
    if (!waiters().events.contains(key)) waiters().events.emplace(key, Context::require_current());
    (void)CUPOLA_TRY(cuEventRecord, waiters().events.at(key).handle(), stream);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a context that has failed loads nothing either.
  }
}

bool has_waiter(ContextId context) {
  const BlockingLock lock(waiters().mutex);
  return waiters().drop_finished(context);
}

}  // namespace cupola::runtime
