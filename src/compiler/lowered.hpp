// What the frontend hands to the backend and to the launcher: one MLIR module, and the facts about it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cupola::compiler {

/// How the entry function takes its arguments.
enum class Convention : std::uint8_t {
  /// A kernel that our dispatcher launches. Each argument becomes these PTX parameters, naturally aligned:
  ///   number, datetime, enum member   itself (bool: one byte; complex: two floats; vector: its elements)
  ///   array                           pointer, int64 extents, then int64 byte strides for layout "A" only
  ///   record, pointer                 pointer
  ///   optional                        one byte (1 when present), then the value (zeros when absent)
  ///   tuple                           its members in order
  ///   tensor map                      128 bytes by value, aligned to 64
  ///   None, omitted, literal, function   nothing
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
};

/// One 32-bit or 64-bit integer argument of a `Convention::launch` kernel. Leaving one out only costs speed.
struct IntegerParameter {
  unsigned index = 0;
  unsigned size = 0;  ///< In bytes.
};

/// A place where the kernel can stop with an exception.
struct ErrorSite {
  std::string message;  ///< For a failed bounds check, "{0}" and "{1}" stand for `ErrorRecord::detail`.
  std::string file;
  std::string function;
  unsigned line = 0;
};

/// The layout of the module's global `error_symbol`. The first thread to fail fills it; each failing thread exits.
struct ErrorRecord {
  std::uint32_t site = 0;  ///< One more than the index into `Lowered::errors`; 0 while nothing has failed.
  std::uint32_t thread[3] = {};
  std::uint32_t block[3] = {};
  std::uint32_t padding = 0;
  std::int64_t detail[2] = {};
};
inline constexpr char error_symbol[] = "cupola_error";

struct Lowered {
  /// `llvm.func`s holding the arith, math, cf, llvm and nvvm dialects. Only the entry has external linkage.
  /// Calls to `__nv_*` are libdevice's. With line information, operations carry `loc("file":line:column)`.
  std::string mlir;
  std::string symbol;
  Convention convention = Convention::launch;
  std::vector<ArrayParameter> arrays;
  std::vector<IntegerParameter> integers;
  std::vector<ErrorSite> errors;  ///< When there are any, the launcher reads the record.
  bool cooperative = false;       ///< The kernel synchronises the grid.
  /// The launcher adds this to the dynamic shared memory, for fixed arrays that are too large to be static.
  unsigned moved_shared_bytes = 0;
};

}  // namespace cupola::compiler
