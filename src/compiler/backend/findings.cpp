#include "compiler/backend/findings.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/KnownBits.h>

#include "compiler/analysis/coalescing.hpp"
#include "compiler/backend/compilation.hpp"
#include "compiler/llvm/heap.hpp"
#include "compiler/transforms/threads/passes.hpp"

namespace cupola::compiler {
namespace {

using llvm::DILocation;
using llvm::Instruction;
using Kind = Finding::Kind;

bool is_users(llvm::StringRef file, const BackendOptions& options) {
  return file != mlir_source_name && (options.library_folder.empty() || !file.starts_with(options.library_folder));
}

/// The innermost of the user's lines among the calls that were inlined, or else the outermost line.
mlir::FileLineColLoc source_of(mlir::Location location, const BackendOptions& options) {
  mlir::FileLineColLoc found;
  location->walk([&](mlir::Location part) {
    const auto place = dyn_cast<mlir::FileLineColLoc>(part);
    if (place && place.getFilename() != mlir_source_name) found = place;
    return place && is_users(place.getFilename(), options) ? mlir::WalkResult::interrupt()
                                                           : mlir::WalkResult::advance();
  });
  return found;
}

const DILocation* source_of(const DILocation* location, const BackendOptions& options) {
  while (location && location->getInlinedAt() && !is_users(location->getFilename(), options)) {
    location = location->getInlinedAt();
  }
  return location;
}

/// What a function of the library does, if that is not inlined, counts for each line that calls it.
void note_at_callers(const Instruction& place, Finding finding, Compilation& c,
                     llvm::SmallPtrSetImpl<const llvm::Function*>& seen) {
  const DILocation* location = place.getDebugLoc();
  const llvm::Function* function = place.getFunction();
  if (function->use_empty() || (location && is_users(location->getFilename(), c.request.options))) {
    if (location) {
      finding.file = location->getFilename();
      finding.line = location->getLine();
      finding.column = location->getColumn();
    }
    c.result.findings.push_back(std::move(finding));
  } else if (seen.insert(function).second) {
    for (const llvm::User* user : function->users()) {
      if (const auto* call = dyn_cast<Instruction>(user)) note_at_callers(*call, finding, c, seen);
    }
  }
}

void note(const Instruction& place, Finding finding, Compilation& c) {
  llvm::SmallPtrSet<const llvm::Function*, 8> seen;
  note_at_callers(place, std::move(finding), c, seen);
}

void note_heap(Compilation& c) {
  const llvm::Function* acquire = c.module->getFunction(acquire_symbol);
  if (!acquire) return;
  const std::uint64_t room = room_in_slot(*c.module);
  for (const llvm::User* user : acquire->users()) {
    const auto* call = cast<llvm::CallInst>(user);
    const llvm::KnownBits size = computeKnownBits(call->getArgOperand(1), c.module->getDataLayout());
    if (size.getMaxValue().ule(room)) continue;
    note(*call, {.kind = Kind::heap, .bytes = size.isConstant() ? size.getConstant().getZExtValue() : 0, .room = room},
         c);
  }
}

/// An array has the place of the expression that made it. The buffers of calls have no column.
void note_local(const llvm::AllocaInst& memory, Compilation& c) {
  const auto size = memory.getAllocationSize(c.module->getDataLayout());
  const bool is_bytes =
      memory.getAllocatedType()->isArrayTy() && memory.getAllocatedType()->getArrayElementType()->isIntegerTy(8);
  if (!size || !is_bytes || !memory.getDebugLoc() || memory.getDebugLoc().getCol() == 0) return;
  note(memory, {.kind = Kind::local, .bytes = size->getFixedValue()}, c);
}

}  // namespace

void expose_accesses(Compilation& c) {
  if (c.request.options.mapping) return;
  for (mlir::FunctionOpInterface function : c.dialects->getOps<mlir::FunctionOpInterface>()) {
    if (!function.isExternal()) function->setAttr("always_inline", mlir::UnitAttr::get(function.getContext()));
  }
}

void note_accesses(Compilation& c) {
  const Remapping kernel(*c.dialects, c.request, c.result, c.workshop.context);
  const Mapping& mapping = kernel.mapping;
  Sample sample = mapping.remaps ? kernel.sample : c.request.options.sample;
  Dims block = kernel.facts.block;
  if (mapping.remaps) {
    sample.grid = mapping.grid_for(sample.grid, block);
    block = mapping.block_for(block);
  }
  const Accesses accesses = kernel.accesses();
  for (const auto& [access, is_indirect, step, excess] :
       find_scattered_accesses(kernel.function, accesses, sample, block, mapping.remaps)) {
    Finding finding = {.kind = is_indirect ? Kind::indirect : Kind::uncoalesced,
                       .bytes = step,
                       .excess = excess,
                       .effect = static_cast<Finding::Effect>(access.effect),
                       .arrays = access.origin.arrays};
    if (const auto place = source_of(access.op->getLoc(), c.request.options)) {
      finding.file = place.getFilename().str();
      finding.line = place.getLine();
      finding.column = place.getColumn();
    }
    c.result.findings.push_back(std::move(finding));
  }
}

void note_storage(Compilation& c) {
  for (llvm::Function& function : *c.module) {
    for (Instruction& each : instructions(function)) {
      const DILocation* own = each.getDebugLoc();
      if (const DILocation* users = source_of(own, c.request.options); users != own) each.setDebugLoc(users);
    }
  }
  note_heap(c);
  for (llvm::Function& function : *c.module) {
    for (const Instruction& each : instructions(function)) {
      if (const auto* memory = dyn_cast<llvm::AllocaInst>(&each)) note_local(*memory, c);
    }
  }
}

}  // namespace cupola::compiler
