// Generator expressions. Until it is used, one is an iterator whose members are its closure and the iterator of its
// first `for`.
//
// Its code is read as a fold with two more captures: the name of a step, and a total. Each item becomes
// `total = generator.step(item, step, total)`, and the total is returned at the end or once `generator.done` says so.
#pragma once

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// The loops of a fold are unrolled up to this length, so that their variables are constants.
inline constexpr std::int64_t longest_unrolled_generator = 64;

inline bool is_generator(const Value& value) { return value.is(Kind::iterator) && value.type->label == "generator"; }
/// Whether a fold with this step has to be unrolled at any length, as its total grows with each item.
bool gathers_items(const Value& step);
/// A tuple of all the items.
Value generated_items(Scope& e, const Value& closure, const Value& source);

}  // namespace cupola::compiler
