#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/Math/IR/Math.h>

#include "compiler/analysis/origins.hpp"
#include "compiler/analysis/tiles/dependence.hpp"
#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ptx/address_space.hpp"
#include "compiler/ptx/architectures.hpp"
#include "compiler/team.hpp"
#include "compiler/transforms/passes.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;
using kernel::TeamOp;
using kernel::ViewOp;

/// Below so many items, the parts of a product have the least size, so that more warps get one.
constexpr std::int64_t items_for_wide_parts = std::int64_t{64} * 64;
constexpr std::int64_t narrow_part = 16, wide_part = 32;

ViewOp view_in(Value array) { return array.getDefiningOp<ViewOp>(); }

/// 0 unless it is a constant.
std::int64_t extent_of(Value array, unsigned axis) { return constant_of(view_in(array).getShape()[axis]).value_or(0); }

/// Whether threads may get different results from the same operands.
bool is_personal(Operation* op, const Origins& origins) {
  if (auto index = dyn_cast<kernel::IndexOp>(op)) return index.getPosition() == kernel::Position::thread;
  if (isa<kernel::LoadOp>(op)) return origins.of(op->getOperand(0)).own || origins.of(op->getOperand(0)).unknown;
  if (isa<TeamOp, kernel::TallyOp>(op)) return false;
  const bool is_known =
      isa_and_present<arith::ArithDialect, math::MathDialect, kernel::KernelDialect, LLVM::LLVMDialect>(
          op->getDialect());
  return !is_known || !isMemoryEffectFree(op) || isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp>(op);
}

/// Whether new memory is written in one place only, and cannot outlive the next time that it is made.
bool is_only_read(kernel::AllocateOp memory) {
  llvm::SetVector<Value> names;
  names.insert(memory);
  Block* filling = nullptr;
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (OpOperand& use : names[i].getUses()) {
      Operation* user = use.getOwner();
      if (isa<ViewOp, kernel::AddressOp, LLVM::GEPOp, arith::SelectOp>(user)) {
        names.insert(user->getResult(0));
      } else if (isa<scf::YieldOp>(user) && isa<scf::IfOp, scf::ExecuteRegionOp>(user->getParentOp())) {
        names.insert(user->getParentOp()->getResult(use.getOperandNumber()));
      } else if (isa<kernel::StoreOp>(user) && use.getOperandNumber() == 0) {
        if (filling && filling != user->getBlock()) return false;
        filling = user->getBlock();
      } else if (!isa<kernel::LoadOp, kernel::NeedsCopyOp, TeamOp, LLVM::ICmpOp, LLVM::PtrToIntOp>(user)) {
        return false;
      }
    }
  }
  return true;
}

/// The bytes that further arrays of fixed size can have.
std::int64_t free_shared_memory(ModuleOp module, const BackendRequest& request) {
  const DataLayout layout(module);
  std::int64_t used = 0;
  for (LLVM::GlobalOp global : module.getOps<LLVM::GlobalOp>()) {
    if (global.getAddrSpace() != shared_space) continue;
    used += static_cast<std::int64_t>(layout.getTypeSize(global.getType()) + global.getAlignment().value_or(1));
  }
  const std::int64_t whole = shared_limit_of(sm_number(request.options.arch)) - request.lowered.moved_shared_bytes;
  return std::min(static_shared_limit, whole) - used;
}

/// Has the warps take turns at the parts of a product.
class WarpProduct {
 public:
  WarpProduct(TeamOp op, Format format)
      : op_(op),
        builder_(op),
        format_(format),
        rows_(extent_of(op.getArray(), 0)),
        columns_(extent_of(op.getArray(), 1)),
        side_(rows_ * columns_ < items_for_wide_parts ? narrow_part : wide_part),
        step_(std::int64_t{1} << step_bits_of(format)) {
    op.getContext()->loadDialect<TileDialect>();
  }

  /// Has the block meet first. Returns whether it has a whole warp, and has lost no thread to an exception.
  Value build(const BackendRequest& request, BackendResult& result) {
    const auto in_warps = [&](Value threads) {
      return builder_.floor_div(builder_.resize(threads, builder_.getI64Type()), 1 << lane_bits);
    };
    const Value threads = builder_.block_volume();
    const Value present =
        kernel::TallyOp::create(builder_, builder_.getI32Type(), kernel::Tally::count, builder_.truth(true));
    const Value warp = in_warps(builder_.thread_rank());
    const Value warps = builder_.select(builder_.equal(present, threads), in_warps(threads), 0);
    const std::int64_t across = llvm::divideCeilSigned(columns_, side_);
    Operation* part = nullptr;
    builder_.when(builder_.less(warp, warps), [&] {
      builder_.loop(warp, llvm::divideCeilSigned(rows_, side_) * across, warps, [&](Value index) {
        const Value row = builder_.mul(builder_.floor_div(index, across), side_);
        part = build_part(row, builder_.mul(builder_.floor_mod(index, across), side_));
      });
    });
    const Tiling tiling(part, request, result);
    for (const auto pass : {describe_rows_of_accesses, plan_products, assign_layouts, lower_tiles}) pass(tiling);
    part->removeAttr(kernel_attribute);
    builder_.setInsertionPoint(op_);
    return builder_.less(0, warps);
  }

 private:
  bool is_whole(Value array, ArrayRef<std::int64_t> shape) const {
    const auto divides = [&](unsigned axis) {
      return extent_of(array, axis) != 0 && extent_of(array, axis) % shape[axis] == 0;
    };
    return divides(0) && divides(1);
  }

