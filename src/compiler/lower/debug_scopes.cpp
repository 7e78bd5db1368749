#include <llvm/BinaryFormat/Dwarf.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/ir/reader.hpp"
#include "compiler/lower/passes.hpp"

namespace cupola::compiler {
namespace {

namespace ml = mlir::LLVM;

class DebugScopes {
 public:
  DebugScopes(mlir::MLIRContext* context, const BackendOptions& options) : context_(context), options_(options) {}

  void attach(mlir::FunctionOpInterface function) {
    mlir::FileLineColLoc start = position(function.getLoc());
    if (!start) {
      function.walk([&](mlir::Operation* op) { start = start ? start : position(op->getLoc()); });
    }
    if (!start) return;

    const ml::DISubprogramAttr scope = subprogram(function, start);
    mlir::Location last = start;
    function.getFunctionBody().walk([&](mlir::Operation* op) {
      if (const mlir::FileLineColLoc here = position(op->getLoc())) {
        last = here;
        if (here.getFilename() != start.getFilename()) {
          last = mlir::FusedLoc::get(context_, last, ml::DILexicalBlockFileAttr::get(scope, file(here), 0));
        }
      }
      // Once a call is inlined, the callee's variables would take the place of the call to be in the callee.
      const bool needs_scope = options_.debug == DebugLevel::full && mlir::isa<ml::CallOp>(op);
      op->setLoc(needs_scope ? mlir::FusedLoc::get(context_, last, scope) : last);
      if (auto record = mlir::dyn_cast<ml::DbgValueOp>(op)) record.setVarInfoAttr(within(scope, record.getVarInfo()));
    });
    function->setLoc(mlir::FusedLoc::get(context_, mlir::Location(start), scope));
  }

 private:
  static ml::DILocalVariableAttr within(ml::DISubprogramAttr scope, ml::DILocalVariableAttr variable) {
    return ml::DILocalVariableAttr::get(scope, variable.getName(), scope.getFile(), variable.getLine(),
                                        variable.getArg(), variable.getAlignInBits(), variable.getType(),
                                        variable.getFlags());
  }

  /// The position in the user's source. Text without a location has its position in the MLIR, which is of no use.
  static mlir::FileLineColLoc position(mlir::Location location) {
    auto found = location->findInstanceOf<mlir::FileLineColLoc>();
    return found && found.getFilename() != mlir_source_name ? found : nullptr;
  }

  ml::DIFileAttr file(mlir::FileLineColLoc where) const {
    // LLVM repeats the name in comments of the PTX, which a line break would end, and ptxas reads no escapes.
    std::string name = where.getFilename().str();
    for (char& letter : name) {
      if (static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\') letter = '?';
    }
    return ml::DIFileAttr::get(context_, name, "");
  }

  mlir::DistinctAttr fresh_id() const { return mlir::DistinctAttr::create(mlir::UnitAttr::get(context_)); }

  ml::DISubprogramAttr subprogram(mlir::FunctionOpInterface function, mlir::FileLineColLoc start) {
    if (!unit_) {
      const bool full = options_.debug == DebugLevel::full;
      // cuda-gdb and ptxas know only the C family of languages.
      unit_ = ml::DICompileUnitAttr::get(fresh_id(), llvm::dwarf::DW_LANG_C_plus_plus, file(start),
                                         mlir::StringAttr::get(context_, "cupola"), options_.optimize,
                                         full ? ml::DIEmissionKind::Full : ml::DIEmissionKind::DebugDirectivesOnly,
                                         ml::DINameTableKind::None);
    }
    const auto named = function.getLoc()->findInstanceOf<mlir::NameLoc>();
    return ml::DISubprogramAttr::get(context_, fresh_id(), unit_, file(start),
                                     named ? named.getName() : function.getNameAttr(), function.getNameAttr(),
                                     file(start), start.getLine(), start.getLine(), ml::DISubprogramFlags::Definition,
                                     ml::DISubroutineTypeAttr::get(context_, {}), {}, {});
  }

  mlir::MLIRContext* context_;
  const BackendOptions& options_;
  ml::DICompileUnitAttr unit_;
};

}  // namespace

void attach_debug_scopes(mlir::ModuleOp module, const BackendOptions& options) {
  DebugScopes scopes(module.getContext(), options);
  for (mlir::FunctionOpInterface function : module.getOps<mlir::FunctionOpInterface>()) {
    if (!function.isExternal()) scopes.attach(function);
  }
}

}  // namespace cupola::compiler
