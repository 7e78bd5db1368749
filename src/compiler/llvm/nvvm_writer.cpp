// Every pointer is written as `i8*`, and cast where it is used.
#include "compiler/llvm/nvvm_writer.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/Regex.h>

#include <map>
#include <stdexcept>

#include "support/nvvm_preamble.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

constexpr std::pair<StringLiteral, StringLiteral> kernel_limits[] = {{"nvvm.maxntid", "maxntidx"},
                                                                     {"nvvm.minctasm", "minctasm"},
                                                                     {"nvvm.maxclusterrank", "cluster_max_blocks"},
                                                                     {"nvvm.maxnreg", "maxnreg"}};

[[noreturn]] void refuse(const Twine& what) {
  throw std::runtime_error(concat("LTO-IR cannot be made from code that uses ", what.str(), "; ask for PTX instead"));
}

std::string quoted(StringRef text) {
  std::string out;
  raw_string_ostream stream(out);
  printEscapedString(text, stream);
  return concat('"', out, '"');
}

std::string space(unsigned number) { return number == 0 ? "" : concat(" addrspace(", number, ')'); }

std::string type_text(const Type* type) {
  if (type->isPointerTy()) return concat("i8", space(type->getPointerAddressSpace()), '*');
  if (type->isArrayTy())
    return concat('[', type->getArrayNumElements(), " x ", type_text(type->getArrayElementType()), ']');
  if (const auto* record = dyn_cast<StructType>(type)) {
    return concat(record->isPacked() ? "<{" : "{", cupola::join(record->elements(), ", ", type_text),
                  record->isPacked() ? "}>" : "}");
  }
  if (type->getScalarType()->isBFloatTy()) refuse("bfloat16");
  std::string out;
  raw_string_ostream(out) << *type;
  return out;
}

std::string symbol(const GlobalValue& global) {
  static const Regex pointer_suffix("\\.p([0-9]+)(\\.|$)");
  std::string name = global.getName().str();
  while (StringRef(name).starts_with("llvm.") && pointer_suffix.match(name))
    name = pointer_suffix.sub(".p\\1i8\\2", name);
  if (global.hasLocalLinkage())
    std::replace_if(name.begin(), name.end(), [](char letter) { return !isAlnum(letter); }, '_');
  return concat('@', quoted(name));
}

/// libNVVM describes variables only in code that it does not optimise.
bool has_variables(const DISubprogram* scope) {
  return scope && scope->getUnit()->getEmissionKind() == DICompileUnit::FullDebug && !scope->getUnit()->isOptimized();
}

class Writer {
 public:
  explicit Writer(const Module& module) : layout_(module.getDataLayout()) {
    for (const GlobalVariable& variable : module.globals()) write(variable);
    for (const Function& function : module) {
      if (!function.isDeclaration() || !function.use_empty()) write(function);
    }
    line("!nvvm.annotations = !{", cupola::join(annotations_, ", "), "}");
    line("!nvvmir.version = !{", node(nvvm_version), "}");
    if (declares_variables_) line("declare void @llvm.dbg.declare(metadata, metadata, metadata)");
    if (!unit_.empty()) {
      line("!llvm.dbg.cu = !{", unit_, "}");
      line("!llvm.module.flags = !{", node("!{i32 1, !\"Debug Info Version\", i32 3}"), "}");
    }
    for (const auto& [text, number] : nodes_) line('!', number, " = ", text);
  }

  std::string take() { return std::move(out_); }

 private:
  template <class... Pieces>
  void line(const Pieces&... pieces) {
    out_ += concat(pieces..., '\n');
  }

  std::string node(const std::string& text) {
    return concat('!', nodes_.try_emplace(text, nodes_.size()).first->second);
  }

