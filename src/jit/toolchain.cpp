#include "jit/toolchain.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cupola/error.hpp>
#include <cupola/program.hpp>
#include <mutex>
#include <optional>

#include "core/toolchain/jit_link.hpp"
#include "driver/interruptible.hpp"
#include "driver/libraries.hpp"
#include "jit/whole_program.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

using compiler::BackendOptions;
using compiler::DebugLevel;
using driver::Library;

/// Code beyond this would keep the compilers busy for hours.
constexpr std::size_t largest_text = std::size_t{256} << 20;

/// Less text than this is compiled in well under a second, and is spared the thread that lets Ctrl-C end the wait.
constexpr std::size_t short_text = 128 << 10;

void check_size(std::string_view kind, const std::string& name, const std::string& text) {
  if (text.size() > largest_text) {
    throw std::invalid_argument(
        concat(name, " has ", text.size() >> 20, " MiB of ", kind, "; the limit is ", largest_text >> 20, " MiB"));
  }
}

/// Empty if there is none, which matters only to code that calls it. Like every static here, it is never
/// destroyed: threads may be compiling while the process exits.
const std::string& libdevice() {
  static const std::string& path = *new std::string([] {
    try {
      return driver::libdevice_path();
    } catch (const LibraryNotFoundError&) {
      return std::string();
    }
  }());
  return path;
}

/// The path, size and modification time of a file, which stand for the version of a library.
std::string file_identity(const std::string& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) return path;
  return concat(path, ' ', about.st_size, ' ', about.st_mtim.tv_sec, '.', about.st_mtim.tv_nsec);
}

/// Each compile allocates some megabytes, which glibc returns to the system afterwards, to fault them in again the next
/// time. It stops doing so for sizes up to that of the largest block that has been freed.
void keep_heap_between_compiles() {
  static std::once_flag done;
  std::call_once(done, [] {
    void* volatile block = std::malloc(std::size_t{16} << 20);
    std::free(block);
  });
}

/// Without nvJitLink the driver links, which knows its own GPU.
bool takes_flags(const std::vector<std::string>& flags) {
  if (Linker::which_backend() != CompilerBackend::nvjitlink) return true;
  try {
    return JitLink(flags).handle() != nullptr;
  } catch (const LinkError&) {
    return false;
  }
}

LinkerOptions linker_options(const std::vector<ObjectCode>& inputs, const BackendOptions& options) {
  LinkerOptions linker = {.arch = options.gpu.empty() || !can_assemble_for(options.gpu) ? options.arch : options.gpu};
  if (!can_assemble_for(linker.arch)) {
    throw BackendError(
        concat("the installed CUDA toolkit cannot assemble code for ", linker.arch,
               ": CUDA 13 starts at sm_75, and sm_100 and later need CUDA 12.8 or a later release that knows them"));
  }
  linker.link_time_optimization = std::any_of(inputs.begin(), inputs.end(),
                                              [](const ObjectCode& input) { return input.type() == CodeType::ltoir; });
  if (options.max_registers != 0) linker.max_register_count = static_cast<int>(options.max_registers);
  linker.debug = options.debug == DebugLevel::full && !options.optimize;
  linker.lineinfo = options.debug != DebugLevel::none && !linker.debug;
  linker.ptxas_options = options.ptxas_options;
  // Our cache has the result, and nvJitLink's would cost a write to disk. Its first releases have neither it nor the
  // flag.
  static const bool has_cache = takes_flags({concat("-arch=", linker.arch), "-no-cache"});
  if (has_cache) linker.no_cache = true;
  return linker;
}

/// The greatest of the numbers that stand just before `label`.
unsigned greatest_before(const std::string& log, std::string_view label) {
  unsigned greatest = 0;
  for (std::size_t at = log.find(label); at != std::string::npos && at > 0; at = log.find(label, at + 1)) {
    greatest =
        std::max<unsigned>(greatest, std::strtoul(&log[log.find_last_not_of("0123456789", at - 1) + 1], nullptr, 10));
  }
  return greatest;
}

/// Inline PTX may use an instruction that the backend does not know to be newer than the version that it declared.
/// The assembler then names the version, and this puts it into the PTX. False if that was not the trouble.
bool raise_ptx_version(ObjectCode& ptx, const std::string& log) {
  constexpr std::string_view demand = "requires PTX ISA .version ";
  constexpr std::string_view directive = "\n.version ";
  constexpr std::size_t length = 3;  // "8.6"
  const std::size_t asked = log.find(demand);
  const std::size_t declared = ptx.type() == CodeType::ptx ? ptx.code().find(directive) : std::string::npos;
  if (asked == std::string::npos || declared == std::string::npos) return false;
  const std::string version = log.substr(asked + demand.size(), length);
  std::string text = ptx.code();
  if (version <= text.substr(declared + directive.size(), length)) return false;
  ptx = ObjectCode(CodeType::ptx, text.replace(declared + directive.size(), length, version), ptx.name());
  return true;
}

/// Empty if that does not work. An ordinary link then reports what is wrong with the code.
std::optional<std::pair<Linker, ObjectCode>> link_as_whole_program(const ObjectCode& unit,
                                                                   const LinkerOptions& options) {
  if (options.debug) return std::nullopt;
  try {
    const Linker linker({wrap_in_ltoir(unit, options.arch)}, options);
    const ObjectCode code = linker.link();
    if (code.code().find(concat(".text.", unit.name())) != std::string::npos) return std::pair(linker, code);
  } catch (const CompileError&) {
  } catch (const LibraryNotFoundError&) {
  }
  return std::nullopt;
}

