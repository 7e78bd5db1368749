#include "compiler/analysis/intervals.hpp"
#include "compiler/transforms/threads/effects.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using Test = Arithmetic::Test;

constexpr unsigned most_tests = 64;

void trim(arith::CmpIOp test, kernel::ThreadsOp threads, Effects& effects) {
  const bool is_mirrored = threads.isUniform(test.getLhs());
  const Value bound = test->getOperand(is_mirrored ? 0 : 1);
  const auto place = as_place(test->getOperand(is_mirrored ? 1 : 0), threads);
  const Test kind = test.getPredicate();
  if (!place || !threads.isUniform(bound) || !llvm::is_contained({Test::slt, Test::sle, Test::sgt, Test::sge}, kind)) {
    return;
  }
  const bool inside = (kind == Test::slt || kind == Test::sle) != is_mirrored;
  if (!effects.is_idle_if(test, !inside)) return;
  const bool bound_is_inside = (kind == Test::sle || kind == Test::sge) == inside;
  Arithmetic b(threads);
  const Value modest = bits_of(bound) < 62 ? bound : b.max(b.min(bound, 4 * small_limit), -4 * small_limit);
  OpOperand& limit = threads.getLimitsMutable()[place->first];
  limit.set(b.min(limit.get(), b.add(modest, bound_is_inside - place->second)));
  test.replaceAllUsesWith(b.truth(inside));
}

}  // namespace

void trim_threads(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads) return;
  Effects effects(remapping, threads);
  unsigned count = 0;
  threads.walk([&](arith::CmpIOp test) {
    if (++count <= most_tests) trim(test, threads, effects);
  });
  for (const auto [axis, limit] : llvm::enumerate(threads.getLimits())) {
    if (constant_of(limit) == 1) threads.getId(axis).replaceAllUsesWith(Arithmetic(threads).number(0));
  }
  remapping.tidy();
}

}  // namespace cupola::compiler
