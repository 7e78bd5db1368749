// Which passes a request goes through: a short list, chosen for GPU kernels and for compile time.
#pragma once

#include <vector>

#include "compiler/backend/backend.hpp"
#include "compiler/backend/passes.hpp"

namespace cupola::compiler {

std::vector<const Pass*> pipeline_for(const BackendRequest& request);

}  // namespace cupola::compiler
