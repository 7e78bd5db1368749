// The only part of the CPU device that sees LLVM.
#include "cpu/runtime/jit.hpp"

#include <dlfcn.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <atomic>
#include <mutex>

namespace cupola::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) throw std::runtime_error(llvm::toString(std::move(error)));
}

template <class T>
T check(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

/// Finds the runtime's functions, and those of the C library that LLVM calls.
class HostSymbols : public orc::DefinitionGenerator {
  llvm::Error tryToGenerate(orc::LookupState&, orc::LookupKind, orc::JITDylib& library, orc::JITDylibLookupFlags,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [symbol, flags] : wanted) {
      llvm::StringRef name = *symbol;
      void* address =
          name.consume_front("cupola.") ? find_runtime_function(name) : dlsym(RTLD_DEFAULT, name.str().c_str());
      if (address) found[symbol] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

void promote_registers(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    std::vector<llvm::AllocaInst*> slots;
    for (llvm::Instruction& instruction : function.getEntryBlock()) {
      auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (slot && llvm::isAllocaPromotable(slot)) slots.push_back(slot);
    }
    llvm::DominatorTree dominators(function);
    llvm::PromoteMemToReg(slots, dominators);
  }
}

/// Nearly all vectors of threads take a branch whole or not at all, and some processors are very slow at masked stores.
void bypass_full_masks(llvm::Module& module) {
  std::vector<llvm::CallInst*> stores;
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    for (llvm::User* user : function.users()) stores.push_back(llvm::cast<llvm::CallInst>(user));
  }
  for (llvm::CallInst* store : stores) {
    llvm::IRBuilder<> builder(store);
    llvm::Instruction* full = nullptr;
    llvm::Instruction* partial = nullptr;
    llvm::Value* mask = store->getArgOperand(store->arg_size() - 1);
    llvm::SplitBlockAndInsertIfThenElse(builder.CreateAndReduce(mask), store->getIterator(), &full, &partial);
    builder.SetInsertPoint(full);
    builder.CreateAlignedStore(store->getArgOperand(0), store->getArgOperand(1), llvm::Align(1));
    builder.SetInsertPoint(partial);
    store->moveBefore(
        llvm::SplitBlockAndInsertIfThen(builder.CreateOrReduce(mask), partial->getIterator(), false)->getIterator());
  }
}

void optimize_fully(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;  // The PTX is unrolled already.
  tuning.LoopInterleaving = false;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  // Each phase takes its part of the kernel before anything is merged across parts.
  modules.invalidate(module, llvm::AlwaysInlinerPass(false).run(module, modules));
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
  bypass_full_masks(module);
}

class Jit {
 public:
  /// Never destroyed: kernels may still run while the process exits.
  static Jit& instance() {
    static Jit& jit = *new Jit;
    return jit;
  }

  MachineCode compile(const std::string& ir, bool optimize) {
    llvm::LLVMContext context;
    llvm::SMDiagnostic diagnostic;
    const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(ir, diagnostic, context);
    if (!module) throw std::runtime_error((diagnostic.getMessage() + " in " + diagnostic.getLineContents()).str());
    const std::string name = "entry." + std::to_string(++compiled_);
    module->getFunction("entry")->setName(name);

    std::unique_ptr<llvm::TargetMachine> machine = take_machine(optimize);
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    promote_registers(*module);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(*module, &stream)) throw std::runtime_error(problems);
    if (optimize) optimize_fully(*module, *machine);
    std::unique_ptr<llvm::MemoryBuffer> object = check(orc::SimpleCompiler(*machine)(*module));

    const std::lock_guard lock(mutex_);
    idle_machines_[optimize].push_back(std::move(machine));
    const orc::ResourceTrackerSP tracker = library_.createResourceTracker();
    check(linker_.add(tracker, std::move(object)));
    const auto entry = check(session_.lookup({&library_}, name)).toPtr<void*>();
    return {entry, {nullptr, [this, tracker](void*) { unload(*tracker); }}};
  }

 private:
  Jit()
      : target_(host_target()),
        session_(check(orc::SelfExecutorProcessControl::Create())),
        linker_(session_),
        library_(session_.createBareJITDylib("kernels")) {
    library_.addGenerator(std::make_unique<HostSymbols>());
  }

  static orc::JITTargetMachineBuilder host_target() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    orc::JITTargetMachineBuilder target = check(orc::JITTargetMachineBuilder::detectHost());
    target.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    target.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return target;
  }

  /// A target machine serves one compilation at a time, and is slow to make.
  std::unique_ptr<llvm::TargetMachine> take_machine(bool optimize) {
    const std::lock_guard lock(mutex_);
    auto& idle = idle_machines_[optimize];
    if (!idle.empty()) return idle.pop_back_val();
    target_.setCodeGenOptLevel(optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None);
    return check(target_.createTargetMachine());
  }

  void unload(orc::ResourceTracker& tracker) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(tracker.remove());
    session_.getSymbolStringPool()->clearDeadEntries();
  }

  std::mutex mutex_;
  std::atomic<std::uint64_t> compiled_ = 0;
  orc::JITTargetMachineBuilder target_;
  llvm::SmallVector<std::unique_ptr<llvm::TargetMachine>> idle_machines_[2];
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer linker_;
  orc::JITDylib& library_;
};

}  // namespace

MachineCode compile_for_host(const std::string& ir, bool optimize) { return Jit::instance().compile(ir, optimize); }

}  // namespace cupola::cpu
