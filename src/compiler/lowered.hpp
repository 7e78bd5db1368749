// What the frontend hands to the backend and to the launcher: one MLIR module, and the facts about it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace cupola::compiler {

/// How the entry function takes its arguments.
enum class Convention : std::uint8_t {
  /// A kernel that our dispatcher launches. frontend/types/abi.hpp says which parameters each argument becomes.
  /// If the kernel can raise, a last parameter points at its launch's `ErrorRecord`.
  launch,
  /// A kernel for other launchers, with arrays flattened as Numba-CUDA does.
  numba_kernel,
  /// A device function `int f(T* result, args...)`.
  numba_device,
  /// A device function `T f(args...)`.
  c_device,
};

/// Where one array argument of a `Convention::launch` kernel lies among the parameters.
struct ArrayParameter {
  unsigned pointer = 0;  ///< Index of the data pointer. The extents follow it, then any strides.
  unsigned rank = 0;     ///< A record counts as an array of rank 0.
  unsigned item_size = 0;
  bool strided = false;

  unsigned extent(unsigned axis) const { return pointer + 1 + axis; }
  unsigned stride(unsigned axis) const { return pointer + 1 + rank + axis; }
};

/// One 32-bit or 64-bit integer argument of a `Convention::launch` kernel. Leaving one out only costs speed.
struct IntegerParameter {
  unsigned index = 0;
  unsigned size = 0;  ///< In bytes.
};

/// A place where the kernel can stop with an exception.
struct ErrorSite {
  std::vector<std::string> message;  ///< In pieces, between which the numbers of `ErrorRecord::detail` go.
  std::string file;
  std::string function;
  unsigned line = 0;
};

/// Host memory that the first thread to fail fills. Each failing thread exits.
struct ErrorRecord {
  std::uint32_t site = 0;  ///< One more than the index into `Lowered::errors`, or 0. It is written last.
  std::uint32_t thread[3] = {};
  std::uint32_t block[3] = {};
  std::uint32_t is_claimed = 0;
  std::int64_t detail[2] = {};
};

/// A thread's own memory of a constant size up to this is never on the heap.
inline constexpr std::int64_t largest_on_stack = 16384;
/// So few items are copied whether or not they overlap what is written: the copy lives in registers.
inline constexpr std::int64_t always_copied = 64;

using Bytes = std::shared_ptr<const std::string>;

/// Constant data that is too large to pass through the compilers. The code has a blank global, which the launcher
/// fills.
struct Table {
  std::string symbol;
  Bytes data;
};

struct Lowered {
  /// `llvm.func`s holding the kernel, arith, math, cf and llvm dialects. Only the entry has external linkage.
  /// Calls to `__nv_*` are libdevice's. With line information, operations carry `loc("file":line:column)`.
  std::string mlir;
  std::string symbol;
  Convention convention = Convention::launch;
  std::vector<ArrayParameter> arrays;
  std::vector<IntegerParameter> integers;
  std::vector<unsigned> flags;    ///< The indices of its truth values, which take a byte each.
  std::vector<Table> tables;      ///< Only of a `Convention::launch` kernel.
  std::vector<ErrorSite> errors;  ///< When there are any, the launcher reads the record.
  bool is_tiled = false;          ///< It is a tile kernel, whose operations always carry their lines.
  bool cooperative = false;       ///< The kernel synchronises the grid.
  bool has_foreign_code = false;  ///< The user wrote PTX or MLIR of it, so only the assembler can tell if it is valid.
  bool needs_own_architecture = false;  ///< That code has instructions which later GPUs lack, as "sm_90a" allows.
  /// The launcher adds this to the dynamic shared memory, for fixed arrays that are too large to be static.
  unsigned moved_shared_bytes = 0;
};

}  // namespace cupola::compiler
