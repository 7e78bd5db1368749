#include "python/cuda/unchecked_launches.hpp"

#include <algorithm>
#include <vector>

namespace cupola::python {
namespace {

// A program that waits only through another library never empties the list.
constexpr std::size_t most_launches = 256;

// Never destroyed: kernels may be dropped after the statics are.
std::vector<UncheckedLaunch>& launches = *new std::vector<UncheckedLaunch>;

/// A check releases the GIL, so the list is searched anew after each. Launches made meanwhile are left.
template <class Predicate>
void check_each(CUcontext context, CUstream stream, Predicate matches) {
  for (auto left = std::ranges::count_if(launches, matches); left > 0; --left) {
    const auto found = std::ranges::find_if(launches, matches);
    if (found == launches.end()) return;
    const auto check = std::move(found->check);
    launches.erase(found);
    const ContextScope scope(context);
    check(stream);
  }
}

}  // namespace

void note_unchecked(UncheckedLaunch launch) {
  const auto same = [&](const UncheckedLaunch& each) {
    return each.kernel == launch.kernel && each.context == launch.context && each.stream == launch.stream;
  };
  if (std::ranges::any_of(launches, same)) return;
  if (launches.size() == most_launches) launches.erase(launches.begin());
  launches.push_back(std::move(launch));
}

void forget_unchecked(const std::function<bool(const UncheckedLaunch&)>& matches) { std::erase_if(launches, matches); }

void check_launches(CUstream stream) {
  if (launches.empty()) return;
  CUcontext context = current_handle();
  check_each(context, stream,
             [&](const UncheckedLaunch& each) { return each.context == context && each.stream == stream; });
}

void check_launches(CUcontext context) {
  check_each(context, CU_STREAM_PER_THREAD, [&](const UncheckedLaunch& each) { return each.context == context; });
}

}  // namespace cupola::python
