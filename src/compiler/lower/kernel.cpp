#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Parser/Parser.h>

#include <cstddef>

#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/llvm/markers.hpp"
#include "compiler/llvm/temporaries.hpp"
#include "compiler/lower/declarations.hpp"
#include "compiler/lower/passes.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using namespace kernel;
using LLVM::ICmpPredicate;

constexpr auto exact = LLVM::IntegerOverflowFlags::nsw;
constexpr auto relaxed = LLVM::AtomicOrdering::monotonic;
constexpr char atomic_scope[] = "device";
constexpr char raise_symbol[] = "cupola_record_error";

/// The entry of a table that has one for each member of an enumeration.
template <class T, class Enum>
T pick(std::initializer_list<T> table, Enum member) {
  return table.begin()[static_cast<unsigned>(member)];
}

/// Atomics cross the bus one by one, and millions of threads may fail, so each looks first.
std::string raise_function(bool is_inlined, bool is_logical) {
  const auto field = [](std::size_t offset) {
    return concat("  %at", offset, " = llvm.getelementptr inbounds %record[", offset,
                  "] : (!llvm.ptr) -> !llvm.ptr, i8\n");
  };
  const auto put = [&](std::size_t offset, const std::string& value, std::string_view type) {
    return concat(field(offset), "  llvm.store %", value, ", %at", offset, " : ", type, ", !llvm.ptr\n");
  };
  std::string fill, parameters;
  for (const auto& [position, offset] :
       {std::pair("thread", offsetof(ErrorRecord, thread)), std::pair("block", offsetof(ErrorRecord, block))}) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (is_logical) {
        parameters += concat(", %", position, axis, ": i32");
      } else {
        fill += concat("  %", position, axis, " = kernel.index ", position, " ", "xyz"[axis], "\n");
      }
      fill += put(offset + 4 * axis, concat(position, axis), "i32");
    }
  }
  constexpr std::size_t claim = offsetof(ErrorRecord, is_claimed), details = offsetof(ErrorRecord, detail);
  return concat("llvm.func internal @", raise_symbol, "(%record: !llvm.ptr, %site: i32, %first: i64, %second: i64",
                parameters, ") attributes {", is_inlined ? "always_inline, " : "", "passthrough = [",
                is_logical ? "" : R"("noreturn", )", R"("cold"]} {
  %no = llvm.mlir.constant(0 : i32) : i32
  %yes = llvm.mlir.constant(1 : i32) : i32
)",
                field(claim), "  %seen = llvm.load volatile %at", claim, R"( : !llvm.ptr -> i32
  %is_free = llvm.icmp "eq" %seen, %no : i32
  llvm.cond_br %is_free, ^claim, ^end
^claim:
  %swap = llvm.cmpxchg %at)",
                claim, R"(, %no, %yes monotonic monotonic : !llvm.ptr, i32
  %is_first = llvm.extractvalue %swap[1] : !llvm.struct<(i32, i1)>
  llvm.cond_br %is_first, ^fill, ^end
^fill:
)",
                fill, put(details, "first", "i64"), put(details + 8, "second", "i64"), "  kernel.fence system\n",
                put(offsetof(ErrorRecord, site), "site", "i32"), "  llvm.br ^end\n^end:\n",
                is_logical ? "  llvm.return" : R"(  llvm.call_intrinsic "llvm.nvvm.exit"() : () -> ()
  llvm.unreachable)",
                "\n}");
}

/// Each `lower` gives the value that replaces its operation's result, or null.
class Lowering {
 public:
  Lowering(ModuleOp module, bool is_checked)
      : symbols_(module), b_(module.getLoc(), module.getContext()), is_checked_(is_checked) {}

  void replace(Operation* op) {
    b_.setInsertionPoint(op);
    b_.setLoc(op->getLoc());
    const Value result =
        llvm::TypeSwitch<Operation*, Value>(op)
            .Case<AddressOp, LoadOp, StoreOp, ObserveOp, AtomicOp, CompareAndSwapOp, AllocateOp, NeedsCopyOp, IndexOp,
                  BarrierOp, TallyOp, WarpBarrierOp, ShuffleOp, FenceOp, RaiseOp, WrapOp, FloorDivOp, FloorModOp,
                  RangeContinuesOp, RangeNextOp>([&](auto each) { return lower(each); })
            .DefaultUnreachable();
    if (result) op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }

 private:
  Value constant(unsigned bits, std::int64_t value) {
    return LLVM::ConstantOp::create(b_, b_.getIntegerType(bits), value);
  }
  Value compare(ICmpPredicate test, Value a, Value b) { return LLVM::ICmpOp::create(b_, test, a, b); }
  Value select(Value condition, Value yes, Value no) { return LLVM::SelectOp::create(b_, condition, yes, no); }
  Value member(Value whole, std::int64_t index) { return LLVM::ExtractValueOp::create(b_, whole, index); }