  std::string constant(const Constant& value) {
    if (const auto* variable = dyn_cast<GlobalVariable>(&value)) {
      return concat("bitcast (", type_text(variable->getValueType()), space(variable->getAddressSpace()), "* ",
                    symbol(*variable), " to ", type_text(value.getType()), ')');
    }
    if (isa<UndefValue>(value)) return "undef";
    if (isa<ConstantAggregateZero>(value)) return "zeroinitializer";
    if (const auto* expression = dyn_cast<ConstantExpr>(&value)) {
      if (expression->isCast()) {
        return concat(expression->getOpcodeName(), " (", typed(value.getOperand(0)), " to ", type_text(value.getType()),
                      ')');
      }
      APInt offset(layout_.getIndexTypeSizeInBits(value.getType()), 0);
      const auto* address = dyn_cast<GEPOperator>(&value);
      if (!address || !address->accumulateConstantOffset(layout_, offset)) refuse(expression->getOpcodeName());
      return concat("getelementptr (i8, ", typed(value.getOperand(0)), ", i64 ", offset.getSExtValue(), ')');
    }
    if (const Type* type = value.getType(); type->isAggregateType() || type->isVectorTy()) {
      SmallVector<std::string> members;
      while (const Constant* member = value.getAggregateElement(members.size())) members.push_back(typed(member));
      if (type->isArrayTy()) return concat('[', cupola::join(members, ", "), ']');
      if (type->isVectorTy()) return concat('<', cupola::join(members, ", "), '>');
      return cast<StructType>(type)->isPacked() ? concat("<{", cupola::join(members, ", "), "}>")
                                                : concat('{', cupola::join(members, ", "), '}');
    }
    if (isa<Function>(value)) refuse("the address of a function");
    std::string out;
    raw_string_ostream stream(out);
    value.printAsOperand(stream, /*PrintType=*/false);
    return out;
  }

  std::string name(const Value* value) {
    if (const auto* known = dyn_cast<Constant>(value)) return constant(*known);
    return concat("%v", numbers_.try_emplace(value, numbers_.size()).first->second);
  }

  std::string typed(const Value* value) { return concat(type_text(value->getType()), ' ', name(value)); }

  template <class Values>
  std::string typed_list(const Values& values) {
    return cupola::join(values, ", ", [&](const Value* value) { return typed(value); });
  }

  /// Casts `pointer` on a line of its own, and gives the result with its type.
  std::string pointer_to(const Type* pointee, const Value* pointer) {
    const std::string type = concat(type_text(pointee), space(pointer->getType()->getPointerAddressSpace()), '*');
    line("  %p", ++casts_, " = bitcast ", typed(pointer), " to ", type);
    return concat(type, " %p", casts_);
  }

  std::string call_text(const CallInst& call) {
    std::string callee;
    if (const auto* assembly = dyn_cast<InlineAsm>(call.getCalledOperand())) {
      callee = concat("asm ", assembly->hasSideEffects() ? "sideeffect " : "", quoted(assembly->getAsmString()), ", ",
                      quoted(assembly->getConstraintString()));
    } else {
      if (!call.getCalledFunction()) refuse("an indirect call");
      callee = symbol(*call.getCalledFunction());
    }
    return concat("call ", type_text(call.getType()), ' ', callee, '(', typed_list(call.args()), ')');
  }

  /// Empty for an instruction that does not touch memory.
  std::string access_text(const Instruction& access) {
    const char* in_order = access.isVolatile() || access.isAtomic() ? "volatile " : "";
    if (const auto* load = dyn_cast<LoadInst>(&access)) {
      return concat("load ", in_order, type_text(load->getType()), ", ",
                    pointer_to(load->getType(), load->getOperand(0)), ", align ", load->getAlign().value());
    }
    if (const auto* store = dyn_cast<StoreInst>(&access)) {
      return concat("store ", in_order, typed(store->getOperand(0)), ", ",
                    pointer_to(store->getOperand(0)->getType(), store->getOperand(1)), ", align ",
                    store->getAlign().value());
    }
    if (const auto* update = dyn_cast<AtomicRMWInst>(&access)) {
      const StringRef operation = AtomicRMWInst::getOperationName(update->getOperation());
      if (!update->getType()->isIntegerTy()) refuse("a floating-point atomic " + operation);
      return concat("atomicrmw ", operation.str(), ' ', pointer_to(update->getType(), update->getOperand(0)), ", ",
                    typed(update->getOperand(1)), " monotonic");
    }
    if (isa<AtomicCmpXchgInst>(access)) {
      return concat("cmpxchg ", pointer_to(access.getOperand(1)->getType(), access.getOperand(0)), ", ",
                    typed_list(drop_begin(access.operands())), " monotonic monotonic");
    }
    if (const auto* local = dyn_cast<AllocaInst>(&access)) {
      const std::string type = type_text(local->getAllocatedType());
      line("  %p", ++casts_, " = alloca ", type, ", ", typed(local->getArraySize()), ", align ",
           local->getAlign().value());
      return concat("bitcast ", stack_memory_[local] = concat(type, "* %p", casts_), " to i8*");
    }
    return "";
  }

