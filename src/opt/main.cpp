// cupola-opt: runs any of the compiler's passes alone, for its tests and for those who work on it.
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include <stdexcept>

#include "compiler/backend/pipeline.hpp"
#include "compiler/ir/tile/tile.hpp"
#include "opt/command_line.hpp"
#include "opt/report.hpp"
#include "support/text.hpp"

namespace cupola::opt {
namespace {

using namespace compiler;

/// The options name parameters by number, and the passes trust them.
void check_parameters(const CommandLine& command, std::size_t count) {
  bool exist = llvm::all_of(command.facts.parameters, [&](const KnownBits& fact) { return fact.parameter < count; });
  for (const ArrayParameter& array : command.lowered.arrays) {
    exist &= (array.strided ? array.stride(array.rank) : array.extent(array.rank)) <= count;
  }
  if (!exist) throw std::runtime_error(concat("@", command.lowered.symbol, " has only ", count, " parameters"));
}

void read(CommandLine& command, Compilation& compilation) {
  const auto file = llvm::MemoryBuffer::getFileOrSTDIN(command.file);
  if (!file) throw std::runtime_error(concat("cannot read ", command.file, ": ", file.getError().message()));
  if (!command.is_llvm) {
    command.lowered.mlir = (*file)->getBuffer();
    compilation.dialects = compilation.workshop.reader.read(command.lowered.mlir);
    auto entry = compilation.dialects->lookupSymbol<mlir::FunctionOpInterface>(command.lowered.symbol);
    if (!entry || entry.isExternal()) throw std::runtime_error(concat("there is no @", command.lowered.symbol));
    command.lowered.is_tiled = entry->hasAttr(tile::kernel_attribute);
    return check_parameters(command, entry.getNumArguments());
  }
  llvm::SMDiagnostic problem;
  auto module = llvm::parseIR(**file, problem, compilation.workshop.context);
  if (!module) throw std::runtime_error(concat("line ", problem.getLineNo(), ": ", problem.getMessage().str()));
  compilation.adopt(std::move(module));
  check_parameters(command, compilation.entry().arg_size());
  // As `apply-launch-facts` would have left them.
  compilation.result.assumed.small_grid = command.facts.small_grid;
  compilation.result.assumed.reach = command.facts.reach;
}

void require_level(Pass::Level level, std::string_view step, Compilation& compilation) {
  if ((level == Pass::Level::dialects) == static_cast<bool>(compilation.module)) {
    throw std::runtime_error(concat(step, " works on ", compilation.module ? "MLIR" : "LLVM IR"));
  }
  if (level == Pass::Level::target && !compilation.machine) compilation.choose_target();
}

void run(const Pass& pass, Compilation& compilation) {
  require_level(pass.level, pass.name, compilation);
  pass.run(compilation);
  if (compilation.module && llvm::verifyModule(*compilation.module, &llvm::errs())) {
    throw std::runtime_error(concat(pass.name, " has left invalid IR"));
  }
  if (!compilation.module && mlir::failed(mlir::verify(*compilation.dialects))) compilation.workshop.reader.fail();
}

std::string carry_out(CommandLine command) {
  if (llvm::is_contained(command.steps, "help")) return usage;
  if (llvm::is_contained(command.steps, "list")) {
    return join(all_passes(), "", [](const Pass& pass) { return concat(pass.name, "\n"); });
  }
  Workshop workshop;
  workshop.context.setDiscardValueNames(false);
  const BackendRequest request{command.lowered, command.options, command.facts, command.libdevice};
  BackendResult result;
  Compilation compilation{workshop, request, result};
  read(command, compilation);
  for (const std::string& step : command.steps) {
    if (step == "pipeline") {
      for (const Pass* pass : pipeline_for(request)) run(*pass, compilation);
    } else if (step == "annotate-accesses") {
      require_level(Pass::Level::dialects, step, compilation);
      annotate_accesses(compilation);
    } else if (step == "emit-ptx") {
      require_level(Pass::Level::target, step, compilation);
      return emit_ptx(*compilation.module, *compilation.machine).text + describe(result, "//");
    } else {
      run(pass_named(step), compilation);
    }
  }
  return concat(compilation.text(), "\n", describe(result, compilation.module ? ";" : "//"));
}

}  // namespace
}  // namespace cupola::opt

int main(int count, char** words) {
  try {
    llvm::outs() << cupola::opt::carry_out(cupola::opt::CommandLine({words + 1, words + count}));
    return 0;
  } catch (const std::exception& error) {
    llvm::errs() << "cupola-opt: " << error.what() << "\n";
    return 1;
  }
}