  Value intrinsic(const Twine& name, TypeRange result, ValueRange operands = {}) {
    return LLVM::CallIntrinsicOp::create(b_, result, b_.getStringAttr("llvm." + name), operands,
                                         LLVM::FastmathFlagsAttr())
        .getResults();
  }

  Value call(StringRef name, Operation* op, ValueRange operands) {
    return call_declared(b_, symbols_, name, op->getResultTypes()[0], operands).getResult();
  }

  Value sum(Value a, Value b) {
    if (!a || matchPattern(a, m_Zero())) return b;
    return matchPattern(b, m_Zero()) ? a : LLVM::AddOp::create(b_, a, b, exact);
  }

  Value product(Value a, Value b) { return !a || matchPattern(a, m_Zero()) ? a : LLVM::MulOp::create(b_, a, b, exact); }

  Value advance(Value pointer, Value steps, std::uint64_t step) {
    if (!steps || matchPattern(steps, m_Zero())) return pointer;
    const Type unit = step == 1 ? Type(b_.getI8Type()) : LLVM::LLVMArrayType::get(b_.getI8Type(), step);
    return LLVM::GEPOp::create(b_, pointer.getType(), unit, pointer, ValueRange(steps), LLVM::GEPNoWrapFlags::inbounds);
  }

  /// LLVM would drop an access at a far constant index, or fold its address, before `keep_indices_far` has seen it.
  Value hide_if_far(Value index) {
    auto wrap = index.getDefiningOp<LLVM::CallOp>();
    const bool wraps = wrap && wrap.getCallee() == marker_symbol(Marker::wrap_index);
    APInt number;
    if (!is_checked_ || !matchPattern(wraps ? wrap.getOperand(0) : index, m_ConstantInt(&number)) ||
        number.abs().ult(reach_margin)) {
      return index;
    }
    return LLVM::InlineAsmOp::create(b_, index.getType(), index, "mov.b64 $0, $1;", "=l,l", false, false,
                                     LLVM::tailcallkind::TailCallKind::None, {}, {})
        .getRes();
  }

  /// The mark `nsw` tells `narrow_integers` that each term of the address is within the array.
  Value address(ItemOp item) {
    ViewOp view = view_of(item);
    const ArrayType type = view.getType();
    const bool is_strided = type.getLayout() == Layout::strided;
    Value steps;
    for (unsigned i = 0; i < type.getRank(); ++i) {
      const unsigned axis = type.getLayout() == Layout::F ? type.getRank() - 1 - i : i;
      const Value index = hide_if_far(item.getIndices()[axis]);
      steps = is_strided ? sum(steps, product(index, view.getStrides()[axis]))
                         : sum(product(steps, view.getShape()[axis]), index);
    }
    const Value start = advance(view.getData(), steps, is_strided ? 1 : type.getItemSize());
    return item.getOffset() == 0 ? start : advance(start, constant(64, static_cast<std::int64_t>(item.getOffset())), 1);
  }

  static unsigned alignment(Type part, bool unaligned) {
    return unaligned ? 1 : part.isIntOrFloat() ? part.getIntOrFloatBitWidth() / 8 : 8;
  }

  template <class Op>
  static Op with_scopes(Op access, Operation* original) {
    access.setAliasScopesAttr(original->getAttrOfType<ArrayAttr>(alias_scopes_attribute));
    access.setNoaliasScopesAttr(original->getAttrOfType<ArrayAttr>(noalias_scopes_attribute));
    return access;
  }

  Value lower(AddressOp op) { return address(op); }

  Value lower(LoadOp op) {
    const Type type = op.getResult().getType();
    return with_scopes(LLVM::LoadOp::create(b_, type, address(op), alignment(type, op.getUnaligned())), op);
  }

  Value lower(StoreOp op) {
    const Value value = op.getValue();
    with_scopes(LLVM::StoreOp::create(b_, value, address(op), alignment(value.getType(), op.getUnaligned())), op);
    return {};
  }

  Value lower(ObserveOp op) {
    return LLVM::LoadOp::create(b_, op.getResult().getType(), address(op), 0, /*isVolatile=*/true);
  }

  Value lower(AtomicOp op) {
    using enum LLVM::AtomicBinOp;
    const auto kind =
        op.getValue().getType().isFloat()
            ? fadd
            : pick({add, _and, _or, _xor, xchg, min, max, umin, umax, uinc_wrap, udec_wrap}, op.getKind());
    return with_scopes(LLVM::AtomicRMWOp::create(b_, kind, address(op), op.getValue(), relaxed, atomic_scope), op);
  }

  Value lower(CompareAndSwapOp op) {
    auto swap =
        LLVM::AtomicCmpXchgOp::create(b_, address(op), op.getExpected(), op.getValue(), relaxed, relaxed, atomic_scope);
    return member(with_scopes(swap, op), 0);
  }

  Value lower(AllocateOp op) {
    const auto aligned_to = static_cast<std::int64_t>(op.getAlignment());
    return call(allocate_symbol, op, {op.getSize(), constant(64, aligned_to), constant(1, op.getHeap())});
  }

  Value lower(NeedsCopyOp op) { return call(needs_copy_symbol, op, op.getOperands()); }

