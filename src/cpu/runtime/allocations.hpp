// The memory that kernels may touch, apart from what belongs to a launch.
#pragma once

#include <optional>
#include <string>

#include "cpu/engine.hpp"
#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

struct Range {
  Word start = 0;
  Word size = 0;

  Word end() const { return start + size; }
  bool holds(Word address, Word bytes = 1) const { return address - start < size && bytes <= end() - address; }
};

inline Word address_of(const void* pointer) { return reinterpret_cast<Word>(pointer); }

class Written;

struct KnownAllocation : Range {
  int home = 0;
  Devices reach = all_devices;
  std::shared_ptr<Written> written;  ///< Null if all of it counts as written.
};

std::optional<KnownAllocation> find_allocation(Word address);
/// It changes whenever an allocation ends.
Word allocations_version();

/// Where an access lies that no allocation holds: "4 bytes after the end of an allocation of 40 bytes".
std::string describe_stray_access(Word address);
bool was_freed(Word address);

std::string describe_size(Word bytes);
/// Where `address` lies with respect to `range`, which `name` names.
std::string describe_position(Word address, Range range, std::string_view name);
Word distance(Word address, Range range);

/// Device `malloc`. Null when the heap's limit is reached.
void* heap_allocate(Word size, Word alignment, const std::shared_ptr<Written>& written);
/// False if the address is not that of a live block of the heap.
bool heap_free(void* address);

}  // namespace cupola::cpu
