#include "compiler/ptx/target.hpp"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <stdexcept>

#include "compiler/foreign_code.hpp"
#include "compiler/ptx/ptx_touch_up.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

struct Introduced {
  StringLiteral name;
  unsigned version;
};

/// Pieces of the names of intrinsics and opcodes that came later than the first architecture to have them. For the PTX
/// that users write, the assembler has the last word.
constexpr Introduced features[] = {
    {"mma.sync", 65},
    {"ldmatrix", 65},
    {"abs.f16", 65},
    {"cvt.pack", 65},
    {"tanh", 70},
    {"ex2.approx.f16", 70},
    {"test_wait.parity", 71},
    {"test.wait.parity", 71},
    {"mma.sp", 71},
    {"xorsign", 72},
    {"L2::", 74},
    {"L1::", 74},
    {"createpolicy", 74},
    {"discard", 74},
    {"applypriority", 74},
    {"bmsk", 76},
    {"szext", 76},
    {"cvta.param", 77},
    {"shared::", 78},
    {"movmatrix", 78},
    {"cp.async.bulk", 80},
    {"cp.reduce.async.bulk", 80},
    {"expect_tx", 80},
    {"expect.tx", 80},
    {"complete_tx", 80},
    {"complete.tx", 80},
    {"mbarrier.try", 80},
    {"fence.proxy.async", 80},
    {"mbarrier_init", 80},
    {".cluster", 80},
    {"elect.sync", 80},
    {"prefetch.tensormap", 80},
    {".relu", 70},
    {"satfinite", 81},
    {"e4m3", 81},
    {"e5m2", 81},
    {"st.async", 81},
    {"red.async", 81},
    {"multimem", 81},
    {"aggr.smem.size", 81},
    {".mmio", 82},
    {".b128", 83},
    {"tensormap.replace", 83},
    {"proxy.tensormap", 83},
    {"ordered_metadata", 85},
    {"sync_restrict", 86},
    {"g2s.cta", 86},
    {"to.shared.cta", 86},
};

constexpr unsigned fallback_versions[] = {70, 78, 80, 83, 86, 88, 90};
constexpr unsigned grid_constant_version = 77;
constexpr unsigned full_debug_version = 75;

/// The code generator's passes whose work pipeline.cpp has done, ptxas does again, or no GPU code needs.
constexpr StringLiteral needless_passes[] = {
    "Speculatively execute instructions",
    "Early CSE",
    "Nary reassociation",
    "Type-Based Alias Analysis",
    "Merge contiguous icmps into a memcmp",
    "Expand memcmp() to load/stores",
    "Constant Hoisting",
    "Replace intrinsics with calls to vector library",
    "Partially inline calls to library functions",
    "GPU Load and Store Vectorizer",  // It would also undo `unmask_loads`.
    "ObjC ARC contraction",
    "Safe Stack instrumentation pass",
    "Early Machine Loop Invariant Code Motion",
    "Machine Common Subexpression Elimination",
    "Machine code sinking",
    "Peephole Optimizations",
    "Machine Instruction Scheduler",
    "Stack Slot Coloring",
    "Stack Frame Layout Analysis",
};

/// The second begins again after each change, and joins the pieces of long blocks, whose selection is quadratic too.
constexpr StringLiteral quadratic_passes[] = {"Straight line strength reduction", "CodeGen Prepare"};

class LeanPassManager final : public legacy::PassManager {
 public:
  explicit LeanPassManager(Module& module) : large_(module.getInstructionCount() > 4000) {}

  void add(Pass* pass) override {
    const bool too_slow = large_ && is_contained(quadratic_passes, pass->getPassName());
    if (too_slow || is_contained(needless_passes, pass->getPassName())) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

 private:
  bool large_;
};

const Triple& triple() {
  static const Triple nvptx("nvptx64-nvidia-cuda");
  return nvptx;
}

const Target& nvptx_target() {
  static const Target& target = []() -> const Target& {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // Shared memory is addressed with 32 bits, as in nvcc's code. LLVM offers this only as a global option.
    cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "nvptx-short-ptr", "true");
    std::string error;
    return *TargetRegistry::lookupTarget(triple(), error);
  }();
  return target;
}

unsigned version_of_arch(std::string_view arch) {
  for (const Architecture& known : architectures) {
    if (known.name == arch) return known.version;
  }
  const bool too_old = sm_number(arch) < sm_number(architectures[0].name);
  throw std::runtime_error(concat(arch, too_old ? " is too old" : " is not known", "; the architectures are ",
                                  join(architectures, ", ", [](const Architecture& known) { return known.name; })));
}

void check_ptx_version(unsigned version) {
  constexpr unsigned last_of_each_major[] = {65, 78, 88, 90};
  if (none_of(last_of_each_major, [&](unsigned last) { return version / 10 == last / 10 && version <= last; })) {
    throw std::runtime_error(concat("PTX version ", version / 10, '.', version % 10, " is not known"));
  }
}

unsigned version_of_features(StringRef text) {
  unsigned version = 0;
  for (const Introduced& feature : features) {
    if (feature.version > version && text.contains(feature.name)) version = feature.version;
  }
  return version;
}

}  // namespace

unsigned ptx_version_for(const Module& module, const BackendOptions& options) {
  unsigned version =
      std::max(version_of_arch(options.arch), options.debug == DebugLevel::full ? full_debug_version : 0);
  for (const Function& function : module) {
    if (function.isIntrinsic()) version = std::max(version, version_of_features(function.getName()));
    if (function.getAttributes().hasAttrSomewhere(Attribute::ByVal)) version = std::max(version, grid_constant_version);
    for (const Instruction& instruction : instructions(function)) {
      const auto* call = dyn_cast<CallInst>(&instruction);
      if (!call || !call->isInlineAsm()) continue;
      for (const std::string& opcode : ptx_instructions(cast<InlineAsm>(call->getCalledOperand())->getAsmString())) {
        version = std::max(version, version_of_features(opcode));
      }
    }
  }
  return version;
}

unsigned newer_ptx_version(unsigned version) {
  const auto* next = upper_bound(fallback_versions, version);
  return next == std::end(fallback_versions) ? 0 : *next;
}

Targets::Targets() = default;

Targets::~Targets() = default;

TargetMachine& Targets::get(const BackendOptions& options, unsigned ptx_version) {
  auto& machine = machines_[concat(options.arch, ' ', ptx_version, ' ', options.optimize ? 'O' : '0')];
  if (!machine) {
    version_of_arch(options.arch);
    check_ptx_version(ptx_version);
    TargetOptions settings;
    settings.AllowFPOpFusion = FPOpFusion::Strict;  // See fuse_multiply_add.
    settings.MCOptions.AsmVerbose = true;
    machine.reset(nvptx_target().createTargetMachine(
        triple(), options.arch, concat("+ptx", ptx_version), settings, std::nullopt, std::nullopt,
        options.optimize ? CodeGenOptLevel::Default : CodeGenOptLevel::None));
  }
  return *machine;
}

Ptx emit_ptx(Module& module, TargetMachine& machine) {
  SmallString<0> text;
  raw_svector_ostream stream(text);
  {
    LeanPassManager passes(module);
    passes.add(new TargetLibraryInfoWrapperPass(triple()));
    machine.addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile);
    passes.run(module);
  }
  const auto is_full = [](const DICompileUnit* unit) { return unit->getEmissionKind() == DICompileUnit::FullDebug; };
  return touch_up_ptx(text.str(), any_of(module.debug_compile_units(), is_full));
}

}  // namespace cupola::compiler
