#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/IR/ReplaceConstant.h>

#include "compiler/llvm/nvvm_writer.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

constexpr std::pair<Intrinsic::ID, StringLiteral> in_libdevice[] = {
    {Intrinsic::sqrt, "sqrt"},   {Intrinsic::fabs, "fabs"},       {Intrinsic::floor, "floor"},
    {Intrinsic::ceil, "ceil"},   {Intrinsic::trunc, "trunc"},     {Intrinsic::rint, "rint"},
    {Intrinsic::round, "round"}, {Intrinsic::roundeven, "rint"},  {Intrinsic::nearbyint, "rint"},
    {Intrinsic::minnum, "fmin"}, {Intrinsic::maxnum, "fmax"},     {Intrinsic::copysign, "copysign"},
    {Intrinsic::fma, "fma"},     {Intrinsic::minimumnum, "fmin"}, {Intrinsic::maximumnum, "fmax"},
};

struct PtxForm {
  StringLiteral intrinsic, text, constraints;
};

constexpr PtxForm as_ptx[] = {
    {"llvm.nvvm.barrier.cta.sync.aligned.all", "bar.sync $0;", "r,~{memory}"},
    {"llvm.nvvm.barrier.cta.sync.all", "barrier.sync $0;", "r,~{memory}"},
    {"llvm.nvvm.barrier.cta.red.popc.aligned.all", "{.reg .pred p; setp.ne.u32 p, $2, 0; bar.red.popc.u32 $0, $1, p;}",
     "=r,r,r,~{memory}"},
    {"llvm.nvvm.barrier.cta.red.and.aligned.all",
     "{.reg .pred p; setp.ne.u32 p, $2, 0; bar.red.and.pred p, $1, p; selp.u32 $0, 1, 0, p;}", "=r,r,r,~{memory}"},
    {"llvm.nvvm.barrier.cta.red.or.aligned.all",
     "{.reg .pred p; setp.ne.u32 p, $2, 0; bar.red.or.pred p, $1, p; selp.u32 $0, 1, 0, p;}", "=r,r,r,~{memory}"},
    {"llvm.nvvm.activemask", "activemask.b32 $0;", "=r"},
    {"llvm.nvvm.read.ptx.sreg.dynamic_smem_size", "mov.u32 $0, %dynamic_smem_size;", "=r"},
    {"llvm.nvvm.nanosleep", "nanosleep.u32 $0;", "r"},
    {"llvm.nvvm.exit", "exit;", ""},
};

class Lowering {
 public:
  explicit Lowering(Instruction& instruction) : instruction_(instruction), builder_(&instruction) {}

