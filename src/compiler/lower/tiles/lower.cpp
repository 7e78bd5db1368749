#include <llvm/ADT/TypeSwitch.h>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/llvm/chain.hpp"
#include "compiler/lower/tiles/operations.hpp"
#include "compiler/lower/tiles/shared.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

bool is_tile_value(Value value) { return is_tile(value.getType()); }

/// `wgmma` reads shared memory by another path than threads write it.
void publish(Emitter& emitter) {
  if (emitter.uses_wgmma) emitter.run("fence.proxy.async.shared::cta;");
}

void lower(Emitter& emitter, ConvertOp op) {
  Registers registers = emitter.registers_of(op.getSource());
  exchange_tiles(emitter, op, registers);
  emitter.define(op, registers);
}

void lower(Emitter& emitter, AllocateOp op) { emitter.define(op, {emitter.shared_memory(mark_of(op, offset_mark))}); }

void lower(Emitter& emitter, ShareOp op) {
  emitter.define(op, {emitter.shared_memory(mark_of(op, offset_mark))});
  const Layout layout = Layout::of(op.getSource());
  write_tile(emitter, Placement::of(emitter, op), layout, emitter.registers_of(op.getSource()), layout.copies());
  publish(emitter);
}

void lower(Emitter& emitter, ReadOp op) {
  emitter.define(op, read_tile(emitter, Placement::of(emitter, op.getSource()), Layout::of(op)));
}

void lower(Emitter& emitter, SlotOp op) {
  const Value offset = emitter.mul(op.getIndex(), emitter.small(size_of(op.getType())));
  emitter.define(op, {emitter.add(offset, emitter.registers_of(op.getFirst())[0])});
}

void lower(Emitter& emitter, CommitOp /*op*/) { emitter.run("cp.async.commit_group;"); }

void lower(Emitter& emitter, AwaitCopiesOp op) {
  emitter.run(concat("cp.async.wait_group ", op.getPending(), ';'));
  publish(emitter);
  emitter.barrier();
}

void lower(Emitter& emitter, BarrierOp /*op*/) { emitter.barrier(); }
void lower(Emitter& emitter, LeaderOp op) { op.replaceAllUsesWith(emitter.equal(emitter.thread, emitter.small(0))); }
void lower(Emitter& /*emitter*/, AssumeOp op) { op.replaceAllUsesWith(op.getValue()); }

/// A kernel on an older GPU starts only when the one before it has ended.
void lower_grid_order(Emitter& emitter, Operation* op) {
  if (emitter.tiling.sm >= 90)
    emitter.run(isa<AwaitGridOp>(op) ? "griddepcontrol.wait;" : "griddepcontrol.launch_dependents;");
}

void expand_arguments(Emitter& emitter, Block* block) {
  for (const BlockArgument argument : llvm::filter_to_vector(block->getArguments(), is_tile_value)) {
    Registers registers(1U << std::popcount(Layout::of(argument).registers()));
    for (Value& value : registers) value = block->addArgument(element_of(argument), argument.getLoc());
    emitter.define(argument, registers);
  }
}

void expand_operands(Emitter& emitter, BlockOperand& edge) {
  MutableOperandRange passed = passed_along(edge);
  SmallVector<Value> values = passed.getAsOperandRange();
  llvm::erase_if(values, is_tile_value);
  for (const Value tile : llvm::make_filter_range(passed.getAsOperandRange(), is_tile_value)) {
    llvm::append_range(values, emitter.registers_of(tile));
  }
  passed.assign(values);
}

/// False for an operation that stays.
bool lower_any(Emitter& emitter, Rings& rings, Operation* op) {
  if (!isa_and_present<TileDialect>(op->getDialect()) && !is_elementwise(op)) return false;
  llvm::TypeSwitch<Operation*>(op)
      .Case<IotaOp, ArrangeOp, ExtractOp, ReduceOp, ScanOp, LoadOp, StoreOp, CopyOp, ProductOp, AwaitProductsOp, TurnOp,
            ConvertOp, AllocateOp, ShareOp, ReadOp, SlotOp, CommitOp, AwaitCopiesOp, BarrierOp, LeaderOp, AssumeOp>(
          [&](auto each) { lower(emitter, each); })
      .Case<PartWarpsOp, EnterRoleOp, FetchOp, ReleaseOp>([&](auto each) { rings.lower(each); })
      .Case<GatherOp, ScatterOp, AtomicOp, SwapOp, CopyElementsOp>(
          [&](Operation* each) { lower_elements(emitter, each); })
      .Case<AwaitGridOp, AdmitGridOp>([&](Operation* each) { lower_grid_order(emitter, each); })
      .Case([](NextBlockOp) {})
      .Default([&](Operation* each) { lower_elementwise(emitter, each); });
  return true;
}

/// The assembler shares out the registers by these.
void describe_block(Emitter& emitter, unsigned threads, bool orders_grids) {
  LLVM::LLVMFuncOp function = emitter.tiling.function;
  SmallVector<Attribute> attributes;
  if (const ArrayAttr given = function.getPassthroughAttr()) llvm::append_range(attributes, given);
  attributes.push_back(emitter.getStrArrayAttr({"nvvm.maxntid", concat(threads, ",1,1")}));
  if (emitter.is_specialized) {
    attributes.push_back(emitter.getStrArrayAttr({"nvvm.minctasm", concat(mark_of(function, residents_mark, 1))}));
  }
  if (orders_grids) attributes.push_back(emitter.getStringAttr(orders_grids_attribute));
  function.setPassthroughAttr(emitter.getArrayAttr(attributes));
  function->removeAttr(residents_mark);
  emitter.tiling.result.tiles.threads = threads;
}

}  // namespace

void lower_tiles(const Tiling& tiling) {
  const std::vector<Block*> backwards = in_post_order(tiling.body());
  SmallVector<Operation*> ops;
  for (Block* block : llvm::reverse(backwards)) llvm::append_range(ops, llvm::make_pointer_range(*block));
  Emitter emitter(tiling);
  // The passes before have put branches and loops ahead of the kernel's own start.
  for (LLVM::AllocaOp stack : tiling.all<LLVM::AllocaOp>()) {
    stack.getArraySizeMutable().set(emitter.clone(*stack.getArraySize().getDefiningOp())->getResult(0));
    stack->moveAfter(stack.getArraySize().getDefiningOp());
  }
  Rings rings(emitter);
  if (!tiling.is_part()) {
    describe_block(emitter, (tiling.warps() + rings.extra_warps) << lane_bits,
                   llvm::any_of(ops, llvm::IsaPred<AwaitGridOp, AdmitGridOp>));
  }
  for (Block* block : backwards) expand_arguments(emitter, block);

  SmallVector<Operation*> lowered;
  for (Operation* op : ops) {
    emitter.setInsertionPoint(op);
    emitter.setLoc(op->getLoc());
    for (BlockOperand& edge : op->getBlockOperands()) expand_operands(emitter, edge);
    if (lower_any(emitter, rings, op)) lowered.push_back(op);
  }
  for (Operation* op : llvm::reverse(lowered)) op->erase();
  for (Block* block : backwards) block->eraseArguments(is_tile_value);
}

}  // namespace cupola::compiler::tile
