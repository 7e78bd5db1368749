// Shows each access to the searches for races and for unset memory, where the launch has them.
#pragma once

#include "cpu/runtime/block.hpp"

namespace cupola::cpu {

/// Call it after the memory checks, and before the access is made. `value` is what a store writes, if that is known.
/// Returns whether a read meets unset bytes. Throws Fault.
bool watch_access(const Thread& thread, Word site, Range bytes, const std::byte* value = nullptr);

/// Device `malloc`, for memory that has no past. Null when the heap's limit is reached.
void* allocate_watched(const Thread& thread, Word site, Word size, Word alignment);

}  // namespace cupola::cpu
