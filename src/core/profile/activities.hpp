// How a profile names the common sorts of work.
#pragma once

#include "cupola/profile.hpp"

#pragma GCC visibility push(default)
namespace cupola {

/// A C++ symbol is shown as its source has it, without the parameters.
Activity launch_of(const Kernel& kernel, Dim3 grid, Dim3 block);

enum class Side : std::uint8_t { host, device, texture };

/// Managed memory counts as the device's.
Side side_of(CUdeviceptr address);
Activity copy_of(std::uint64_t bytes, Side from, Side to);
Activity fill_of(std::uint64_t bytes);

}  // namespace cupola
#pragma GCC visibility pop
