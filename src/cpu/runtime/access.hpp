// The memory checks.
#pragma once

#include "cpu/runtime/block.hpp"

namespace cupola::cpu {

/// The variable, frame or allocation that holds the generic `address`. Throws Fault if `size` bytes cannot be read,
/// or were never written.
Range readable_range(const Thread& thread, Word site, Word address, Word size);

/// Checks an access of any size, if the launch has checks. Throws Fault.
void check_range(const Thread& thread, Word site, Word address, Word size);

/// "read", "write" or "atomic update"
std::string_view describe_kind(const translate::Site& site);
/// "read of 4 bytes"
std::string describe_access(const translate::Site& site, Word size);
/// Where an address of shared or global memory lies: "4 bytes into an allocation of 16 bytes".
std::string describe_address(const Block& block, Word address);
/// The line that declares the shared array at this address, as `describe_location` gives it, if that is known.
std::string describe_declaration(const Block& block, Word address);

}  // namespace cupola::cpu
