#include "jit/toolchain.hpp"

#include <algorithm>
#include <cstdlib>
#include <cupola/error.hpp>
#include <cupola/program.hpp>
#include <mutex>
#include <optional>

#include "driver/libraries.hpp"
#include "jit/disk_cache.hpp"
#include "jit/whole_program.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

using compiler::BackendOptions;
using compiler::DebugLevel;
using driver::Library;

/// Code beyond this would keep the compilers busy for hours, with no way to interrupt them.
constexpr std::size_t largest_text = std::size_t{256} << 20;

void check_size(std::string_view kind, const std::string& name, const std::string& text) {
  if (text.size() > largest_text) {
    throw std::invalid_argument(
        concat(name, " has ", text.size() >> 20, " MiB of ", kind, "; the limit is ", largest_text >> 20, " MiB"));
  }
}

/// Empty if there is none, which matters only to code that calls it.
const std::string& libdevice() {
  static const std::string path = [] {
    try {
      return driver::libdevice_path();
    } catch (const LibraryNotFoundError&) {
      return std::string();
    }
  }();
  return path;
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

LinkerOptions linker_options(const std::vector<ObjectCode>& inputs, const BackendOptions& options) {
  LinkerOptions linker = {.arch = options.arch};
  linker.link_time_optimization = std::any_of(inputs.begin(), inputs.end(),
                                              [](const ObjectCode& input) { return input.type() == CodeType::ltoir; });
  if (options.max_registers != 0) linker.max_register_count = static_cast<int>(options.max_registers);
  linker.debug = options.debug == DebugLevel::full && !options.optimize;
  linker.lineinfo = options.debug != DebugLevel::none && !linker.debug;
  linker.ptxas_options = options.ptxas_options;
  linker.no_cache = true;  // Ours has the result, and the driver's would cost a write to disk.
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

/// Empty if that is not worth the time or does not work. An ordinary link then reports what is wrong with the code.
std::optional<std::pair<Linker, ObjectCode>> link_as_whole_program(const ObjectCode& unit,
                                                                   const LinkerOptions& options) {
  if (unit.type() != CodeType::ptx || options.debug || !gains_as_whole_program(unit.code())) return std::nullopt;
  try {
    const Linker linker({wrap_in_ltoir(unit, options.arch)}, options);
    const ObjectCode code = linker.link();
    if (code.code().find(concat(".text.", unit.name())) != std::string::npos) return std::pair(linker, code);
  } catch (const CompileError&) {
  } catch (const LibraryNotFoundError&) {
  }
  return std::nullopt;
}

std::pair<Linker, ObjectCode> link(std::vector<ObjectCode> inputs, const LinkerOptions& options) {
  for (const ObjectCode& input : inputs) {
    if (input.type() == CodeType::ptx) check_size("PTX", input.name(), input.code());
  }
  if (inputs.size() == 1) {
    if (auto linked = link_as_whole_program(inputs.front(), options)) return std::move(*linked);
  }
  for (;;) {
    try {
      const Linker linker(inputs, options);
      return {linker, linker.link()};
    } catch (const CompileError& error) {
      if (!raise_ptx_version(inputs.front(), error.log)) throw;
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
  compiler::BackendResult result;
  compile({lowered, options, facts, libdevice(), stage}, result);
  if (!result.error.empty()) throw BackendError(concat("cannot compile ", lowered.symbol, ": ", result.error));
  return result;
}

ObjectCode compile_to_ltoir(const compiler::Lowered& lowered, const BackendOptions& options,
                            const compiler::Facts& facts) {
  std::string text = run_backend(lowered, options, facts, compiler::Stage::nvvm_ir).text;
  ProgramOptions program = {.name = lowered.symbol, .arch = options.arch};
  program.use_libdevice = text.find("@\"__nv_") != std::string::npos;
  if (!options.optimize) program.device_code_optimize = false;
  if (options.fastmath) {
    program.ftz = true;
    program.prec_div = program.prec_sqrt = false;
  }
  return Program(std::move(text), SourceType::nvvm, program).compile(CodeType::ltoir);
}

ObjectCode assemble(const std::vector<ObjectCode>& inputs, const BackendOptions& options) {
  return link(inputs, linker_options(inputs, options)).second;
}

Resources measure_resources(const std::vector<ObjectCode>& inputs, const BackendOptions& options) {
  LinkerOptions verbose = linker_options(inputs, options);
  verbose.verbose = true;
  verbose.ptxas_options.emplace_back("-v");
  const std::string log = link(inputs, verbose).first.info_log();
  return {greatest_before(log, " registers"), greatest_before(log, " bytes spill stores"),
          greatest_before(log, " bytes spill loads")};
}

const std::string& toolchain_identity() {
  static const std::string identity = [] {
    std::string all = file_identity(libdevice());
    for (const Library library : {Library::llvm, Library::nvjitlink, Library::nvrtc, Library::nvvm}) {
      all += concat('\n', file_identity(driver::library_path(library)));
    }
    return all;
  }();
  return identity;
}

}  // namespace cupola::jit