  Value lower(IndexOp op) {
    return intrinsic(Twine("nvvm.read.ptx.sreg.") + pick({"tid.", "ctaid.", "ntid.", "nctaid."}, op.getPosition()) +
                         stringifyAxis(op.getAxis()),
                     b_.getI32Type());
  }

  Value lower(BarrierOp) { return intrinsic("nvvm.barrier.cta.sync.aligned.all", {}, constant(32, 0)); }

  Value lower(TallyOp op) {
    const bool counts = op.getKind() == Tally::count;
    const Value result =
        intrinsic(Twine("nvvm.barrier.cta.red.") + pick({"popc", "and", "or"}, op.getKind()) + ".aligned.all",
                  b_.getIntegerType(counts ? 32 : 1), {constant(32, 0), op.getVote()});
    return counts ? result : LLVM::ZExtOp::create(b_, b_.getI32Type(), result);
  }

  Value lower(WarpBarrierOp op) { return intrinsic("nvvm.bar.warp.sync", {}, op.getMask()); }

  Value lower(ShuffleOp op) {
    const Value last_lane = constant(32, op.getSource() == Source::up ? 0 : 31);
    return intrinsic(Twine("nvvm.shfl.sync.") + pick({"idx", "up", "down", "bfly"}, op.getSource()) + ".i32",
                     b_.getI32Type(), {op.getMask(), op.getValue(), op.getLane(), last_lane});
  }

  Value lower(FenceOp op) {
    return intrinsic(Twine("nvvm.membar.") + pick({"cta", "gl", "sys"}, op.getAudience()), {});
  }

  Value lower(RaiseOp op) {
    SmallVector<Value> operands = {op.getRecord(), constant(32, op.getSite()), op.getFirst(), op.getSecond()};
    llvm::append_range(operands, op.getPosition());
    LLVM::CallOp::create(b_, symbols_.lookup<LLVM::LLVMFuncOp>(raise_symbol), operands);
    return {};
  }

  Value lower(WrapOp op) {
    if (!op.getChecked()) return call(marker_symbol(Marker::wrap_index), op, op.getOperands());
    const Value zero = constant(64, 0);
    return LLVM::AddOp::create(b_, op.getIndex(),
                               select(compare(ICmpPredicate::slt, op.getIndex(), zero), op.getExtent(), zero));
  }

  Value lower(FloorDivOp op) { return call(marker_symbol(Marker::floor_div), op, op.getOperands()); }
  Value lower(FloorModOp op) { return call(marker_symbol(Marker::floor_mod), op, op.getOperands()); }

  Value lower(RangeContinuesOp op) {
    const auto before_stop = [&](ICmpPredicate test) { return compare(test, op.getCurrent(), op.getStop()); };
    if (APInt step; matchPattern(op.getStep(), m_ConstantInt(&step)) && !step.isZero()) {
      return before_stop(step.isNegative() ? ICmpPredicate::sgt : ICmpPredicate::slt);
    }
    const Value zero = constant(64, 0);
    const Value falls = compare(ICmpPredicate::slt, op.getStep(), zero);
    const Value downward = LLVM::AndOp::create(b_, falls, before_stop(ICmpPredicate::sgt));
    const Value upward = before_stop(ICmpPredicate::slt);
    return select(compare(ICmpPredicate::sgt, op.getStep(), zero), upward, downward);
  }

  /// `fold_by_ranges` drops the test for overflow where it cannot happen.
  Value lower(RangeNextOp op) {
    if (APInt step; matchPattern(op.getStep(), m_ConstantInt(&step)) && step.abs().isOne()) {
      return LLVM::AddOp::create(b_, op.getCurrent(), op.getStep(), exact);
    }
    const Type pair = LLVM::LLVMStructType::getLiteral(b_.getContext(), {b_.getI64Type(), b_.getI1Type()});
    const Value checked = intrinsic("sadd.with.overflow", pair, {op.getCurrent(), op.getStep()});
    const Value next = member(checked, 0);
    return select(member(checked, 1), op.getStop(), next);
  }

  SymbolTable symbols_;
  ImplicitLocOpBuilder b_;
  const bool is_checked_;
};

}  // namespace

void lower_kernel(ModuleOp module, const BackendOptions& options) {
  module.walk([&](RaiseOp first) {
    const std::string text = raise_function(options.optimize, !first.getPosition().empty());
    (void)parseSourceString(text, module.getBody(), module.getContext());
    return WalkResult::interrupt();
  });
  Lowering lowering(module, options.is_checked);
  SmallVector<Operation*> views;
  module.walk([&](Operation* op) {
    // The conversion to LLVM reports what remapping has left.
    if (!isa_and_present<KernelDialect>(op->getDialect()) || isa<ThreadsOp, DoneOp, OrdinalOp>(op)) return;
    isa<ViewOp>(op) ? views.push_back(op) : lowering.replace(op);
  });
  for (Operation* view : views) view->erase();
}

}  // namespace cupola::compiler
