#include "compiler/analysis/independence.hpp"

#include <llvm/IR/Attributes.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/Support/ModRef.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/analysis/ownership.hpp"
#include "compiler/analysis/spread.hpp"
#include "compiler/backend/facts.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/reader.hpp"
#include "compiler/ptx/address_space.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using Effect = Access::Effect;

/// Longer kernels would take seconds to compile for each mapping.
constexpr unsigned most_operations = 6000;
constexpr unsigned most_stores_compared = 64;

Obstacle obstacle_at(Operation* op, StringRef reason) {
  const auto where = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!where || where.getFilename() == mlir_source_name) {
    // An address is taken at the function's start, on no line. The use that is listed last was the first.
    Operation* user = nullptr;
    for (Operation* each : op->getUsers()) user = each;
    return user && isa<LLVM::AddressOfOp, LLVM::AddrSpaceCastOp>(op) ? obstacle_at(user, reason)
                                                                     : Obstacle{reason.str()};
  }
  return {reason.str(), where.getFilename().str(), where.getLine()};
}

bool takes_pointer(Operation* op) { return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<LLVM::LLVMPointerType>); }

/// Only users' MLIR has other types and other control flow.
bool is_foreign(Operation* op) {
  const auto is_foreign_type = [](Type type) {
    return isa<IndexType, ShapedType>(type) || (type.isInteger() && type.getIntOrFloatBitWidth() > 64);
  };
  if (llvm::any_of(op->getOperandTypes(), is_foreign_type) || llvm::any_of(op->getResultTypes(), is_foreign_type)) {
    return true;
  }
  if (auto memory = dyn_cast<LLVM::AllocaOp>(op)) return !constant_of(memory.getArraySize());
  if (auto loop = dyn_cast<scf::ForOp>(op)) return !loop.getStep().getType().isInteger(64) || loop.getUnsignedCmp();
  return (op->getNumRegions() != 0 || op->getNumSuccessors() != 0) &&
         !isa<scf::IfOp, scf::WhileOp, scf::ExecuteRegionOp, cf::BranchOp, cf::CondBranchOp>(op);
}

/// One without operands reads a special register.
bool only_computes(LLVM::CallIntrinsicOp call, llvm::LLVMContext& context) {
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(call.getIntrin());
  if (id == llvm::Intrinsic::not_intrinsic || call->getNumOperands() == 0 || takes_pointer(call)) return false;
  const llvm::AttributeSet attributes = llvm::Intrinsic::getFnAttributes(context, id);
  return attributes.getMemoryEffects().doesNotAccessMemory() && !attributes.hasAttribute(llvm::Attribute::Convergent);
}

/// Empty if nothing binds it.
StringRef what_binds(Operation* op, const SymbolTable& symbols, llvm::LLVMContext& context) {
  using namespace kernel;
  constexpr StringRef special = "it uses the warp or the hardware directly";
  if (is_foreign(op)) return "it has MLIR that only LLVM can follow";
  if (isa<BarrierOp, TallyOp>(op)) return "the block waits at a barrier";
  if (isa<WarpBarrierOp, ShuffleOp>(op)) return "the lanes of a warp work together";
  if (isa<FenceOp, ObserveOp>(op)) return "a thread orders its accesses for others";
  if (isa<CompareAndSwapOp>(op) || (isa<AtomicOp>(op) && !op->use_empty())) return "the result of an atomic is used";
  if (auto update = dyn_cast<AtomicOp>(op); update && update.getKind() == Update::exchange) {
    return "the order of atomic exchanges matters";
  }
  if (auto memory = dyn_cast<AllocateOp>(op)) {
    const bool is_on_stack = constant_of(memory.getSize()).value_or(INT64_MAX) <= largest_on_stack;
    return is_on_stack ? "" : "a thread makes an array that may be on the heap";
  }
  if (auto global = dyn_cast<LLVM::AddressOfOp>(op)) {
    return global.getType().getAddressSpace() == shared_space ? "it uses shared memory" : "";
  }
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op)) {
    const bool is_pure =
        !assembly.getHasSideEffects() && assembly.getAsmString().find_first_of("%[") == StringRef::npos;
    return is_pure && op->getNumOperands() != 0 ? "" : "it has PTX that may concern other threads";
  }
  if (auto call = dyn_cast<LLVM::CallIntrinsicOp>(op)) return only_computes(call, context) ? StringRef() : special;
  if (auto call = dyn_cast<LLVM::CallOp>(op); call && !is_arithmetic(op)) {
    auto callee = symbols.lookup<LLVM::LLVMFuncOp>(call.getCallee().value_or(""));
    if (callee && callee.getName() == "vprintf") return "it prints";
    return callee && !callee.isExternal() && !takes_pointer(op) ? "" : "it calls a function that is not inlined";
  }
  const bool is_known = is_arithmetic(op) ||
                        isa_and_present<KernelDialect, scf::SCFDialect, cf::ControlFlowDialect>(op->getDialect()) ||
                        isa<LLVM::LoadOp, LLVM::StoreOp, LLVM::MemcpyOp, LLVM::AllocaOp, LLVM::UnreachableOp>(op);
  return is_known ? StringRef() : special;
}

