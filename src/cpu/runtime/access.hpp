// The memory checks.
#pragma once

#include "cpu/runtime/block.hpp"

namespace cupola::cpu {

/// The variable, frame or allocation that holds the generic `address`. Throws Fault if `size` bytes cannot be read.
Range readable_range(const Thread& thread, Word site, Word address, Word size);

/// Checks an access of any size, if the launch has checks. Throws Fault.
void check_range(const Thread& thread, Word site, Word address, Word size);

/// Clears the cluster's suspect, or throws Fault. It must be called before shared memory is written again.
void judge_suspect(Cluster& cluster);

}  // namespace cupola::cpu
