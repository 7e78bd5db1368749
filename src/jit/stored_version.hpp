// Versions and their purposes as records of the disk cache.
#pragma once

#include "jit/recipe.hpp"
#include "jit/record.hpp"

namespace cupola::jit {

/// All of a purpose that code relies on, which the sample is not.
void write_demands(RecordWriter& record, const Purpose& purpose);

std::string serialize(const Purpose& purpose);
Purpose deserialize_purpose(std::string_view bytes);

/// Leaves out the purpose and the guard.
std::string serialize(const Version& version);
void deserialize(std::string_view bytes, const std::string& name, Version& version);

}  // namespace cupola::jit
