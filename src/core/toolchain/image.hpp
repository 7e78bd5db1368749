// Object code in the form that the driver and the linker take.
#pragma once

#include "cupola/object_code.hpp"

namespace cupola {

/// The bytes to hand to a tool. The driver is given no length and trusts the headers, so code that is cut short, or is
/// not of its stated type, throws `std::invalid_argument` here.
std::string checked_image(const ObjectCode& code);

/// Whether `checked_image` accepts the code.
bool is_intact(const ObjectCode& code);

}  // namespace cupola
