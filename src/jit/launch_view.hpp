// A launch, as far as the choice of a kernel's version depends on it.
#pragma once

#include <array>

namespace cupola::jit {

struct LaunchView {
  void* const* parameters = nullptr;  ///< As for cuLaunchKernel: one address for each PTX parameter.
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
};

}  // namespace cupola::jit
