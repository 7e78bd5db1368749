#include "compiler/analysis/tiles/dependence.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/parameters.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;
using kernel::Position;

bool has_equal_blocks(const Tiling& tiling) {
  const Dependence on_block(tiling.function, [](Operation* op) {
    auto index = dyn_cast<kernel::IndexOp>(op);
    return index && index.getPosition() == Position::block;
  });
  return llvm::none_of(tiling.all<FetchOp>(), [&](FetchOp fetch) { return on_block.controls(fetch); });
}

/// Blocks that take turns cannot wait for each other, nor tell the next kernel that all have got somewhere.
bool has_lone_blocks(const Tiling& tiling) {
  const auto check = [](Operation* op) {
    const auto access = Elements::of(op);
    const bool may_wait = access && access->order != Order::weak && !op->use_empty();
    return may_wait || isa<AdmitGridOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !tiling.function->walk(check).wasInterrupted();
}

/// The block with this number, where x changes fastest.
SmallVector<Value> block_at(Arithmetic& builder, Value number, ValueRange grid) {
  SmallVector<Value> block;
  for (unsigned axis = 0; axis < 2; ++axis) {
    block.push_back(arith::RemUIOp::create(builder, number, grid[axis]));
    number = arith::DivUIOp::create(builder, number, grid[axis]);
  }
  block.push_back(number);
  return block;
}

}  // namespace

void loop_over_blocks(const Tiling& tiling) {
  if (tiling.all<FetchOp>().empty() || !has_equal_blocks(tiling) || !has_lone_blocks(tiling)) return;
  tiling.result.tiles.is_persistent = true;
  LLVM::LLVMFuncOp function = tiling.function;
  const auto indices = tiling.all<kernel::IndexOp>();
  const Type i32 = IntegerType::get(function.getContext(), 32);
  for (unsigned axis = 0; axis < 3; ++axis) insert_parameter(function, function.getNumArguments(), i32);
  const ValueRange grid = function.getArguments().take_back(3);

  Block* entry = &function.front();
  Block* first = entry->splitBlock(entry->begin());
  auto at_end = OpBuilder::atBlockEnd(entry);
  Arithmetic builder(LLVM::ReturnOp::create(at_end, first->front().getLoc(), ValueRange()));
  const auto launched = [&](Position position) -> Value {
    return kernel::IndexOp::create(builder, i32, position, kernel::Axis::x);
  };
  const Value count = builder.mul(builder.mul(grid[0], grid[1]), grid[2]);
  auto loop = scf::WhileOp::create(builder, i32, launched(Position::block));
  Block* test = builder.createBlock(&loop.getBefore(), {}, i32, builder.getLoc());
  scf::ConditionOp::create(builder, builder.compare(Arithmetic::Test::ult, test->getArgument(0), count),
                           test->getArguments());

  const Value number = builder.createBlock(&loop.getAfter(), {}, i32, builder.getLoc())->getArgument(0);
  const SmallVector<Value> place = block_at(builder, number, grid);
  Region& work = scf::ExecuteRegionOp::create(builder, TypeRange()).getRegion();
  NextBlockOp::create(builder);
  scf::YieldOp::create(builder, builder.add(number, launched(Position::grid_size)));
  work.getBlocks().splice(work.end(), function.getBlocks(), first->getIterator(), function.end());
  for (Block& block : work) {
    if (!isa<LLVM::ReturnOp>(block.back())) continue;
    block.back().erase();
    builder.setInsertionPointToEnd(&block);
    scf::YieldOp::create(builder);
  }
  for (kernel::IndexOp index : indices) {
    const auto axis = static_cast<unsigned>(index.getAxis());
    index.replaceAllUsesWith(index.getPosition() == Position::block ? place[axis] : grid[axis]);
    index.erase();
  }
}

}  // namespace cupola::compiler::tile
