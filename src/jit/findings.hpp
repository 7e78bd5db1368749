// Compiles a kernel again, to find what makes it slow and where. `lowered` is the recipe's, with line information.
#pragma once

#include "jit/recipe.hpp"

namespace cupola::jit {

/// The same launch, with likely sizes if it is only a typical one.
Purpose with_sizes(const compiler::Lowered& lowered, Purpose launch);

/// The accesses that `launch` scatters, as it is written or else under its mapping.
std::vector<compiler::Finding> find_accesses(const Recipe& recipe, const compiler::Lowered& lowered,
                                             const Purpose& launch, std::string library_folder);

struct Storage {
  std::vector<compiler::Finding> findings;
  ObjectCode cubin;  ///< With the user's lines, if it was asked for.
};

/// Where the version that has this purpose keeps its threads' own arrays.
Storage find_storage(const Recipe& recipe, const compiler::Lowered& lowered, const Purpose& purpose,
                     std::string library_folder, bool with_cubin);

}  // namespace cupola::jit
