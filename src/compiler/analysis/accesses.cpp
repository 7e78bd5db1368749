#include "compiler/analysis/accesses.hpp"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/IR/Attributes.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/Support/ModRef.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/RegionGraphTraits.h>
#include <mlir/Interfaces/LoopLikeInterface.h>

#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/llvm/libdevice.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using Effect = Access::Effect;

/// Operations and intrinsics that concern other threads of the block, but no memory.
constexpr StringLiteral within_block[] = {"llvm.nvvm.barrier.cta.", "llvm.nvvm.bar.warp.sync", "nvvm.barrier0",
                                          "nvvm.bar.warp.sync",     "nvvm.shfl.sync",          "nvvm.vote.sync",
                                          "nvvm.read.ptx.sreg."};

bool stays_within_block(StringRef name) {
  return llvm::any_of(within_block, [&](StringRef start) { return name.starts_with(start); });
}

class Finder {
 public:
  Finder(FunctionOpInterface function, ArrayRef<ArrayParameter> arrays, const SymbolTable& symbols,
         llvm::LLVMContext& context)
      : origins_(function, arrays), symbols_(symbols), context_(context) {
    visit(function.getFunctionBody(), /*repeats=*/false);
  }

  Accesses found;

 private:
  void visit(Region& region, bool repeats) {
    if (region.empty()) return;
    for (auto blocks = llvm::scc_begin(&region.front()); !blocks.isAtEnd(); ++blocks) {
      const bool in_loop = repeats || blocks.hasCycle();
      found.has_loops |= in_loop;
      for (Block* block : *blocks) {
        for (Operation& op : *block) {
          for (Region& inner : op.getRegions()) visit(inner, in_loop || isa<LoopLikeOpInterface>(op));
          if (op.getNumRegions() == 0 && !note_accesses(&op, in_loop) && !is_harmless(&op)) {
            found.is_self_contained = false;
          }
        }
      }
    }
  }

  /// `may_wait` is for an access by which a thread could wait for data that comes from outside the kernel.
  void note(Operation* op, Effect effect, Value place, bool may_wait = false) {
    Origin origin = origins_.of(place);
    origin.unknown |= origin == Origin();  // Null, and perhaps an address added to it.
    const bool is_plain = !may_wait && isa<kernel::LoadOp, kernel::StoreOp, LLVM::LoadOp, LLVM::StoreOp>(op);
    found.all.push_back({op, effect, origin, is_plain});
    (effect == Effect::read ? found.read : effect == Effect::write ? found.written : found.updated) |= origin.arrays;
    if ((may_wait && origin.may_be_global()) || (effect != Effect::read && origin.unknown)) {
      found.is_self_contained = false;
    }
  }

  /// False if the operation is not one that just accesses memory.
  bool note_accesses(Operation* op, bool in_loop) {
    if (isa<kernel::LoadOp, kernel::ObserveOp>(op)) {
      note(op, Effect::read, op->getOperand(0), isa<kernel::ObserveOp>(op));
    } else if (isa<kernel::StoreOp>(op)) {
      note(op, Effect::write, op->getOperand(0));
    } else if (isa<kernel::AtomicOp, kernel::CompareAndSwapOp>(op)) {
      note(op, Effect::update, op->getOperand(0), in_loop && !op->use_empty());
    } else if (auto load = dyn_cast<LLVM::LoadOp>(op)) {
      note(op, Effect::read, load.getAddr(), is_ordered(load));
    } else if (auto store = dyn_cast<LLVM::StoreOp>(op)) {
      note(op, Effect::write, store.getAddr(), is_ordered(store));
    } else if (isa<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>(op)) {
      note(op, Effect::update, op->getOperand(0), /*may_wait=*/true);
    } else if (isa<LLVM::MemcpyOp>(op)) {
      note(op, Effect::write, op->getOperand(0));
      note(op, Effect::read, op->getOperand(1));
    } else if (auto call = dyn_cast<LLVM::CallOp>(op);
               call && call.getCallee().value_or("").starts_with(libdevice_prefix)) {
      for (const Value argument : call.getArgOperands()) {
        if (isa<LLVM::LLVMPointerType>(argument.getType())) note(op, Effect::write, argument);
      }
    } else {
      return false;
    }
    return true;
  }

  template <class Op>
  static bool is_ordered(Op access) {
    return access.getVolatile_() || access.getOrdering() != LLVM::AtomicOrdering::not_atomic;
  }

  bool is_harmless_intrinsic(StringRef name) const {
    if (stays_within_block(name)) return true;
    const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
    return id != llvm::Intrinsic::not_intrinsic && name != "llvm.nvvm.nanosleep" &&
           llvm::Intrinsic::getFnAttributes(context_, id).getMemoryEffects().onlyAccessesInaccessibleMem();
  }

  /// Whether it neither writes to memory that the kernel can read nor orders its accesses with another grid's.
  bool is_harmless(Operation* op) const {
    if (isa_and_present<kernel::KernelDialect>(op->getDialect())) return !isa<kernel::FenceOp>(op);
    if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op)) {
      return !assembly.getHasSideEffects() && !assembly.getAsmString().contains('[');
    }
    if (auto intrinsic = dyn_cast<LLVM::CallIntrinsicOp>(op)) return is_harmless_intrinsic(intrinsic.getIntrin());
    if (auto call = dyn_cast<CallOpInterface>(op)) {
      const auto symbol = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
      auto callee = symbol ? symbols_.lookup<FunctionOpInterface>(symbol.getLeafReference()) : nullptr;
      return callee && (!callee.isExternal() || callee.getName() == "vprintf");
    }
    return isMemoryEffectFree(op) || isa<LLVM::AllocaOp, LLVM::DbgValueOp, LLVM::UnreachableOp>(op) ||
           stays_within_block(op->getName().getStringRef());
  }

  const Origins origins_;
  const SymbolTable& symbols_;
  llvm::LLVMContext& context_;
};

}  // namespace

Accesses find_accesses(FunctionOpInterface kernel, ArrayRef<ArrayParameter> arrays, llvm::LLVMContext& context) {
  auto module = cast<ModuleOp>(kernel->getParentOp());
  const SymbolTable symbols(module);
  Accesses accesses = Finder(kernel, arrays, symbols, context).found;
  for (FunctionOpInterface other : module.getOps<FunctionOpInterface>()) {
    if (other == kernel || other.isExternal()) continue;
    accesses.is_self_contained &= Finder(other, {}, symbols, context).found.is_self_contained;
  }
  return accesses;
}

}  // namespace cupola::compiler
