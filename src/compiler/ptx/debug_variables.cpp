#include "compiler/ptx/debug_variables.hpp"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace cupola::compiler {

using namespace llvm;

void store_variables(Function& function) {
  const DISubprogram* scope = function.getSubprogram();
  if (!scope || scope->getUnit()->isOptimized()) return;
  SmallVector<std::pair<DbgVariableRecord*, Instruction*>> records;  // Each precedes its instruction.
  for (Instruction& instruction : instructions(function)) {
    for (DbgVariableRecord& record : filterDbgVars(instruction.getDbgRecordRange())) {
      if (record.isDbgValue()) records.emplace_back(&record, &instruction);
    }
  }
  DIBuilder describer(*function.getParent());
  DenseMap<std::pair<const DILocalVariable*, const DILocation*>, AllocaInst*> places;
  constexpr Align alignment = Align::Constant<8>();
  for (const auto [record, next] : records) {
    DILocalVariable* variable = record->getVariable();
    IRBuilder<> builder(next);
    builder.SetCurrentDebugLocation(record->getDebugLoc());
    AllocaInst*& place = places[{variable, record->getDebugLoc().getInlinedAt()}];
    if (!place) {
      Type* bytes = ArrayType::get(builder.getInt8Ty(), variable->getSizeInBits().value_or(0) / 8);
      place = new AllocaInst(bytes, 0, nullptr, alignment, "", function.getEntryBlock().begin());
      describer.insertDeclare(place, variable, describer.createExpression(), record->getDebugLoc(),
                              std::next(place->getIterator()));
    }
    if (!record->isKillLocation() && !record->getExpression()->isComplex()) {
      const std::uint64_t offset = record->getFragmentOrEntireVariable().OffsetInBits / 8;
      builder.CreateAlignedStore(record->getValue(),
                                 builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), place, offset),
                                 commonAlignment(alignment, offset));
    }
    record->eraseFromParent();
  }
}

}  // namespace cupola::compiler
