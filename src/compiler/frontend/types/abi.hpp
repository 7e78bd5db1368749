// How an argument becomes parameters of an entry function. The frontend declares them, and the launcher packs them.
#pragma once

#include <optional>
#include <vector>

#include "compiler/frontend/types/type.hpp"
#include "compiler/lowered.hpp"

namespace cupola::compiler {

struct EntryParameter {
  Repr repr = Repr::ptr;
  unsigned size = 0, alignment = 0;  ///< In bytes.
  bool is_part = true;               ///< Else only Numba-CUDA's layout has it, and nothing reads it.
  bool is_by_value = false;          ///< The function sees a pointer to its bytes.
  bool is_integer = false;           ///< An argument that may be a size or an index.
  /// For the data pointer of an array or a record. Its `pointer` is left for the caller.
  std::optional<ArrayParameter> array;
};

/// For `Convention::launch` they are, each naturally aligned:
///   number, datetime, enum member      itself (bool: one byte; complex: two floats; vector: its elements)
///   array                              pointer, int64 extents, then int64 byte strides for layout "A" only
///   record, pointer                    pointer
///   optional                           one byte (1 when present), then the value (zeros when absent)
///   tuple, dataclass                   its members in order
///   plain function                     the variables and globals that it reads, then its defaults
///   tensor map                         128 bytes by value, aligned to 64
///   None, omitted, literal, kernel     nothing
/// The other conventions lay an array out as Numba-CUDA does.
std::vector<EntryParameter> entry_parameters(const Type& type, Convention convention);

}  // namespace cupola::compiler
