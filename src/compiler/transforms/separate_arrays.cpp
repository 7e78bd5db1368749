#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/analysis/accesses.hpp"
#include "compiler/analysis/independence.hpp"
#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/ir/parameters.hpp"
#include "compiler/transforms/passes.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// Each array that changes has a scope, and all the others share one.
class Scopes {
 public:
  Scopes(MLIRContext* context, std::uint64_t changed) : context_(context) {
    const auto domain = LLVM::AliasScopeDomainAttr::get(context);
    const auto add = [&](std::uint64_t arrays, const std::string& name) {
      scopes_.emplace_back(arrays, LLVM::AliasScopeAttr::get(domain, StringAttr::get(context, name)));
    };
    add(~changed, "unchanged");
    for (unsigned index = 0; index < 64; ++index) {
      if (changed & array_bit(index)) add(array_bit(index), concat("array ", index));
    }
  }

  /// Gives `op` the attribute `name`, with the scopes that hold any of `arrays`.
  void attach(Operation* op, StringRef name, std::uint64_t arrays) const {
    SmallVector<Attribute> chosen;
    for (const auto& [members, scope] : scopes_) {
      if (members & arrays) chosen.push_back(scope);
    }
    if (!chosen.empty()) op->setAttr(name, ArrayAttr::get(context_, chosen));
  }

 private:
  MLIRContext* context_;
  SmallVector<std::pair<std::uint64_t, Attribute>> scopes_;
};

}  // namespace

void separate_arrays(ModuleOp module, const Lowered& lowered, const Facts& facts, llvm::LLVMContext& context,
                     BackendResult& result) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(lowered.symbol);
  if (!function || lowered.convention != Convention::launch) return;
  const Accesses accesses = find_accesses(function, lowered.arrays, context);
  const std::uint64_t changed = result.written = accesses.written | accesses.updated;
  if (accesses.is_self_contained) result.may_write = changed;
  result.is_tunable = accesses.is_self_contained;
  result.may_remap = find_bound_operation(function, context).reason.empty();
  result.may_run_long = accesses.has_loops || accesses.updated != 0;
  if (facts.overlapping == Facts().overlapping || (changed & facts.overlapping) != 0) return;
  result.assumed.overlapping = ~changed;

  const Scopes scopes(module.getContext(), changed);
  for (const auto& [op, effect, origin, is_plain] : accesses.all) {
    if (!origin.is_only_arrays()) continue;
    if (is_plain) {
      scopes.attach(op, kernel::alias_scopes_attribute, origin.arrays);
      const bool may_be_unchanged = (origin.arrays & ~changed) != 0;
      scopes.attach(op, kernel::noalias_scopes_attribute, ~origin.arrays & (may_be_unchanged ? changed : ~0ULL));
    } else if (effect == Access::Effect::update && accesses.is_self_contained) {
      // Threads signal with atomics, so only accesses to data that never changes may move across one.
      scopes.attach(op, kernel::noalias_scopes_attribute, ~changed);
    }
  }
  if (!accesses.is_self_contained) return;
  std::vector<bool> is_constant(function.getNumArguments());
  for (const auto& [index, array] : llvm::enumerate(lowered.arrays)) {
    is_constant[array.pointer] = (changed & array_bit(index)) == 0;
  }
  set_parameter_attribute(function, LLVM::LLVMDialect::getReadonlyAttrName(), [&](BlockArgument parameter) {
    return is_constant[parameter.getArgNumber()] ? UnitAttr::get(module.getContext()) : nullptr;
  });
}

}  // namespace cupola::compiler
