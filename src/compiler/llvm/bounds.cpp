#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>

#include "compiler/llvm/passes.hpp"
#include "compiler/ptx/target.hpp"

namespace cupola::compiler {

using namespace llvm;

bool KernelBounds::spans_32_bits(const Value* pointer, std::uint64_t step) const {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/0);
  return all_of(objects, [&](const Value* object) {
    const auto* variable = dyn_cast<GlobalVariable>(object);
    if (isa<AllocaInst>(object) || (variable && variable->getAddressSpace() > global_space)) return true;
    const unsigned unit = unit_within_32_bits.lookup(object);
    return unit != 0 && unit <= step;
  });
}

KernelBounds bounds_of(const Function& kernel, const Lowered& lowered, const Facts& assumed) {
  KernelBounds bounds;
  bounds.products.small_grid = assumed.small_grid;
  for (const auto& [array, reach] : zip(lowered.arrays, assumed.reach)) {
    if (reach == Reach::unbounded) continue;
    bounds.unit_within_32_bits[kernel.getArg(array.pointer)] = reach == Reach::bytes32 ? 1 : array.item_size;
    if (array.strided || array.rank < 2) continue;
    auto& shape = bounds.products.shapes.emplace_back();
    for (unsigned axis = 0; axis < array.rank; ++axis) shape.push_back(kernel.getArg(array.extent(axis)));
  }
  return bounds;
}

void assume_global_arguments(Function& kernel) {
  if (kernel.getCallingConv() != CallingConv::PTX_Kernel) return;
  IRBuilder<> builder(&*kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (Argument& argument : kernel.args()) {
    if (argument.getType() != builder.getPtrTy() || argument.hasByValAttr() || argument.use_empty()) continue;
    Value* global = builder.CreateAddrSpaceCast(&argument, builder.getPtrTy(global_space));
    Value* generic = builder.CreateAddrSpaceCast(global, argument.getType());
    argument.replaceUsesWithIf(generic, [&](const Use& use) { return use.getUser() != global; });
  }
}

}  // namespace cupola::compiler
