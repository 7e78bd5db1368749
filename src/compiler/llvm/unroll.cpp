// ptxas takes time in proportion to the code, so loops are unrolled only where that is known to pay on a GPU.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "compiler/llvm/counted_loop.hpp"
#include "compiler/llvm/libdevice.hpp"
#include "compiler/llvm/passes.hpp"
#include "compiler/llvm/relative_loop.hpp"
#include "compiler/ptx/target.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

// In machine instructions, roughly.
constexpr unsigned full_unroll_size = 640;
constexpr unsigned full_unroll_size_for_registers = 6000;  ///< When it lets a local array live in registers.
constexpr unsigned partial_unroll_size = 256;
constexpr unsigned requested_unroll_size = 1600;  ///< When a mapping asks for it.
constexpr unsigned division_size = 10;
constexpr unsigned call_size = 100;

constexpr unsigned largest_array_in_registers = 512;  ///< In bytes.
constexpr unsigned bytes_in_flight = 32;  ///< For each thread: with full occupancy, enough to saturate DRAM.

/// What one iteration does.
struct Body {
  unsigned size = 0;
  unsigned global_bytes = 0;  ///< Loaded from addresses that change with the iteration.
  bool indexes_local_array = false;
  bool convergent = false;
};

unsigned size_of(const Instruction& instruction) {
  if (isa<PHINode, SExtInst, ZExtInst, TruncInst, AddrSpaceCastInst, BitCastInst, GetElementPtrInst>(instruction))
    return 0;
  if (instruction.isIntDivRem() && !isa<Constant>(instruction.getOperand(1))) return 2 * division_size;
  if (instruction.getOpcode() == Instruction::FDiv) return division_size;
  const auto* call = dyn_cast<CallInst>(&instruction);
  const Function* callee = call ? call->getCalledFunction() : nullptr;
  if (!callee) return 1;
  if (callee->isDeclaration() && callee->getName().contains("sqrt")) return division_size;
  if (callee->isIntrinsic()) return 1;
  return is_libdevice(*callee) ? callee->getInstructionCount() : call_size;
}

Body inspect(const Loop& loop) {
  Body body;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      body.size += size_of(instruction);
      if (const auto* call = dyn_cast<CallInst>(&instruction)) body.convergent |= call->isConvergent();
      const Value* address = getLoadStorePointerOperand(&instruction);
      if (!address || loop.isLoopInvariant(address)) continue;
      const DataLayout& layout = instruction.getDataLayout();
      if (const auto* local = dyn_cast<AllocaInst>(getUnderlyingObject(address))) {
        const auto bytes = local->getAllocationSize(layout);
        body.indexes_local_array |= bytes && *bytes <= largest_array_in_registers;
      } else if (isa<LoadInst>(instruction) && address->getType()->getPointerAddressSpace() <= global_space) {
        body.global_bytes += std::max<unsigned>(layout.getTypeStoreSize(instruction.getType()), 4);
      }
    }
  }
  return body;
}

class Unroller {
 public:
  Unroller(Function& function, FunctionAnalysisManager& analyses, unsigned rounds)
      : rounds_(rounds),
        loops_(analyses.getResult<LoopAnalysis>(function)),
        dominators_(analyses.getResult<DominatorTreeAnalysis>(function)),
        evolution_(analyses.getResult<ScalarEvolutionAnalysis>(function)),
        assumptions_(analyses.getResult<AssumptionAnalysis>(function)),
        target_(analyses.getResult<TargetIRAnalysis>(function)),
        remarks_(&function, nullptr) {
    for (Loop* loop : to_vector(loops_))
      simplifyLoop(loop, &dominators_, &loops_, &evolution_, &assumptions_, nullptr, false);
    for (Loop* loop : loops_) formLCSSARecursively(*loop, dominators_, &loops_, &evolution_);
  }

  /// Calls `unroll` on each loop that may be unrolled, inner ones first. True if any call was.
  bool each_loop(function_ref<bool(Loop&)> unroll) {
    bool changed = false;
    const auto outer_first = loops_.getLoopsInPreorder();
    for (Loop* loop : reverse(outer_first)) {
      const bool refused = (hasUnrollTransformation(loop) & TM_Disable) != 0;
      if (!refused && loop->isLoopSimplifyForm() && loop->isSafeToClone()) changed |= unroll(*loop);
    }
    return changed;
  }

