// Instances of dataclasses, and records as values.
//
// A frozen instance is a structure: its fields in registers. A mutable one is a record, in an array or in the thread's
// own memory, so that all its names see a change. If a field cannot lie in memory, as an array cannot, it is a
// structure again, whose other fields are boxed.
#pragma once

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// `value` as a field holds it. The declared type is `none` if any will do. A weak one, as `float` gives, only lifts a
/// number of a lower kind.
Value as_declared(Scope& e, const Value& value, const Type& declared, std::string_view field);

/// Field `index` of a named tuple, a structure or a record.
Value field_at(Scope& e, const Value& owner, int index);
Values fields_of(Scope& e, const Value& owner);
void set_field(Scope& e, const Value& owner, int index, const Value& value);

/// What `value` holds now, with each record in it read into registers. Its arrays are copied, or become tuples.
enum class NestedArrays : std::uint8_t { copied, as_tuples };
Value contents(Scope& e, const Value& value, NestedArrays arrays);

/// A record in the thread's own memory, with no values in it yet.
Value new_record(Scope& e, const Type& type);
/// A new instance of a dataclass, from a value for each field.
Value new_instance(Scope& e, const Type& cls, const Values& fields);

}  // namespace cupola::compiler
