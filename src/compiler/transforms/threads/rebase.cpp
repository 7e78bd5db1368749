#include "compiler/analysis/indices.hpp"
#include "compiler/analysis/intervals.hpp"
#include "compiler/transforms/threads/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// Whether the sum is far from overflow.
bool is_modest(const LinearIndex& index, kernel::ThreadsOp threads) {
  return !index.wraps && llvm::isInt<40>(index.constant) && llvm::all_of(index.terms, [&](const auto& term) {
    const auto& [value, factor] = term;
    return llvm::isInt<24>(factor) &&
           (threads.isUniform(value) ? bits_of(value) <= 32 : threads.getAxisOf(value).has_value());
  });
}

bool rebase(scf::ForOp loop, kernel::ThreadsOp threads) {
  const Value start = loop.getLowerBound();
  const LinearIndex first = LinearIndex::of(start);
  LinearIndex length = LinearIndex::of(loop.getUpperBound());
  if (threads.isUniform(start) || !is_modest(first, threads) || !is_modest(length, threads)) return false;
  length.add(first, -1);
  if (!llvm::all_of(length.terms, [&](const auto& term) { return threads.isUniform(term.first); })) return false;
  Arithmetic b(threads);
  loop.setLowerBound(b.number(0));
  loop.setUpperBound(length.build(b));
  b.setInsertionPointToStart(loop.getBody());
  auto counter = arith::AddIOp::create(b, start, loop.getInductionVar());
  loop.getInductionVar().replaceAllUsesExcept(counter, counter);
  return true;
}

}  // namespace

void rebase_loops(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads) return;
  bool changed = false;
  threads.walk([&](scf::ForOp loop) { changed |= rebase(loop, threads); });
  if (changed) remapping.tidy();
}

}  // namespace cupola::compiler