  /// Null if the instruction can stay.
  Value* replacement() {
    if (auto* address = dyn_cast<GetElementPtrInst>(&instruction_)) {
      return builder_.Insert(GetElementPtrInst::Create(builder_.getInt8Ty(), operand(0), byte_offset(*address)));
    }
    if (isa<FreezeInst>(instruction_)) return operand(0);
    if (instruction_.getOpcode() == Instruction::FNeg) {
      return builder_.CreateFSub(ConstantFP::getNegativeZero(instruction_.getType()), operand(0));
    }
    if (const auto* test = dyn_cast<FCmpInst>(&instruction_)) return compare_by_opposite(*test);
    if (const auto* fence = dyn_cast<FenceInst>(&instruction_)) return lower_fence(*fence);
    if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction_)) return lower_atomic(*update);
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction_)) return lower_intrinsic(*call);
    return nullptr;
  }

 private:
  Value* operand(unsigned index) const { return instruction_.getOperand(index); }

  Value* byte_offset(GetElementPtrInst& address) { return emitGEPOffset(&builder_, address.getDataLayout(), &address); }

  Value* ptx(StringRef text, StringRef constraints, Type* result, ArrayRef<Value*> arguments) {
    SmallVector<Type*> types;
    for (const Value* argument : arguments) types.push_back(argument->getType());
    return builder_.CreateCall(InlineAsm::get(FunctionType::get(result, types, false), text, constraints, true),
                               arguments);
  }

  /// For the reason given in ptx_touch_up.cpp, which never sees libNVVM's code. The assembler knows no range for what
  /// is loaded or comes of arithmetic.
  Value* compare_by_opposite(const FCmpInst& test) {
    constexpr CmpInst::Predicate orders[] = {CmpInst::FCMP_OLT, CmpInst::FCMP_OLE, CmpInst::FCMP_OGT,
                                             CmpInst::FCMP_OGE};
    const auto has_no_range = [](const Value* value) {
      return isa<LoadInst, BinaryOperator>(value) &&
             !PatternMatch::match(value, PatternMatch::m_FNeg(PatternMatch::m_Value()));
    };
    if (!operand(0)->getType()->isFloatTy() || !is_contained(orders, test.getPredicate())) return nullptr;
    if (test.hasNoNaNs() || any_of(test.operand_values(), has_no_range)) return nullptr;
    const StringRef opposite = CmpInst::getPredicateName(test.getInversePredicate()).drop_front();
    const std::string text = concat("{.reg .pred p; setp.", opposite.str(), "u.f32 p, $1, $2; selp.u32 $0, 0, 1, p;}");
    return builder_.CreateIsNotNull(ptx(text, "=r,f,f", builder_.getInt32Ty(), {operand(0), operand(1)}));
  }

  Value* lower_fence(const FenceInst& fence) {
    const StringRef scope = fence.getContext().getSyncScopeName(fence.getSyncScopeID()).value_or("");
    const char* text = scope == "block" ? "membar.cta;" : scope.empty() ? "membar.sys;" : "membar.gl;";
    return ptx(text, "~{memory}", builder_.getVoidTy(), {});
  }

  Value* lower_atomic(const AtomicRMWInst& update) {
    const Type* type = update.getType();
    const char* name = nullptr;
    if (update.getOperation() == AtomicRMWInst::FAdd && type->isFloatTy()) name = "add.f32";
    if (update.getOperation() == AtomicRMWInst::FAdd && type->isDoubleTy()) name = "add.f64";
    if (update.getOperation() == AtomicRMWInst::UIncWrap && type->isIntegerTy(32)) name = "inc.u32";
    if (update.getOperation() == AtomicRMWInst::UDecWrap && type->isIntegerTy(32)) name = "dec.u32";
    if (!name) return nullptr;
    const char kind = type->isFloatTy() ? 'f' : type->isDoubleTy() ? 'd' : 'r';
    return ptx(concat("atom.", name, " $0, [$1], $2;"), concat('=', kind, ",l,", kind, ",~{memory}"), update.getType(),
               {builder_.CreateAddrSpaceCast(operand(0), builder_.getPtrTy()), operand(1)});
  }

  Value* libdevice(StringRef stem, const CallInst& call) {
    Type* type = call.getType()->isDoubleTy() ? call.getType() : builder_.getFloatTy();
    SmallVector<Value*> arguments;
    for (Value* argument : call.args()) arguments.push_back(builder_.CreateFPCast(argument, type));
    const FunctionCallee callee = instruction_.getModule()->getOrInsertFunction(
        concat("__nv_", stem.str(), type->isFloatTy() ? "f" : ""),
        FunctionType::get(type, SmallVector<Type*>(arguments.size(), type), false));
    return builder_.CreateFPCast(builder_.CreateCall(callee, arguments), call.getType());
  }

  Value* lower_ptx_form(const PtxForm& form, const CallInst& call) {
    SmallVector<Value*> arguments;
    for (Value* argument : call.args()) arguments.push_back(builder_.CreateZExt(argument, builder_.getInt32Ty()));
    if (call.getType()->isVoidTy()) return ptx(form.text, form.constraints, call.getType(), arguments);
    return builder_.CreateTrunc(ptx(form.text, form.constraints, builder_.getInt32Ty(), arguments), call.getType());
  }

  /// The GPU's conversions saturate anyway, but LLVM 7 may assume that they never have to.
  Value* saturating_conversion(bool is_signed) {
    Type* type = instruction_.getType();
    const unsigned bits = type->getIntegerBitWidth();
    Value* value = builder_.CreateFPCast(operand(0), builder_.getDoubleTy());
    const char* text = is_signed ? "cvt.rzi.s64.f64 $0, $1;" : "cvt.rzi.u64.f64 $0, $1;";
    Value* wide = builder_.CreateSelect(builder_.CreateFCmpUNO(value, value), builder_.getInt64(0),
                                        ptx(text, "=l,d", builder_.getInt64Ty(), {value}));
    const auto clamp = [&](CmpInst::Predicate beyond, const APInt& bound) {
      wide = builder_.CreateSelect(builder_.CreateICmp(beyond, wide, builder_.getInt(bound)), builder_.getInt(bound),
                                   wide);
    };
    if (is_signed) {
      clamp(CmpInst::ICMP_SGT, APInt::getSignedMaxValue(bits).sext(64));
      clamp(CmpInst::ICMP_SLT, APInt::getSignedMinValue(bits).sext(64));
    } else {
      clamp(CmpInst::ICMP_UGT, APInt::getMaxValue(bits).zext(64));
    }
    return builder_.CreateTrunc(wide, type);
  }

  Value* class_test(FPClassTest classes) {
    Value* x = operand(0);
    if (classes == fcNan) return builder_.CreateFCmpUNO(x, x);
    if (classes != fcFinite && classes != fcInf) return nullptr;
    Value* finite = builder_.CreateAnd(builder_.CreateFCmpOLT(x, ConstantFP::getInfinity(x->getType())),
                                       builder_.CreateFCmpOGT(x, ConstantFP::getInfinity(x->getType(), true)));
    return classes == fcFinite ? finite : builder_.CreateNot(builder_.CreateOr(finite, builder_.CreateFCmpUNO(x, x)));
  }

  Value* lower_intrinsic(const IntrinsicInst& call) {
    const Intrinsic::ID id = call.getIntrinsicID();
    if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) {
      return builder_.CreateSelect(builder_.CreateICmp(extreme->getPredicate(), operand(0), operand(1)), operand(0),
                                   operand(1));
    }
    if (id == Intrinsic::abs) {
      return builder_.CreateSelect(builder_.CreateIsNeg(operand(0)), builder_.CreateNeg(operand(0)), operand(0));
    }
    if (id == Intrinsic::minimum || id == Intrinsic::maximum) {
      return builder_.CreateSelect(builder_.CreateFCmpUNO(operand(0), operand(1)), ConstantFP::getQNaN(call.getType()),
                                   libdevice(id == Intrinsic::minimum ? "fmin" : "fmax", call));
    }
    if (id == Intrinsic::fptosi_sat || id == Intrinsic::fptoui_sat)
      return saturating_conversion(id == Intrinsic::fptosi_sat);
    if (id == Intrinsic::is_fpclass)
      return class_test(static_cast<FPClassTest>(cast<ConstantInt>(operand(1))->getZExtValue()));
    for (const auto& [known, stem] : in_libdevice) {
      if (id == known) return libdevice(stem, call);
    }
    for (const PtxForm& form : as_ptx) {
      if (call.getCalledFunction()->getName() == form.intrinsic) return lower_ptx_form(form, call);
    }
    return nullptr;
  }

  Instruction& instruction_;
  IRBuilder<> builder_;
};

}  // namespace

void lower_to_nvvm_operations(Module& module) {
  SmallVector<Constant*> variables;
  for (GlobalVariable& variable : module.globals()) variables.push_back(&variable);
  convertUsersOfConstantsToInstructions(variables);

  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (instruction.isLifetimeStartOrEnd()) {
        instruction.eraseFromParent();
      } else if (Value* replacement = Lowering(instruction).replacement()) {
        instruction.replaceAllUsesWith(replacement);
        instruction.eraseFromParent();
      }
    }
  }
}

}  // namespace cupola::compiler
