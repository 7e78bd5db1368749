#include "compiler/analysis/independence.hpp"
#include "compiler/transforms/passes.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {

using namespace mlir;

Remapping::Remapping(ModuleOp module, const BackendRequest& request, BackendResult& result, llvm::LLVMContext& context)
    : module(module),
      function(module.lookupSymbol<LLVM::LLVMFuncOp>(request.lowered.symbol)),
      lowered(request.lowered),
      facts(request.facts),
      mapping(request.options.mapping.value_or(Mapping())),
      sample(request.options.sample),
      result(result),
      context(context) {
  if (facts.block[0] == 0 || facts.knows_grid() || function.getNumArguments() < 3 + !lowered.errors.empty()) return;
  sample.parameters.resize(function.getNumArguments() - 3 - !lowered.errors.empty());
  llvm::append_range(sample.parameters, sample.grid);
}

kernel::ThreadsOp Remapping::threads() const {
  kernel::ThreadsOp first;
  function.walk<WalkOrder::PreOrder>([&](kernel::ThreadsOp found) {
    first = found;
    return WalkResult::interrupt();
  });
  return first;
}

unsigned Remapping::jammed_axes() const {
  unsigned axes = 0;
  for (const Mapping::Axis& axis : mapping.axes) axes |= static_cast<unsigned>(axis.copies() > 1) << axis.logical;
  return axes;
}

void Remapping::tidy() const {
  simplify(module);
  function.walk([](kernel::ThreadsOp threads) {
    structure_region(threads.getBody());
    if (threads.getFirsts().empty()) hoist_uniform(threads);
  });
  simplify(module);
}

void Remapping::remark(std::string words) const {
  if (!llvm::is_contained(result.remarks, words)) result.remarks.push_back(std::move(words));
}

void prove_independence(const Remapping& remapping) {
  const kernel::ThreadsOp threads = remapping.threads();
  if (!threads) return;
  const Accesses accesses = remapping.accesses();
  const std::uint64_t changed = accesses.written | accesses.updated;
  const auto mark = UnitAttr::get(threads->getContext());
  for (const auto& [op, effect, origin, is_plain] : accesses.all) {
    if ((origin.arrays & changed) != 0) {
      op->setAttr(kernel::visible_attribute, mark);
    } else if (isa<kernel::LoadOp>(op) && !origin.own) {
      op->setAttr(kernel::constant_attribute, mark);
    }
  }
  remapping.result.survey.obstacle = find_conflict(threads, accesses, remapping.facts.overlapping);
}

}  // namespace cupola::compiler
