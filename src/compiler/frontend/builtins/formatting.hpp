// Formatted strings. One whose fields are all constants is a constant; any other can only be printed or raised.
//
// A `Kind::formatted` value is its pieces in order. One with the label "field" is a value and its format specification,
// and one with the label "conversion" is 64 bits and how printf is to show them.
#pragma once

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// The printf conversion that shows a number of this type as Python's format specification asks.
std::string printf_conversion(const Type& type, std::string_view specification);

/// `cls(*arguments)`, where an argument is known only at run time.
Value formatted_exception(Scope& e, const Value& cls, const Values& arguments);
void raise_formatted(Scope& e, const Value& exception, bool by_user);

}  // namespace cupola::compiler
