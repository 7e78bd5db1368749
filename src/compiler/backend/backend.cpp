#include "compiler/backend/backend.hpp"

#include <mutex>
#include <stdexcept>

#include "compiler/backend/compilation.hpp"
#include "compiler/backend/fatal.hpp"
#include "compiler/backend/findings.hpp"
#include "compiler/backend/pipeline.hpp"
#include "compiler/llvm/attached.hpp"
#include "compiler/llvm/nvvm_writer.hpp"
#include "support/check_hints.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr unsigned statements_of_a_short_kernel = 150;
constexpr llvm::StringLiteral provided_by_driver[] = {"vprintf", "malloc", "free"};

/// The contexts never free what they intern, so they are retired with age.
struct AgingWorkshop : Workshop {
  bool worn_out() const { return compiles >= 256 || bytes_read >= std::size_t{4} << 20; }

  unsigned compiles = 0;
  std::size_t bytes_read = 0;
};

void run_passes(Compilation& compilation) {
  const BackendRequest& request = compilation.request;
  const std::string& shown = request.options.shown_pass;
  if (request.stage == Stage::passes && !shown.empty()) pass_named(shown);
  for (const Pass* pass : pipeline_for(request)) {
    pass->run(compilation);
    if (request.stage != Stage::passes || (!shown.empty() && shown != pass->name)) continue;
    compilation.result.text += concat(compilation.module ? ";" : "//", " ---- after ", pass->name, "\n",
                                      llvm::StringRef(compilation.text()).rtrim(), "\n\n");
  }
}

void note_calls(const llvm::Module& module, BackendResult& result) {
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration() || function.isIntrinsic() || function.use_empty()) continue;
    result.calls_other_code |= !llvm::is_contained(provided_by_driver, function.getName());
    result.calls_libdevice |= function.getName().starts_with(libdevice_prefix);
  }
}

/// See support/check_hints.hpp.
std::string comments_for_checks(mlir::ModuleOp module, const BackendOptions& options) {
  std::string text = options.mapping && options.mapping->remaps ? concat(remapped_comment, '\n') : "";
  bool copies_records = false;
  module.walk([&](mlir::Operation* op) {
    copies_records |= op->getName().getStringRef() == "llvm.intr.memcpy" || op->hasAttr(attached_attribute);
    const auto name = op->getAttrOfType<mlir::FlatSymbolRefAttr>("global_name");
    const auto place = dyn_cast<mlir::FileLineColLoc>(op->getLoc());
    if (!name || !place || !op->use_empty() || place.getFilename() == mlir_source_name) return;
    if (llvm::any_of(place.getFilename().getValue(), [](unsigned char letter) { return letter < ' '; })) return;
    text += concat(declaration_comment, name.getValue().str(), " @[ ", place.getFilename().str(), ':', place.getLine(),
                   ':', place.getColumn(), " ]\n");
  });
  return copies_records ? text : concat(text, no_padding_comment, '\n');
}

void compile_in(Workshop& workshop, const BackendRequest& request, BackendResult& result) {
  workshop.errors.clear();
  Compilation compilation{workshop, request, result, workshop.reader.read(request.lowered.mlir)};
  const std::string comments =
      request.options.is_checked ? comments_for_checks(*compilation.dialects, request.options) : "";
  if (request.stage == Stage::accesses) expose_accesses(compilation);
  run_passes(compilation);
  if (request.stage == Stage::storage) note_storage(compilation);
  if (request.stage == Stage::accesses) {
    note_accesses(compilation);
  } else if (request.stage == Stage::ptx || request.stage == Stage::storage) {
    Ptx ptx = emit_ptx(*compilation.module, *compilation.machine);
    result.text = std::move(ptx.text) + comments;
    if (ptx.makes_calls && ptx.statements > statements_of_a_short_kernel) result.assembling = Assembling::whole_program;
  } else if (request.stage == Stage::nvvm_ir) {
    result.text = write_nvvm_ir(*compilation.module);
  } else if (request.stage != Stage::passes && request.stage != Stage::survey) {
    result.text = compilation.text();
  }
  if (compilation.module) {
    note_calls(*compilation.module, result);
    result.is_tunable &= !may_wait(*compilation.module);
  }
  if (!workshop.errors.empty()) throw std::runtime_error(workshop.errors);
}

class IdleWorkshops {
 public:
  std::unique_ptr<AgingWorkshop> take() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) return idle_.pop_back_val();
    return std::make_unique<AgingWorkshop>();
  }

  void give_back(std::unique_ptr<AgingWorkshop> workshop) {
    if (workshop->worn_out()) return;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(workshop));
  }

 private:
  std::mutex mutex_;
  llvm::SmallVector<std::unique_ptr<AgingWorkshop>> idle_;
};

void compile(const BackendRequest& request, BackendResult& result) {
  static auto& idle = *new IdleWorkshops;  // Never destroyed: other threads may compile while the process exits.
  for (unsigned least_ptx_version = request.options.least_ptx_version;;) {
    result = {};
    std::unique_ptr<AgingWorkshop> workshop = idle.take();
    ++workshop->compiles;
    workshop->bytes_read += request.lowered.mlir.size();
    workshop->ptx_version = least_ptx_version;
    const auto fatal = contain_fatal_errors([&] { compile_in(*workshop, request, result); });
    if (!fatal) return idle.give_back(std::move(workshop));

    const Workshop* broken = workshop.release();
    least_ptx_version = newer_ptx_version(broken->ptx_version);
    const bool unselected = fatal->starts_with("Cannot select");
    if (least_ptx_version == 0 || !(unselected || fatal->find("PTX") != std::string::npos)) {
      throw std::runtime_error(
          unselected ? concat("an operation is not available on ", request.options.arch, ": ", *fatal) : *fatal);
    }
  }
}

}  // namespace
}  // namespace cupola::compiler

extern "C" [[gnu::visibility("default")]] void cupola_backend_compile(const cupola::compiler::BackendRequest& request,
                                                                      cupola::compiler::BackendResult& result) {
  try {
    cupola::compiler::compile(request, result);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
}
