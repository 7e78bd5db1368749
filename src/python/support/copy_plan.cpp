#include "python/support/copy_plan.hpp"

#include <algorithm>
#include <cstring>

namespace cupola::python {
namespace {

void copy_row(std::uintptr_t target, std::uintptr_t source, CopyPlan::Loop loop, auto width) {
  for (std::int64_t i = 0; i < loop.count; ++i, target += loop.target_step, source += loop.source_step) {
    std::memcpy(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), width);
  }
}

void copy_loops(const CopyPlan& plan, unsigned depth, std::uintptr_t target, std::uintptr_t source) {
  const CopyPlan::Loop loop = depth == 0 ? CopyPlan::Loop{1, 0, 0} : plan.loops[depth - 1];
  if (depth > 1) {
    for (std::int64_t i = 0; i < loop.count; ++i) {
      copy_loops(plan, depth - 1, target + i * loop.target_step, source + i * loop.source_step);
    }
  } else if (plan.width == 4) {
    copy_row(target, source, loop, std::integral_constant<std::size_t, 4>{});
  } else if (plan.width == 8) {
    copy_row(target, source, loop, std::integral_constant<std::size_t, 8>{});
  } else {
    copy_row(target, source, loop, plan.width);
  }
}

}  // namespace

CopyPlan::CopyPlan(const ArrayLayout& to, const ArrayLayout& from)
    : target(to.data), source(from.data), width(to.item->size) {
  Loop sorted[max_rank];
  unsigned count = 0;
  for (unsigned i = 0; i < to.rank; ++i) {
    Loop loop{to.axis[i].extent, to.axis[i].stride, from.axis[i].stride};
    if (loop.target_step <= 0) {  // Start from the other end. Where all land in one place, the last item wins.
      target += (loop.count - 1) * loop.target_step;
      source += (loop.count - 1) * loop.source_step;
      loop = {loop.count, -loop.target_step, -loop.source_step};
    }
    if (loop.count > 1 && loop.target_step != 0) sorted[count++] = loop;
  }
  std::sort(sorted, sorted + count, [](const Loop& a, const Loop& b) { return a.target_step < b.target_step; });

  for (const Loop& loop : std::span(sorted, count)) {
    Loop* inner = depth > 0 ? &loops[depth - 1] : nullptr;
    if (!inner && loop.target_step == width && loop.source_step == width) {
      width *= loop.count;
    } else if (inner && loop.target_step == inner->count * inner->target_step &&
               loop.source_step == inner->count * inner->source_step) {
      inner->count *= loop.count;
    } else {
      loops[depth++] = loop;
    }
  }
}

void copy_on_host(const CopyPlan& plan) { copy_loops(plan, plan.depth, plan.target, plan.source); }

}  // namespace cupola::python
