// What the arithmetic and comparison operators share with the builtins that are defined through them.
#pragma once

#include "compiler/frontend/builtins/builtin.hpp"

namespace cupola::compiler {

/// The argument as a `type`, noting for `kernel.report()` if that widens float32 data.
Value promoted(Call& c, const Value& value, const Type& type);
/// Reports that the operator does not take such operands.
[[noreturn]] void refuse_operands(const Call& c);
[[noreturn]] void refuse_changing_list();
/// "operator.add" for "operator.iadd", and so on. Any other name stays as it is.
std::string without_assignment(std::string_view name);
/// Beside a signed integer a uint64 becomes a float. So a constant beside one is a uint64 too, unless it is negative.
Values kept_unsigned(Scope& e, Values items);
/// An operator on the items of arrays or vectors, which promote as in NumPy.
Value apply_to_items(Scope& e, std::string_view name, Values items);
/// Applies the call to each item if an argument is an array or a vector, giving a new one.
std::optional<Value> over_arrays(Call& c);

/// Arithmetic on dates and durations. In times.cpp.
Value time_arithmetic(Call& c, const Value& a, const Value& b);
Reg compare_times(Scope& e, Test test, const Value& a, const Value& b);

/// An operator of which an operand is a pointer. In pointers.cpp.
Value pointer_arithmetic(Call& c);

/// Compares any two values that Python can, exactly for integers of mixed signedness.
Reg compare_values(Call& c, Test test, const Value& a, const Value& b);

/// The libdevice function `name` for float32 or float64 arguments.
Reg libdevice(Scope& e, std::string_view name, const Regs& arguments);
/// A function of MLIR's math dialect, which the backend turns into an instruction or a libdevice call.
Reg math_op(Scope& e, std::string_view name, const Regs& arguments);

}  // namespace cupola::compiler