std::pair<Linker, ObjectCode> link(Unit& unit, const std::vector<ObjectCode>& links, const BackendOptions& backend,
                                   bool verbose = false) {
  std::vector<ObjectCode> inputs = {unit.code};
  inputs.insert(inputs.end(), links.begin(), links.end());
  LinkerOptions options = linker_options(inputs, backend);
  if (verbose) {
    options.verbose = true;
    options.ptxas_options.emplace_back("-v");
  }
  for (const ObjectCode& input : inputs) {
    if (input.type() == CodeType::ptx) check_size("PTX", input.name(), input.code());
  }
  if (unit.assembling == compiler::Assembling::light) options.ptxas_options.emplace_back("-O1");
  if (links.empty() && unit.assembling == compiler::Assembling::whole_program) {
    if (auto linked = link_as_whole_program(inputs.front(), options)) return std::move(*linked);
  }
  for (;;) {
    try {
      const Linker linker(inputs, options);
      return {linker, linker.link()};
    } catch (const CompileError& error) {
      if (!raise_ptx_version(unit.code, error.log)) throw;
      inputs.front() = unit.code;
    }
  }
}

}  // namespace

compiler::BackendResult run_backend(const compiler::Lowered& lowered, const BackendOptions& options,
                                    const compiler::Facts& facts, compiler::Stage stage) {
  check_size("MLIR", lowered.symbol, lowered.mlir);
  keep_heap_between_compiles();
  const BlockingScope blocking;
  static const auto compile =
      reinterpret_cast<compiler::BackendFunction>(driver::require_symbol(Library::llvm, compiler::backend_symbol));
  const auto run = [stage](const compiler::Lowered& code, const BackendOptions& how, const compiler::Facts& known) {
    compiler::BackendResult made;
    compile({code, how, known, libdevice(), stage}, made);
    return made;
  };
  compiler::BackendResult result = lowered.mlir.size() < short_text
                                       ? run(lowered, options, facts)
                                       : driver::interruptibly([=] { return run(lowered, options, facts); });
  if (result.error.empty()) return result;
  std::string message = concat("cannot compile ", lowered.symbol, ": ", result.error);
  if (!lowered.is_tiled) throw BackendError(message);
  if (result.refusal) throw TileFailure(TileFailure::Kind::refused, *std::move(result.refusal));
  throw TileFailure(TileFailure::Kind::failed, {std::move(message)});
}

ObjectCode compile_to_ltoir(const compiler::Lowered& lowered, const BackendOptions& options,
                            const compiler::Facts& facts) {
  compiler::BackendResult result = run_backend(lowered, options, facts, compiler::Stage::nvvm_ir);
  ProgramOptions program = {.name = lowered.symbol, .arch = options.arch};
  program.use_libdevice = result.calls_libdevice;
  if (!options.optimize) program.device_code_optimize = false;
  if (options.fastmath) {
    program.ftz = true;
    program.prec_div = program.prec_sqrt = false;
  }
  const Program unit(std::move(result.text), SourceType::nvvm, program);
  return driver::interruptibly([unit] { return unit.compile(CodeType::ltoir); });
}

bool can_assemble_for(const std::string& arch) {
  thread_local std::string last_known;
  if (arch != last_known && !takes_flags({concat("-arch=", arch)})) return false;
  last_known = arch;
  return true;
}

ObjectCode assemble(Unit& unit, const std::vector<ObjectCode>& links, const BackendOptions& options) {
  if (links.empty() && unit.code.code().size() < short_text) return link(unit, links, options).second;
  auto [linked, code] = driver::interruptibly([given = unit, links, options] {
    Unit own = given;
    const ObjectCode made = link(own, links, options).second;
    return std::pair(own, made);
  });
  unit = std::move(linked);
  return code;
}

Unit compile_to_ptx(const compiler::Lowered& lowered, const BackendOptions& options, const compiler::Facts& facts) {
  compiler::BackendResult result = run_backend(lowered, options, facts, compiler::Stage::ptx);
  Unit unit{ObjectCode(CodeType::ptx, std::move(result.text), lowered.symbol), result.assembling};
  if (!lowered.has_foreign_code || Linker::which_backend() != CompilerBackend::nvjitlink) return unit;
  try {
    assemble(unit, {}, options);
  } catch (const CompileError&) {  // Any other fault is for whoever assembles it, perhaps with another toolkit.
  } catch (const BackendError&) {
  }
  return unit;
}

Resources measure_resources(Unit unit, const std::vector<ObjectCode>& links, const BackendOptions& options) {
  const std::string log = link(unit, links, options, /*verbose=*/true).first.info_log();
  return {greatest_before(log, " registers"), greatest_before(log, " bytes spill stores"),
          greatest_before(log, " bytes spill loads")};
}

const std::string& toolchain_identity() {
  static const std::string& identity = *new std::string([] {
    std::string all = file_identity(libdevice());
    for (const Library library : {Library::llvm, Library::nvjitlink, Library::nvrtc, Library::nvvm}) {
      all += concat('\n', file_identity(driver::library_path(library)));
    }
    return all;
  }());
  return identity;
}

}  // namespace cupola::jit