  std::string text(const Instruction& instruction) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) return call_text(*call);
    if (std::string access = access_text(instruction); !access.empty()) return access;

    const auto operand = [&](unsigned index) { return instruction.getOperand(index); };
    const std::string opcode = concat(instruction.getOpcodeName(), ' ');
    if (isa<BinaryOperator>(instruction)) {
      const bool no_wrap = isa<OverflowingBinaryOperator>(instruction) && instruction.hasNoSignedWrap();
      return concat(opcode, no_wrap ? "nsw " : "", typed(operand(0)), ", ", name(operand(1)));
    }
    if (const auto* compare = dyn_cast<CmpInst>(&instruction)) {
      return concat(opcode, CmpInst::getPredicateName(compare->getPredicate()).str(), ' ', typed(operand(0)), ", ",
                    name(operand(1)));
    }
    if (isa<CastInst>(instruction)) return concat(opcode, typed(operand(0)), " to ", type_text(instruction.getType()));
    if (isa<GetElementPtrInst>(instruction))
      return concat("getelementptr inbounds i8, ", typed_list(instruction.operands()));
    if (const auto* phi = dyn_cast<PHINode>(&instruction)) {
      return concat(opcode, type_text(phi->getType()), ' ',
                    cupola::join(phi->incoming_values(), ", ", [&](const Use& use) {
                      return concat('[', name(use), ", ", name(phi->getIncomingBlock(use)), ']');
                    }));
    }
    if (const auto* branch = dyn_cast<BranchInst>(&instruction); branch && branch->isConditional()) {
      return concat(opcode, typed(branch->getCondition()), ", ", typed(branch->getSuccessor(0)), ", ",
                    typed(branch->getSuccessor(1)));
    }
    if (const auto* choice = dyn_cast<SwitchInst>(&instruction)) {
      return concat(opcode, typed(choice->getCondition()), ", ", typed(choice->getDefaultDest()), " [",
                    cupola::join(choice->cases(), " ",
                                 [&](const auto& arm) {
                                   return concat(typed(arm.getCaseValue()), ", ", typed(arm.getCaseSuccessor()));
                                 }),
                    ']');
    }
    if (isa<ReturnInst>(instruction) && instruction.getNumOperands() == 0) return "ret void";

    std::string plain = concat(opcode, typed_list(instruction.operands()));
    if (const auto* extract = dyn_cast<ExtractValueInst>(&instruction))
      plain += concat(", ", cupola::join(extract->indices(), ", "));
    if (const auto* insert = dyn_cast<InsertValueInst>(&instruction))
      plain += concat(", ", cupola::join(insert->indices(), ", "));
    if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction))
      plain += concat(", ", typed(shuffle->getShuffleMaskForBitcode()));
    return plain;
  }

  void write(const GlobalVariable& variable) {
    const char* linkage = variable.isDeclaration() ? " external" : variable.hasLocalLinkage() ? " internal" : "";
    line(symbol(variable), " =", linkage, space(variable.getAddressSpace()),
         variable.isExternallyInitialized() ? " externally_initialized global "
         : variable.isConstant()            ? " constant "
                                            : " global ",
         variable.isDeclaration() ? type_text(variable.getValueType()) : typed(variable.getInitializer()), ", align ",
         variable.getPointerAlignment(layout_).value());
  }

  std::string file(const DIScope& scope) {
    return node(concat("!DIFile(filename: ", quoted(scope.getFilename()), ", directory: \"\")"));
  }

  std::string subprogram(const DISubprogram& scope) {
    if (unit_.empty()) {
      const bool full = has_variables(&scope);
      unit_ = node(concat("distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: ", file(scope),
                          ", producer: \"cupola\", runtimeVersion: 0, isOptimized: ",
                          full ? "false, emissionKind: FullDebug)" : "true, emissionKind: DebugDirectivesOnly)"));
    }
    return node(concat("distinct !DISubprogram(name: ", quoted(scope.getName()), ", linkageName: ",
                       quoted(scope.getLinkageName()), ", file: ", file(scope), ", line: ", scope.getLine(),
                       ", type: ", node("!DISubroutineType(types: !{})"), ", isDefinition: true, unit: ", unit_, ')'));
  }

  std::string location(const DILocation& where) {
    const std::string caller = where.getInlinedAt() ? concat(", inlinedAt: ", location(*where.getInlinedAt())) : "";
    return node(concat("!DILocation(line: ", where.getLine(), ", column: ", where.getColumn(),
                       ", scope: ", subprogram(*where.getScope()->getSubprogram()), caller, ')'));
  }

  /// Of the kinds that the frontend makes.
  std::string debug_type(const DIType* type) {
    if (!type) return "null";
    const std::string head = concat("(tag: ", dwarf::TagString(type->getTag()).str(),
                                    ", name: ", quoted(type->getName()), ", size: ", type->getSizeInBits());
    if (const auto* basic = dyn_cast<DIBasicType>(type))
      return node(concat("!DIBasicType", head, ", encoding: ", basic->getEncoding(), ')'));
    if (const auto* derived = dyn_cast<DIDerivedType>(type)) {
      return node(concat("!DIDerivedType", head, ", offset: ", type->getOffsetInBits(),
                         ", baseType: ", debug_type(derived->getBaseType()), ')'));
    }
    const auto* whole = cast<DICompositeType>(type);
    const std::string elements = cupola::join(whole->getElements(), ", ", [&](const DINode* element) {
      const auto* range = dyn_cast<DISubrange>(element);
      return range ? node(concat("!DISubrange(count: ", cast<ConstantInt*>(range->getCount())->getSExtValue(), ')'))
                   : debug_type(cast<DIType>(element));
    });
    return node(concat("!DICompositeType", head, ", baseType: ", debug_type(whole->getBaseType()),
                       ", elements: ", node(concat("!{", elements, '}')), ')'));
  }

  void declare(const DbgVariableRecord& record) {
    const DILocalVariable& variable = *record.getVariable();
    const std::string described = node(
        concat("!DILocalVariable(name: ", quoted(variable.getName()), ", arg: ", variable.getArg(),
               ", scope: ", subprogram(*variable.getScope()->getSubprogram()), ", file: ", file(*variable.getScope()),
               ", line: ", variable.getLine(), ", type: ", debug_type(variable.getType()), ')'));
    line("  call void @llvm.dbg.declare(metadata ", stack_memory_.lookup(record.getAddress()), ", metadata ", described,
         ", metadata !DIExpression()), !dbg ", location(*record.getDebugLoc()));
    declares_variables_ = true;
  }

  void annotate_kernel(const Function& kernel) {
    const auto types = cupola::join(kernel.getFunctionType()->params(), ", ", type_text);
    const auto annotate = [&](StringRef key, StringRef value) {
      annotations_.push_back(
          node(concat("!{void (", types, ")* ", symbol(kernel), ", !", quoted(key), ", i32 ", value.str(), '}')));
    };
    annotate("kernel", "1");
    // The linker would drop a kernel that no host code refers to.
    line("@llvm.used = appending global [1 x i8*] [i8* bitcast (void (", types, ")* ", symbol(kernel),
         " to i8*)], section \"llvm.metadata\"");
    for (const auto& [attribute, key] : kernel_limits) {
      if (kernel.hasFnAttribute(attribute))
        annotate(key, kernel.getFnAttribute(attribute).getValueAsString().split(',').first);
    }
  }

  void write(const Function& function) {
    if (function.getAttributes().hasAttrSomewhere(Attribute::ByVal)) refuse("a tensor map");
    const std::string head = concat(type_text(function.getReturnType()), ' ', symbol(function), '(',
                                    typed_list(make_pointer_range(function.args())), ')');
    if (function.isDeclaration()) return line("declare ", head);
    if (function.getCallingConv() == CallingConv::PTX_Kernel) annotate_kernel(function);

    line("define ", function.hasLocalLinkage() ? "internal " : "", head,
         function.hasFnAttribute(Attribute::AlwaysInline) ? " alwaysinline"
         : has_variables(function.getSubprogram()) ? " noinline optnone"  // Or the linker would drop the last stores.
         : function.hasFnAttribute(Attribute::NoInline) ? " noinline"
                                                        : "",
         function.getSubprogram() ? concat(" !dbg ", subprogram(*function.getSubprogram())) : "", " {");
    for (const BasicBlock& block : function) {
      line(name(&block).substr(1), ':');
      for (const Instruction& instruction : block) {
        for (const DbgVariableRecord& record : filterDbgVars(instruction.getDbgRecordRange())) {
          if (record.isDbgDeclare() && stack_memory_.contains(record.getAddress())) declare(record);
        }
        const std::string body = text(instruction);
        line("  ", instruction.getType()->isVoidTy() ? "" : concat(name(&instruction), " = "), body,
             instruction.getDebugLoc() ? concat(", !dbg ", location(*instruction.getDebugLoc())) : "");
      }
    }
    line('}');
  }

  std::string out_ = nvvm_preamble;
  const DataLayout& layout_;
  DenseMap<const Value*, unsigned> numbers_;
  DenseMap<const Value*, std::string> stack_memory_;  ///< Each `alloca` with its type, before it is cast.
  unsigned casts_ = 0;
  bool declares_variables_ = false;
  std::map<std::string, std::size_t> nodes_;
  SmallVector<std::string> annotations_;
  std::string unit_;
};

}  // namespace

std::string write_nvvm_ir(Module& module) {
  lower_to_nvvm_operations(module);
  return Writer(module).take();
}

}  // namespace cupola::compiler