  bool fully(Loop& loop) {
    unsigned trips = evolution_.getSmallConstantTripCount(&loop);
    const unsigned relative_trips = trips == 0 ? count_relative_trips(loop) : 0;
    trips = std::max(trips, relative_trips);
    if (trips == 0 && loop.getLoopLatch()) {  // A loop with a `break`.
      trips = loop.isLoopExiting(loop.getLoopLatch()) ? evolution_.getSmallConstantTripCount(&loop, loop.getLoopLatch())
                                                      : 0;
      if (trips > 16) return false;
    }
    if (trips == 0 && evolution_.getSmallConstantMaxTripCount(&loop) <= rounds_) {
      trips = evolution_.getSmallConstantMaxTripCount(&loop);
    }
    if (trips == 0) return false;
    const Body body = inspect(loop);
    const unsigned limit = body.indexes_local_array ? full_unroll_size_for_registers
                           : trips <= rounds_       ? requested_unroll_size
                                                    : full_unroll_size;
    const unsigned overhead = 3;  // The increment, the comparison and the branch all go.
    if (std::uint64_t{trips - 1} * (std::max(body.size, overhead + 1) - overhead) > limit) return false;
    if (relative_trips != 0) {
      evolution_.forgetLoop(&loop);
      count_from_zero(loop, trips);
    }
    return unroll(loop, trips, /*remainder=*/false) || relative_trips != 0;
  }

  bool partly(Loop& loop) {
    if (!loop.isInnermost() || !loop.getExitingBlock()) return false;
    const Body body = inspect(loop);
    if ((body.global_bytes == 0 && rounds_ == 0) || body.convergent) return false;
    unsigned count = body.global_bytes * 4 >= bytes_in_flight || body.size > 16 ? 4 : 8;
    if (rounds_ != 0) count = rounds_;
    while (count > 1 && count * body.size > (rounds_ != 0 ? requested_unroll_size : partial_unroll_size)) count /= 2;
    const unsigned most_trips = evolution_.getSmallConstantMaxTripCount(&loop);
    if (count == 1 || (most_trips != 0 && most_trips < 2 * count)) return false;
    if (!CountedLoop::recognize(loop)) return unroll(loop, count, /*remainder=*/true);
    loop.setLoopAlreadyUnrolled();
    postponed_.emplace_back(&loop, count);
    return true;
  }

  /// Comes last, because it leaves the analyses out of date.
  void unroll_counted_loops() {
    SmallVector<std::pair<CountedLoop, unsigned>> recognized;
    for (const auto& [loop, count] : postponed_) {
      if (auto counted = CountedLoop::recognize(*loop)) recognized.emplace_back(std::move(*counted), count);
    }
    for (const auto& [loop, count] : recognized) loop.unroll(count);
  }

 private:
  bool unroll(Loop& loop, unsigned count, bool remainder) {
    UnrollLoopOptions options{};
    options.Count = count;
    options.Runtime = remainder;
    options.AllowExpensiveTripCount = true;
    Loop* leftover = nullptr;
    const LoopUnrollResult result = UnrollLoop(&loop, options, &loops_, &evolution_, &dominators_, &assumptions_,
                                               &target_, &remarks_, /*PreserveLCSSA=*/true, &leftover);
    // This reaches ptxas, which would otherwise unroll them again.
    if (result == LoopUnrollResult::PartiallyUnrolled) loop.setLoopAlreadyUnrolled();
    if (leftover) leftover->setLoopAlreadyUnrolled();
    return result != LoopUnrollResult::Unmodified;
  }

  unsigned rounds_;
  LoopInfo& loops_;
  DominatorTree& dominators_;
  ScalarEvolution& evolution_;
  AssumptionCache& assumptions_;
  const TargetTransformInfo& target_;
  OptimizationRemarkEmitter remarks_;
  SmallVector<std::pair<Loop*, unsigned>> postponed_;
};

}  // namespace

bool unroll_fully(Function& function, FunctionAnalysisManager& analyses, unsigned rounds) {
  Unroller unroller(function, analyses, rounds);
  return unroller.each_loop([&](Loop& loop) { return unroller.fully(loop); });
}

void unroll_for_latency(Function& function, FunctionAnalysisManager& analyses, unsigned rounds) {
  if (analyses.getResult<LoopAnalysis>(function).empty()) return;
  Unroller unroller(function, analyses, rounds);
  unroller.each_loop([&](Loop& loop) { return unroller.partly(loop); });
  unroller.unroll_counted_loops();
}

}  // namespace cupola::compiler