/// The item of an argument that holds what an access touches.
std::optional<Item> item_of(const Access& access) {
  Value pointer;
  if (auto named = dyn_cast<kernel::ItemOp>(access.op)) {
    Item item = Indices::item_of(named);
    if (!item.view.getData().getDefiningOp()) return item;
    pointer = item.view.getData();
  } else if (isa<LLVM::LoadOp, LLVM::StoreOp, LLVM::MemcpyOp>(access.op)) {
    pointer = access.op->getOperand(isa<LLVM::MemcpyOp>(access.op) == (access.effect == Effect::read) ? 1 : 0);
  } else {
    return std::nullopt;
  }
  while (auto step = pointer.getDefiningOp<LLVM::GEPOp>()) pointer = step.getBase();
  auto record = pointer.getDefiningOp<kernel::AddressOp>();
  if (!record || kernel::view_of(record).getType().getItem().isIntOrFloat()) return std::nullopt;
  return Indices::item_of(record);
}

bool is_same_view(kernel::ViewOp a, kernel::ViewOp b) {
  return a.getType() == b.getType() && llvm::equal(a->getOperands(), b->getOperands());
}

/// The accesses of one array that the launch changes.
class ChangedArray {
 public:
  ChangedArray(kernel::ThreadsOp threads, ArrayRef<const Access*> accesses) : threads_(threads), accesses_(accesses) {
    had_order_ = threads.getAbsorbed() != 0;
    for (const Access* access : accesses) {
      auto item = item_of(*access);
      if (!item || !threads.isUniform(item->view.getData())) return;
      if (!items_.empty() && !is_same_view(items_.front().view, item->view)) return;
      items_.push_back(*std::move(item));
    }
  }

  Obstacle conflict() {
    if (all_are(Effect::update) && (!had_order_ || is_one_update())) return {};
    if (items_.size() == accesses_.size() && is_owned()) return {};
    // Several threads may store to one item, as they may in any launch, so long as one store is as good as another.
    if (all_are(Effect::write) && !had_order_ && is_any_order_good()) return {};
    const auto* read = llvm::find_if(accesses_, [](const Access* access) { return access->effect == Effect::read; });
    if (read != accesses_.end()) return obstacle_at((*read)->op, "a thread may read an item that another writes");
    return obstacle_at(accesses_.back()->op, "several threads may write one item");
  }

 private:
  bool all_are(Effect effect) const {
    return llvm::all_of(accesses_, [&](const Access* access) { return access->effect == effect; });
  }

  bool is_one_update() const {
    return llvm::all_equal(
        llvm::map_range(accesses_, [](const Access* access) { return cast<kernel::AtomicOp>(access->op).getKind(); }));
  }

