#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/llvm/libdevice.hpp"
#include "compiler/llvm/markers.hpp"
#include "compiler/llvm/passes.hpp"
#include "compiler/ptx/target.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

struct RegisterRange {
  Intrinsic::ID id;
  std::uint32_t least, greatest;
};

/// Narrower where a mapping gives the block, and so what a small grid has of them.
SmallVector<RegisterRange, 16> register_ranges(const BackendOptions& options, const Facts& facts) {
  Dims block = {1024, 1024, 64}, grid = {0x7fffffff, most_slow_blocks, most_slow_blocks};
  SmallVector<RegisterRange, 16> ranges = {{Intrinsic::nvvm_read_ptx_sreg_laneid, 0, 31},
                                           {Intrinsic::nvvm_read_ptx_sreg_warpsize, 32, 32}};
  if (options.mapping && facts.small_grid && !is_contained(facts.block, 0U)) {
    Dims largest = facts.grid;
    for (auto [blocks, threads] : zip(largest, facts.block)) {
      if (blocks == 0) blocks = (small_limit - largest_block) / threads;
    }
    block = options.mapping->block_for(facts.block);
    for (auto [most, needed] : zip(grid, options.mapping->grid_for(largest, facts.block)))
      most = std::min(most, needed);
  }
  using namespace Intrinsic;
  constexpr ID registers[3][4] = {
      {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_nctaid_x},
      {nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_ntid_y, nvvm_read_ptx_sreg_ctaid_y, nvvm_read_ptx_sreg_nctaid_y},
      {nvvm_read_ptx_sreg_tid_z, nvvm_read_ptx_sreg_ntid_z, nvvm_read_ptx_sreg_ctaid_z, nvvm_read_ptx_sreg_nctaid_z}};
  for (const auto [ids, threads, blocks] : zip(registers, block, grid)) {
    ranges.append({{ids[0], 0, threads - 1}, {ids[1], 1, threads}, {ids[2], 0, blocks - 1}, {ids[3], 1, blocks}});
  }
  return ranges;
}

void limit_resources(Function& kernel, const BackendOptions& options) {
  const bool remaps = options.mapping && options.mapping->remaps;
  const auto [threads, blocks, cluster] = remaps ? Dims{options.mapping->threads()} : options.launch_bounds;
  if (threads != 0) kernel.addFnAttr("nvvm.maxntid", concat(threads, ",1,1"));
  if (blocks != 0) kernel.addFnAttr("nvvm.minctasm", concat(blocks));
  if (cluster != 0) kernel.addFnAttr("nvvm.maxclusterrank", concat(cluster));
  if (options.max_registers != 0) kernel.addFnAttr("nvvm.maxnreg", concat(options.max_registers));
}

void prepare_call(CallInst& call, ArrayRef<RegisterRange> ranges) {
  if (const auto* assembly = dyn_cast<InlineAsm>(call.getCalledOperand())) {
    call.setDoesNotThrow();
    if (assembly->hasSideEffects()) call.setConvergent();
  }
  for (const RegisterRange& range : ranges) {
    if (call.getIntrinsicID() == range.id) {
      call.addRangeRetAttr({APInt(32, range.least), APInt(32, range.greatest + 1)});
    }
  }
}

void prepare_body(Function& function, const BackendOptions& options, ArrayRef<RegisterRange> ranges) {
  if (options.fastmath) function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  if (is_libdevice(function)) return;
  for (Instruction& instruction : instructions(function)) {
    if (auto* call = dyn_cast<CallInst>(&instruction)) prepare_call(*call, ranges);
    const bool divides = instruction.getOpcode() == Instruction::FDiv;
    if ((divides || match(&instruction, m_Sqrt(m_Value()))) && instruction.getType()->isFloatTy() &&
        (options.fastmath || (divides && instruction.hasAllowReciprocal()))) {
      instruction.setHasApproxFunc(true);
    }
  }
}

}  // namespace

void prepare_module(Module& module, Function& entry, const BackendOptions& options, const Facts& facts) {
  const auto ranges = register_ranges(options, facts);
  describe_markers(module);
  describe_temporaries(module);
  for (Function& function : module) {
    if (function.isIntrinsic()) continue;
    function.setDoesNotThrow();
    // Any function may hold a barrier or a warp operation, unless it is known to be pure.
    if (!is_libdevice(function) && !function.isSpeculatable()) function.setConvergent();
    if (function.isDeclaration()) continue;
    if (&function != &entry) function.setLinkage(GlobalValue::InternalLinkage);
    prepare_body(function, options, ranges);
  }
  if (entry.getCallingConv() == CallingConv::PTX_Kernel) limit_resources(entry, options);
  entry.removeFnAttr(Attribute::AlwaysInline);
  if (options.force_inline) {
    entry.removeFnAttr(Attribute::NoInline);
    entry.addFnAttr(Attribute::AlwaysInline);
  }
}

}  // namespace cupola::compiler
