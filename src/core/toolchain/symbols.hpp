// What object code defines for other code.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace cupola {

/// The kernels, functions and variables that a whole cubin or PTX text exports, without the weak ones. Other formats
/// give none.
std::set<std::string> strong_definitions(std::string_view image);

}  // namespace cupola
