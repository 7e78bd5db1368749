#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/ir/parameters.hpp"
#include "compiler/transforms/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// No address space is larger, whatever the launch.
constexpr std::uint64_t extent_limit = std::uint64_t{1} << 60;

/// A view names all its extents, but addresses depend only on those that rows are made of.
bool affects_code(OpOperand& use) {
  auto view = dyn_cast<kernel::ViewOp>(use.getOwner());
  const unsigned axis = use.getOperandNumber() - 1;
  if (!view || axis >= view.getShape().size()) return true;
  const kernel::Layout layout = view.getType().getLayout();
  return layout != kernel::Layout::strided && axis != (layout == kernel::Layout::C ? 0 : view.getShape().size() - 1);
}

void apply_shape(kernel::IndexOp index, const Facts& facts) {
  using enum kernel::Position;
  const kernel::Position position = index.getPosition();
  const bool is_size = position == block_size || position == grid_size;
  const auto& sizes = position == block_size || position == thread ? facts.block : facts.grid;
  const unsigned size = sizes[static_cast<unsigned>(index.getAxis())];
  if (is_size ? size == 0 : size != 1) return;
  ImplicitLocOpBuilder builder(index.getLoc(), index);
  index.replaceAllUsesWith(arith::ConstantIntOp::create(builder, index.getType(), is_size ? size : 0).getResult());
  index.erase();
}

}  // namespace

void apply_launch_facts(ModuleOp module, const Lowered& lowered, const Facts& facts, Facts& assumed) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(lowered.symbol);
  if (!function || lowered.convention != Convention::launch) return;
  assumed.small_grid = facts.small_grid;
  assumed.reach = facts.reach;
  std::vector<std::uint64_t> limits(function.getNumArguments());
  for (const auto& [index, array] : llvm::enumerate(lowered.arrays)) {
    for (unsigned axis = 0; axis < array.rank; ++axis) limits[array.extent(axis)] = extent_limit;
    const bool is_unused = function.getArgument(array.pointer).use_empty() && array.rank < 2;
    if (is_unused && !facts.reach.empty()) assumed.reach[index] = Reach::unbounded;
  }
  auto builder = ImplicitLocOpBuilder::atBlockBegin(UnknownLoc::get(module.getContext()), &function.front());
  for (const KnownBits& fact : facts.parameters) {
    BlockArgument parameter = function.getArgument(fact.parameter);
    if (!parameter.getType().isInteger(fact.size * 8) || llvm::none_of(parameter.getUses(), affects_code)) continue;
    if (fact.exact()) {
      parameter.replaceAllUsesWith(arith::ConstantIntOp::create(builder, parameter.getType(), fact.bits));
      assumed.parameters.push_back(fact);
    } else if (fact.small()) {
      limits[fact.parameter] = small_limit;
      assumed.parameters.push_back({fact.parameter, fact.size, large_bits, 0});
    }
  }
  assumed.grid = facts.grid;
  assumed.block = facts.block;
  if (facts.block != Facts().block) module.walk([&](kernel::IndexOp index) { apply_shape(index, facts); });
  set_parameter_attribute(function, LLVM::LLVMDialect::getRangeAttrName(), [&](BlockArgument parameter) -> Attribute {
    const std::uint64_t limit = limits[parameter.getArgNumber()];
    if (limit == 0) return nullptr;
    const unsigned bits = parameter.getType().getIntOrFloatBitWidth();
    return LLVM::ConstantRangeAttr::get(module.getContext(), APInt(bits, 0), APInt(bits, limit));
  });
}

}  // namespace cupola::compiler
