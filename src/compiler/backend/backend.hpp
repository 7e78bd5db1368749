// The backend's interface: MLIR text in, PTX out. It lives in libcupola_llvm.so, which is opened on first use.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/backend/facts.hpp"
#include "compiler/finding.hpp"
#include "compiler/lowered.hpp"
#include "compiler/mapping.hpp"
#include "compiler/tile_plan.hpp"

namespace cupola::compiler {

enum class DebugLevel : std::uint8_t { none, lines, full };

struct BackendOptions {
  std::string arch = "sm_90";  ///< The target of the PTX.
  std::string gpu;             ///< What it is for, if that is newer than the backend.
  bool optimize = true;
  bool fastmath = false;  ///< Flush denormals, and approximate division and square roots inside libdevice.
  DebugLevel debug = DebugLevel::none;
  std::array<unsigned, 3> launch_bounds = {};  ///< Threads per block, blocks per SM, blocks per cluster; 0 for unset.
  unsigned max_registers = 0;
  bool force_inline = false;       ///< Ask a link-time optimiser to inline the entry function.
  bool chains = false;             ///< Make it wait for the kernel before it, if it suits that.
  unsigned least_ptx_version = 0;  ///< 80 for PTX 8.0.
  bool is_checked = false;         ///< The device checks accesses, so optimising must not hide the wrong ones.
  std::vector<std::string> ptxas_options;
  std::string shown_pass;  ///< For `Stage::passes`. Empty for all.
  /// For a tuned version, whose facts give the block and say that the grid is small. If it remaps and they do not give
  /// the whole grid, that comes as three more 32-bit parameters, ahead of any for the error record.
  std::optional<Mapping> mapping;
  Sample sample;
  std::string library_folder;  ///< A finding in a file below it is given the line that called there.
};

/// Where the backend stops.
enum class Stage : std::uint8_t {
  llvm_dialect,  ///< MLIR in the LLVM and NVVM dialects.
  llvm_ir,       ///< Optimised LLVM IR.
  nvvm_ir,       ///< LLVM IR in the older dialect that libNVVM reads, without libdevice.
  ptx,
  passes,    ///< The program after each pass on the way to PTX.
  survey,    ///< No code, but the mappings that are worth a try. The facts are as for one of those.
  accesses,  ///< No code, but findings on how the sample launch goes through memory. The facts give its block.
  storage,   ///< PTX, and findings on where the thread's own arrays lie.
};

struct BackendRequest {
  const Lowered& lowered;
  const BackendOptions& options;
  const Facts& facts;
  const std::string& libdevice;  ///< Path of libdevice's bitcode; may be empty for code that does not call it.
  Stage stage = Stage::ptx;
};

/// What suits some PTX.
enum class Assembling : std::uint8_t {
  usual,
  /// Only in what the assembler knows to be the whole program do calls take few registers, and warps trade them.
  whole_program,
  light,  ///< It does little but wait for the tensor cores, so the assembler's longest optimisations gain nothing.
};

struct BackendResult {
  std::string text;
  std::string error;               ///< When this is not empty, nothing else is meaningful.
  std::optional<Refusal> refusal;  ///< With an `error` that is the program's fault.
  bool calls_other_code = false;   ///< A function that only the linker can find, or find to be missing.
  bool calls_libdevice = false;    ///< For `Stage::nvvm_ir`.
  Assembling assembling = Assembling::usual;
  /// Those of the request's facts that the code relies on.
  Facts assumed;
  /// The arrays that the kernel writes. The code takes them to be disjoint from all others, unless one of them was
  /// among the request's `overlapping`.
  std::uint64_t written = ~std::uint64_t{0};
  /// `written` leaves out writes through pointers of unknown origin, and by unknown code. This allows for them.
  std::uint64_t may_write = ~std::uint64_t{0};
  /// No thread waits for another block or for the host, so it does not matter which blocks run together.
  bool is_tunable = false;
  bool may_run_long = true;  ///< It has loops or atomic updates, so that the number of threads does not tell its time.
  bool may_remap = false;    ///< No operation rules that out.
  bool is_chained = false;   ///< It may be launched before the kernel ahead of it in the stream has ended.
  TilePlan tiles;
  Survey survey;
  std::vector<Finding> findings;
  std::vector<std::string> remarks;  ///< What has been done for the mapping, in words for the user.
};

/// The type of the exported `backend_symbol`. Any number of threads may call it at once. It never throws.
using BackendFunction = void (*)(const BackendRequest&, BackendResult&);
inline constexpr char backend_symbol[] = "cupola_backend_compile";

}  // namespace cupola::compiler
