// Which type two operands, or two paths through a function, agree on. The rules are Numba's.
#pragma once

#include <optional>

#include "compiler/frontend/types/type.hpp"

namespace cupola::compiler {

/// The type in which arithmetic on two numbers is done. Integers widen to 64 bits.
Type arithmetic_type(const Type& a, const Type& b);

/// The number type that holds both, as `numpy.promote_types` gives it.
Type common_number_type(const Type& a, const Type& b);

/// The same by NumPy 2's rules, in which a weak integer yields to one of any width.
Type numpy_type(const Type& a, const Type& b);

/// `type`, or its 32-bit counterpart if its components are 16-bit floats.
Type at_least_single(const Type& type);

/// The type of a variable that holds an `a` on one path and a `b` on another, if there is one.
std::optional<Type> unify(const Type& a, const Type& b);

/// The finer of two time units, if values can be converted between them.
std::optional<std::string> common_time_unit(std::string_view a, std::string_view b);
/// Years and months, which have no fixed length.
inline bool is_calendar_unit(std::string_view unit) { return unit == "Y" || unit == "M"; }
/// How many `fine` make one `coarse`; 0 when that is not a fixed number.
std::int64_t time_unit_ratio(std::string_view coarse, std::string_view fine);

}  // namespace cupola::compiler
