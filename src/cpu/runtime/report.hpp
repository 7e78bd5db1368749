// The wording of faults.
#pragma once

#include "cpu/runtime/block.hpp"

namespace cupola::cpu {

std::string describe_dim(const Dim3& dim);
/// "thread (1, 0, 0)"
std::string describe_thread(const Thread& thread);
/// Lines, each after a line break, with the source line of the trail's first site and those of the calls that led
/// there.
std::string describe_trail(const Block& block, const Trail& trail);
/// The same for where the thread is now.
std::string describe_place(const Thread& thread, Word site);
/// The same for a location, if there is one.
std::string describe_location(const ptx::Unit& unit, std::uint32_t location, bool is_call = false);
/// The name as its author wrote it.
std::string readable_name(std::string_view symbol);

/// `what`, the kernel, block, thread and source line, and then `more`.
Fault fault_at(const Thread& thread, Word site, Fault::Kind kind, std::string_view what, std::string_view more = {});
Fault interruption(const Grid& grid);
Fault host_failure(const KernelInfo& kernel, const std::exception& error);

}  // namespace cupola::cpu
