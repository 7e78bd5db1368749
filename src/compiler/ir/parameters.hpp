// Edits of a function's parameters.
#pragma once

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

namespace cupola::compiler {

/// Gives each parameter the attribute that `value` has for it, unless that is null. One by one, each change would copy
/// the list of them all.
inline void set_parameter_attribute(mlir::FunctionOpInterface function, llvm::StringRef name,
                                    llvm::function_ref<mlir::Attribute(mlir::BlockArgument)> value) {
  llvm::SmallVector<mlir::DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (const auto [parameter, attributes] : llvm::zip(function.getArguments(), all)) {
    const mlir::Attribute added = value(parameter);
    if (!added) continue;
    mlir::NamedAttrList list(attributes);
    list.set(name, added);
    attributes = list.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

/// MLIR's own `insertArgument` fails for a function that returns nothing.
inline mlir::Value insert_parameter(mlir::LLVM::LLVMFuncOp function, unsigned index, mlir::Type type,
                                    llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
  llvm::SmallVector<mlir::DictionaryAttr> all;
  function.getAllArgAttrs(all);
  all.insert(all.begin() + index, mlir::DictionaryAttr::get(type.getContext(), attributes));
  const mlir::Value parameter = function.front().insertArgument(index, type, function.getLoc());
  const auto types = llvm::to_vector(function.front().getArgumentTypes());
  function.setFunctionType(mlir::LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(), types));
  function.setAllArgAttrs(all);
  return parameter;
}

}  // namespace cupola::compiler
