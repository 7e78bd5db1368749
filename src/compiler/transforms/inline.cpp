// MLIR's inliner works from the leaves up, and so copies a chain of n functions n²/2 times. This one decides from the
// leaves up, on sizes alone, and then copies from the roots down: each operation of the result is made once.
#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/Matchers.h>

#include <stdexcept>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/tile.hpp"
#include "compiler/llvm/libdevice.hpp"
#include "compiler/transforms/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

struct Callee {
  FunctionOpInterface function;
  SmallVector<Callee*> calls;  ///< One for each call that it makes.
  std::uint64_t size = 0;      ///< With all that is inlined into it.
  unsigned callers = 0;
  bool is_chosen = false;
};

}  // namespace
}  // namespace cupola::compiler

template <>
struct llvm::GraphTraits<cupola::compiler::Callee*> {
  using NodeRef = cupola::compiler::Callee*;
  using ChildIteratorType = NodeRef*;
  static NodeRef getEntryNode(NodeRef root) { return root; }
  static ChildIteratorType child_begin(NodeRef node) { return node->calls.begin(); }
  static ChildIteratorType child_end(NodeRef node) { return node->calls.end(); }
};

namespace cupola::compiler {
namespace {

// In machine instructions, roughly.
constexpr std::uint64_t always_worth_inlining = 250;
constexpr std::uint64_t growth_per_function = 8000;
constexpr std::uint64_t growth_when_forced = 200000;
constexpr std::uint64_t libdevice_size = 40;

constexpr char always_inline[] = "always_inline";

std::uint64_t size_of(Operation* op) {
  if (op->hasTrait<OpTrait::ConstantLike>() || isa<kernel::ViewOp>(op)) return 0;
  if (auto item = dyn_cast<kernel::ItemOp>(op)) return std::max<std::size_t>(2 * item.getIndices().size(), 1);
  auto call = dyn_cast<LLVM::CallOp>(op);
  const bool is_library = call ? call.getCallee().value_or("").starts_with(libdevice_prefix)
                               : !libdevice_stem(op->getName().getStringRef()).empty();
  return is_library ? libdevice_size : 1;
}

/// Users' functions may take copies of memory as arguments, or stack of a varying size.
bool can_inline(FunctionOpInterface function) {
  const auto is_copied = [&](BlockArgument parameter) {
    return function.getArgAttr(parameter.getArgNumber(), LLVM::LLVMDialect::getByValAttrName());
  };
  if (function->hasAttr("no_inline") || llvm::any_of(function.getArguments(), is_copied)) return false;
  if (auto plain = dyn_cast<LLVM::LLVMFuncOp>(*function); plain && plain.isVarArg()) return false;
  const auto check = [&](LLVM::AllocaOp stack) {
    const bool is_fixed = stack->getBlock() == &function.front() && matchPattern(stack.getArraySize(), m_Constant());
    return is_fixed ? WalkResult::advance() : WalkResult::interrupt();
  };
  return !function.walk(check).wasInterrupted();
}

bool is_worth_inlining(const Callee& callee, bool only_forced) {
  const std::uint64_t growth = callee.size * (std::max(callee.callers, 1U) - 1);
  if (callee.function->hasAttr(kernel::lends_memory_attribute)) {
    if (growth <= growth_when_forced) return true;
    throw std::runtime_error(
        "functions that return arrays of their own making are inlined, and these call one another too often for that; "
        "pass the arrays in");
  }
  if (callee.function->hasAttr(always_inline)) return growth <= growth_when_forced;
  return !only_forced && (callee.size <= always_worth_inlining || growth <= growth_per_function);
}

/// Gives the copy of a function's body the locations of code that is inlined at `call`.
void locate(Region& copy, FunctionOpInterface function, Operation* call) {
  const auto scope = dyn_cast<FusedLocWith<LLVM::DISubprogramAttr>>(function.getLoc());
  const bool has_lines =
      isa<FusedLocWith<LLVM::DISubprogramAttr>>(call->getParentOfType<FunctionOpInterface>().getLoc());
  if (!has_lines) return;
  copy.walk([&](Operation* op) {
    op->setLoc(
        scope ? CallSiteLoc::get(FusedLoc::get(op->getContext(), op->getLoc(), scope.getMetadata()), call->getLoc())
              : call->getLoc());
  });
}

/// The bodies of `scf` operations have one block, so a call there first gets a region of its own.
void make_room_for_blocks(Operation* call) {
  if (isa<FunctionOpInterface, scf::ExecuteRegionOp>(call->getParentOp())) return;
  OpBuilder builder(call);
  auto room = scf::ExecuteRegionOp::create(builder, call->getLoc(), call->getResultTypes());
  call->replaceAllUsesWith(room);
  Block* block = builder.createBlock(&room.getRegion());
  call->moveBefore(block, block->end());
  scf::YieldOp::create(builder, call->getLoc(), call->getResults());
}

class Inliner {
 public:
  explicit Inliner(ModuleOp module) : module_(module) {
    for (FunctionOpInterface function : module.getOps<FunctionOpInterface>()) {
      if (!function.isExternal()) functions_[function.getNameAttr()].function = function;
    }
  }

