#include "python/cuda/borrowed.hpp"

#include <deque>
#include <map>

#include "cupola/event.hpp"
#include "driver/driver.hpp"
#include "python/cuda/heap.hpp"

namespace cupola::python {
namespace {

struct Loan {
  Event done;
  nanobind::object objects;
};

/// Each stream's, oldest first. Never destroyed, since it holds Python objects.
auto& loans = *new std::map<CUstream, std::deque<Loan>>;

}  // namespace

void hold_until_done(const Context& context, CUstream stream, nanobind::object objects) {
  release_borrowed();
  const Event done(context);
  CUPOLA_CALL(cuEventRecord, done.handle(), stream);
  loans[stream].push_back({done, std::move(objects)});
}

void release_borrowed() {
  if (loans.empty()) return;
  std::vector<Loan> ended;  // Dropping one can run Python code, so that comes last.
  const RelaxedCapture relaxed;
  for (auto each = loans.begin(); each != loans.end();) {
    std::deque<Loan>& queue = each->second;
    while (!queue.empty() && CUPOLA_TRY(cuEventQuery, queue.front().done.handle()) != CUDA_ERROR_NOT_READY) {
      ended.push_back(std::move(queue.front()));
      queue.pop_front();
    }
    each = queue.empty() ? loans.erase(each) : std::next(each);
  }
}

}  // namespace cupola::python