  /// The items of a strided array may lie on top of each other, which the rounds of one thread's loop can rely on.
  bool is_owned() {
    const bool is_strided = items_.front().view.getType().getLayout() == kernel::Layout::strided;
    return !(had_order_ && is_strided) && are_owned(items_, threads_);
  }

  bool is_any_order_good() {
    const auto stored = llvm::map_range(accesses_, [](const Access* access) {
      auto store = dyn_cast<kernel::StoreOp>(access->op);
      return store ? store.getValue() : Value();
    });
    const Value first = *stored.begin();
    if (first && threads_.isUniform(first) && llvm::all_equal(stored)) return true;
    if (items_.size() != accesses_.size() || items_.size() > most_stores_compared) return false;
    for (const auto& [index, item] : llvm::enumerate(items_)) {
      const auto is_harmless = [&](const Item& other) {
        return item.indices == other.indices || are_apart(item, other);
      };
      if (!varies_by_thread(item) || !llvm::all_of(ArrayRef(items_).take_front(index), is_harmless)) return false;
    }
    return true;
  }

  /// A program may count on the last thread of a small launch to win an item that all of them write.
  bool varies_by_thread(const Item& item) {
    unsigned needed = 0;
    for (const auto [axis, limit] : llvm::enumerate(threads_.getLimits())) {
      if (constant_of(limit).value_or(2) > 1) needed |= 1U << axis;
    }
    if (!spread_) spread_.emplace(threads_, needed);
    for (const LinearIndex& index : item.indices) {
      for (const auto& [term, factor] : index.terms) {
        const auto counted = loop_counted_by(term);
        needed &= ~(counted ? spread_->of(counted) : spread_->of(term));
      }
    }
    return needed == 0;
  }

  kernel::ThreadsOp threads_;
  ArrayRef<const Access*> accesses_;
  SmallVector<Item, 2> items_;  ///< One for each access, if they are all of one view.
  std::optional<Spread> spread_;
  bool had_order_;  ///< Some of the threads may be rounds of a loop, whose order the program can count on.
};

}  // namespace

Obstacle find_bound_operation(FunctionOpInterface kernel, llvm::LLVMContext& context) {
  auto module = cast<ModuleOp>(kernel->getParentOp());
  const SymbolTable symbols(module);
  Obstacle found;
  unsigned count = 0;
  for (FunctionOpInterface function : module.getOps<FunctionOpInterface>()) {
    function.getFunctionBody().walk([&](Operation* op) {
      if (!found.reason.empty() || isa<LLVM::ReturnOp>(op)) return;
      StringRef reason = what_binds(op, symbols, context);
      if (function != kernel && isa<kernel::IndexOp>(op)) reason = "it calls a function that is not inlined";
      if (!reason.empty()) found = obstacle_at(op, reason);
      if (++count > most_operations) found = {concat("it has over ", most_operations, " operations")};
    });
  }
  return found;
}

Obstacle find_conflict(kernel::ThreadsOp threads, const Accesses& accesses, std::uint64_t overlapping) {
  const std::uint64_t changed = accesses.written | accesses.updated;
  llvm::MapVector<std::uint64_t, SmallVector<const Access*>> by_array;
  for (const Access& access : accesses.all) {
    const Origin& origin = access.origin;
    if (origin.unknown) return obstacle_at(access.op, "it uses memory that is not an argument's");
    if ((origin.arrays & changed) == 0) continue;
    if ((origin.arrays & changed & overlapping) != 0) {
      return obstacle_at(access.op, "an array that is written overlaps another argument");
    }
    if (!origin.is_only_arrays() || !std::has_single_bit(origin.arrays)) {
      return obstacle_at(access.op, "it chooses among arrays that are written");
    }
    by_array[origin.arrays].push_back(&access);
  }
  if (!accesses.is_self_contained) return {"it may write or wait where that cannot be seen"};
  for (const auto& [array, own] : by_array) {
    if (Obstacle found = ChangedArray(threads, own).conflict(); !found.reason.empty()) return found;
  }
  return {};
}

}  // namespace cupola::compiler