  void choose(Callee& entry, bool only_forced) {
    for (auto& [name, caller] : functions_) {
      caller.function.walk([&](Operation* op) {
        Callee* callee = called_by(op);
        caller.size += size_of(op);
        if (callee) ++caller.calls.emplace_back(callee)->callers;
      });
    }
    Callee root = {.calls = {&entry}};  // Tiles' operations name functions without calling them.
    module_.walk([&](Operation* op) {
      if (Callee* named = isa<CallOpInterface>(op) ? nullptr : named_by(op)) root.calls.push_back(named);
    });
    for (auto component = llvm::scc_begin(&root); !component.isAtEnd(); ++component) {
      Callee& callee = *component->front();
      if (component.hasCycle() || &callee == &entry || &callee == &root) continue;
      for (const Callee* inner : callee.calls) callee.size += inner->is_chosen ? inner->size : 0;
      callee.is_chosen = can_inline(callee.function) && is_worth_inlining(callee, only_forced);
    }
  }

  void run(StringRef entry_name, bool only_forced) {
    Callee* entry = named(StringAttr::get(module_.getContext(), entry_name));
    if (!entry || functions_.size() == 1) return;
    if (entry->function->hasAttr(tile::kernel_attribute)) {
      for (auto& [name, callee] : functions_)
        callee.function->setAttr(always_inline, UnitAttr::get(module_.getContext()));
    }
    choose(*entry, only_forced);
    llvm::SetVector<Operation*> kept;
    kept.insert(entry->function);
    for (LLVM::GlobalOp global : module_.getOps<LLVM::GlobalOp>()) kept.insert(global);
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (auto caller = dyn_cast<FunctionOpInterface>(kept[i])) inline_into(caller);
      kept[i]->walk([&](Operation* op) {
        if (const Callee* used = named_by(op)) kept.insert(used->function);
      });
    }
    for (auto& [name, callee] : functions_) {
      if (kept.contains(callee.function)) {
        callee.function->removeAttr(always_inline);
      } else {
        callee.function.erase();
      }
    }
  }

 private:
  Callee* named(StringAttr name) {
    const auto found = functions_.find(name);
    return found == functions_.end() ? nullptr : &found->second;
  }

  Callee* called_by(Operation* op) {
    auto call = dyn_cast<CallOpInterface>(op);
    const auto symbol = call ? dyn_cast<SymbolRefAttr>(call.getCallableForCallee()) : nullptr;
    return symbol ? named(symbol.getLeafReference()) : nullptr;
  }

  /// The function that an operation calls, or takes the address of.
  Callee* named_by(Operation* op) {
    if (isa<tile::ApplyOp, tile::ReduceOp, tile::ScanOp>(op)) {
      return named(op->getAttrOfType<FlatSymbolRefAttr>("function").getAttr());
    }
    FlatSymbolRefAttr symbol;
    if (op->hasTrait<OpTrait::ConstantLike>() && matchPattern(op, m_Constant(&symbol))) return named(symbol.getAttr());
    return called_by(op);
  }

  void inline_into(FunctionOpInterface caller) {
    SmallVector<Operation*> calls;
    const auto gather = [&](Region& region) {
      region.walk([&](Operation* op) {
        const Callee* callee = called_by(op);
        if (callee && callee->is_chosen && !op->hasSuccessors()) calls.push_back(op);
      });
    };
    gather(caller.getFunctionBody());
    while (!calls.empty()) {
      Operation* call = calls.pop_back_val();
      FunctionOpInterface function = called_by(call)->function;
      IRMapping arguments;
      arguments.map(function.getArguments(), cast<CallOpInterface>(call).getArgOperands());
      Region copy(module_);
      function.getFunctionBody().cloneInto(&copy, arguments);
      locate(copy, function, call);
      gather(copy);
      for (LLVM::AllocaOp stack : llvm::make_early_inc_range(copy.front().getOps<LLVM::AllocaOp>())) {
        stack->moveBefore(&caller.front().front());
        stack.getArraySizeMutable().set(OpBuilder(stack).clone(*stack.getArraySize().getDefiningOp())->getResult(0));
      }
      replace(call, copy);
    }
    caller.walk([](Region* region) { erase_unreachable_blocks(*region); });
  }

  static void replace(Operation* call, Region& body) {
    make_room_for_blocks(call);
    Block* rest = split_after(call);
    OpBuilder builder(call);
    cf::BranchOp::create(builder, call->getLoc(), splice_region(body, rest, rest));
    call->erase();
    forward_constant_arguments(rest);
    erase_unused_arguments(rest);
  }

  ModuleOp module_;
  DenseMap<StringAttr, Callee> functions_;
};

}  // namespace

void inline_functions(ModuleOp module, StringRef entry, bool only_forced) { Inliner(module).run(entry, only_forced); }

}  // namespace cupola::compiler