  Value load(Value array, ValueRange corner, ArrayRef<std::int64_t> shape) {
    const Type tile = VectorType::get({shape[0] * shape[1]}, view_in(array).getType().getItem());
    return LoadOp::create(builder_, tile, array, corner, shape, 0, false, is_whole(array, shape));
  }

  Operation* build_part(Value row, Value column) {
    auto part = scf::ExecuteRegionOp::create(builder_, TypeRange());
    part->setAttr(kernel_attribute, builder_.getDictionaryAttr({{"warps", builder_.getI64IntegerAttr(1)}}));
    const Value left = op_.getFactors()[0], right = op_.getFactors()[1], out = op_.getArray();
    const Type item = view_in(out).getType().getItem();
    const Type element = item.isF64() ? item : item.isFloat() ? Type(builder_.getF32Type()) : builder_.getI32Type();
    const Type sums = VectorType::get({side_ * side_}, element);
    const Location where = builder_.getLoc();
    Block* start = builder_.createBlock(&part.getRegion());
    Block* round = builder_.createBlock(&part.getRegion(), {}, {builder_.getI64Type(), sums}, {where, where});
    Block* end = builder_.createBlock(&part.getRegion());

    builder_.setInsertionPointToEnd(start);
    const Value zeros =
        SplatOp::create(builder_, sums, arith::ConstantOp::create(builder_, builder_.getZeroAttr(element)));
    cf::BranchOp::create(builder_, round, ValueRange{builder_.number(0), zeros});

    builder_.setInsertionPointToEnd(round);
    const Value k = round->getArgument(0), a = load(left, {row, k}, {side_, step_});
    const Value b = load(right, {k, column}, {step_, side_}), next = builder_.add(k, step_);
    Value total = ProductOp::create(builder_, sums, a, format_, b, format_, round->getArgument(1),
                                    ArrayRef<std::int64_t>{1, side_, side_, step_});
    cf::CondBranchOp::create(builder_, builder_.less(next, view_in(left).getShape()[1]), round, ValueRange{next, total},
                             end, ValueRange());

    builder_.setInsertionPointToEnd(end);
    if (const Type narrow = VectorType::get({side_ * side_}, item); narrow != sums) {
      total = item.isFloat() ? Value(arith::TruncFOp::create(builder_, narrow, total))
                             : arith::TruncIOp::create(builder_, narrow, total);
    }
    const std::int64_t shape[] = {side_, side_};
    StoreOp::create(builder_, out, ValueRange{row, column}, shape, total, is_whole(out, shape));
    scf::YieldOp::create(builder_);
    return part;
  }

  TeamOp op_;
  Arithmetic builder_;
  const Format format_;
  const std::int64_t rows_, columns_, side_, step_;
};

/// The operations whose arrays the whole block can fill together. The products among them get their shared memory.
DenseSet<Operation*> choose_teams(LLVM::LLVMFuncOp kernel, const BackendRequest& request) {
  const Origins origins(kernel, request.lowered.arrays);
  const Dependence on_thread(kernel, [&](Operation* op) { return is_personal(op, origins); }, /*rejoins=*/true);
  std::int64_t room = free_shared_memory(kernel->getParentOfType<ModuleOp>(), request);
  DenseSet<Operation*> chosen;
  kernel.walk([&](TeamOp op) {
    const auto is_shared = [&](Value array) {
      return !on_thread.reaches(array) && origins.of(array) == Origin{.shared = true};
    };
    if (on_thread.controls(op) || !llvm::all_of(op.getFactors(), is_shared)) return;
    if (op.getFactors().empty()) {
      if (!on_thread.reaches(op.getArray())) chosen.insert(op);
      return;
    }
    auto memory = view_in(op.getArray()).getData().getDefiningOp<kernel::AllocateOp>();
    const std::int64_t size = memory ? constant_of(memory.getSize()).value_or(0) : 0;
    const std::int64_t padded = size + std::int64_t{wide_access};
    if (size <= 0 || padded > room || !is_only_read(memory)) return;
    room -= padded;
    Arithmetic builder(memory);
    memory.replaceAllUsesWith(view_in(builder.shared_array(builder.getI8Type(), size)).getData());
    chosen.insert(op);
  });
  return chosen;
}

}  // namespace

void form_teams(ModuleOp module, const BackendRequest& request, BackendResult& result) {
  if (!module.walk([](TeamOp) { return WalkResult::interrupt(); }).wasInterrupted()) return;
  if (!request.options.optimize) {  // What a program means does not depend on that.
    simplify(module);
    structure_control_flow(module);
  }
  simplify(module);
  auto kernel = module.lookupSymbol<LLVM::LLVMFuncOp>(request.lowered.symbol);
  const auto chosen = kernel->hasAttr("nvvm.kernel") ? choose_teams(kernel, request) : DenseSet<Operation*>();
  SmallVector<TeamOp> all;
  module.walk([&](TeamOp op) { all.push_back(op); });
  for (TeamOp op : all) {
    Arithmetic builder(op);
    const auto answer = [&](Team team) -> Value {
      return arith::ConstantIntOp::create(builder, static_cast<int>(team), 32);
    };
    Value team = answer(chosen.contains(op) ? Team::shares : Team::alone);
    if (const auto format = symbolizeFormat(op.getFormat().value_or("")); format && chosen.contains(op)) {
      const Value has_warp = WarpProduct(op, *format).build(request, result);
      team = builder.select(has_warp, answer(Team::done), team);
    } else if (chosen.contains(op)) {
      kernel::BarrierOp::create(builder);
    }
    op.replaceAllUsesWith(team);
    op.erase();
  }
}

}  // namespace cupola::compiler::tile
