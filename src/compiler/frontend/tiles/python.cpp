// What Python's own builtins mean in a tile kernel, and what the host evaluates for it.
#include <algorithm>

#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

Value range(Call& c) {
  Value made = make_range(c.e, [&] {
    Values bounds = c[0].members();
    if (bounds.empty() || bounds.size() > 3) fail("range() takes 1 to 3 arguments, not ", bounds.size());
    for (Value& bound : bounds) bound = index_value(index_of(c.e, bound, "a bound of a range"));
    return bounds;
  }());
  const auto is_wide = [](const Value& bound) {
    return dtype_of(bound) != int32 && bit_width(dtype_of(bound).repr()) >= 32;
  };
  made.type = composite_type(Kind::range, {std::ranges::any_of(c[0].members(), is_wide) ? int64 : int32});
  return made;
}

/// The items of anything that has a constant length. Those of a range are loose, as Python's are.
Values constant_items(Scope& e, const Value& iterable) {
  if (iterable.is(Kind::handle) && iterable.type->label == "dict") return e.apply("dict.keys", {iterable}).members();
  if (is_numeric(iterable) || iterable.is(Kind::array)) fail("cannot iterate over ", iterable.type);
  Values items = items_of(e, iterable);
  if (!iterable.is(Kind::range) || !iterable.known()) return items;
  for (Value& item : items) item = loose(item.reg().bits);
  return items;
}

/// Only a loop over a range stays a loop.
Value iterate(Call& c) {
  if (c[0].is(Kind::range) && c[0].parts[2].known() && c[0].parts[2].bits < 0) {
    fail("the step of a loop must be positive; unroll this one with static_iter()");
  }
  if (c[0].is(Kind::range) || (c[0].is(Kind::iterator) && c[0].type->label == "tuple")) return c[0];
  Value items = tuple_value(constant_items(c.e, c[0]));
  items.type = changed(items.type, [](TypeInfo& info) { info.unroll = true; });
  return make_iterator(c.e, items);
}

Value enumerate(Call& c) {
  Values items = constant_items(c.e, c[0]);
  std::int64_t count = c.has(1) ? fixed_integer(c[1], "the start") : 0;
  for (Value& item : items) item = tuple_value({loose(count++), item});
  return tuple_value(items);
}

Value zip(Call& c) {
  std::vector<Values> rows;
  for (std::size_t column = 0; const Value& iterable : c[0].members()) {
    const Values items = constant_items(c.e, iterable);
    if (column != 0 && items.size() != rows.size() && truth(c.e, c[1]).is(1))
      fail("zip() got sequences of different lengths");
    rows.resize(column++ == 0 ? items.size() : std::min(rows.size(), items.size()));
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(items[i]);
  }
  Values tuples;
  for (const Values& row : rows) tuples.push_back(tuple_value(row));
  return tuple_value(tuples);
}

Value reversed(Call& c) {
  Values items = constant_items(c.e, c[0]);
  std::ranges::reverse(items);
  return tuple_value(items);
}

Value extreme(Call& c) {
  const Values items = c[0].type->members.size() == 1 ? constant_items(c.e, c[0].member(0)) : c[0].members();
  if (items.empty()) c.refuse();
  Value best = items[0];
  for (std::size_t i = 1; i < items.size(); ++i) best = c.e.apply(c.details.target, {best, items[i]});
  return best;
}

Value sum(Call& c) {
  Value total = c.has(1) ? c[1] : loose(0);
  for (const Value& item : constant_items(c.e, c[0])) total = c.e.apply("operator.add", {total, item});
  return total;
}

Value to_python_number(Call& c) {
  if (!c[0].fixed())
    fail(c.name, "() takes only a constant in a tile kernel; convert a tile or a scalar with astype()");
  return c.e.evaluate(c.name, c[0].members());
}

Value to_bool(Call& c) {
  if (is_numeric(c[0]) && !is_loose(c[0]) && !c[0].is(Kind::tile)) return truth_value(cast(c.e, c[0], boolean));
  const Reg answer = truth(c.e, c[0]);
  return scalar(answer.known() ? weak(boolean) : boolean, answer);
}

Value get_item(Call& c) {
  if (is_numeric(c[0])) return c.e.apply("tile.subscript", c.arguments);
  if (c[0].is(Kind::array)) fail("an array has no subscripts in a tile kernel; use load() or gather()");
  if (c[1].is(Kind::tile)) fail("an index into ", c[0].type, " must be a scalar, not ", c[1].type);
  const Value container = c[1].fixed() ? c[0] : settled(c.e, as_sequence(c.e, c[0]));
  return lower_builtin(c.e, *find_builtin(c.name), {{container, c[1]}});
}

Value contains(Call& c) {
  if (!c[0].is(Kind::tuple)) return c.e.evaluate(c.name, c.arguments);
  Reg found = bit(false);
  for (const Value& item : c[0].members()) {
    if (!found.is(1)) found = c.e.bit_or(found, truth(c.e, c.e.apply("operator.eq", {c[1], item})));
  }
  return scalar(found.known() ? weak(boolean) : boolean, found);
}

Value set_item(Call& c) {
  if (c[0].is(Kind::array)) fail("an array has no subscripts in a tile kernel; use store() or scatter()");
  fail("cannot assign to an item of ", c[0].type, ": the values of a tile kernel are immutable");
}

/// The host gets the arguments with their run-time parts left blank, and answers with the steps that make the result.
/// A step is a constant alone, or a callee, the places of its arguments among the values so far, and their keywords.
Value evaluate_statically(Call& c) {
  Scope& e = c.e;
  TypeInfo info{.kind = Kind::handle, .members = {c[0].type}, .label = std::string(c.details.target)};
  Value blanked = c[0];
  for (Reg& part : blanked.parts) {
    const bool is_known = part.known() && !is_tile(part.repr);
    info.shape.push_back(is_known);
    if (!is_known) part = i64(0);
  }
  blanked.type = Type(std::move(info));
  Values values{c[0]};
  for (const Value& step : e.from_host(e.to_host(blanked)).members()) {
    if (step.type->members.size() == 1) {
      values.push_back(step.member(0));
      continue;
    }
    Arguments arguments;
    for (const Reg& place : step.member(1).parts) arguments.values.push_back(values.at(place.bits));
    for (const Type& keyword : step.type->members[2]->members) arguments.keywords.push_back(keyword->label);
    values.push_back(e.apply(step.member(0), std::move(arguments)));
  }
  return values.back();
}

/// A function of `contextlib.contextmanager` has run up to its `yield`. The rest of it takes the variables.
Value context_manager(Call& c) {
  return compose({.kind = Kind::handle, .label = "ContextManager"},
                 {c[2], compose({.kind = Kind::method}, {c[1], c[0]})});
}

template <int index>
Value part_of_manager(Call& c) {
  if (!c[0].is(Kind::handle) || c[0].type->label != "ContextManager") {
    fail_as(Cause::unsupported, "'with' takes only a call of a function that has @contextlib.contextmanager");
  }
  return c[0].member(index);
}

Value ensure_constant(Call& c) {
  if (!std::ranges::all_of(c[0].parts, [](const Reg& part) { return part.known(); })) {
    fail_as(Cause::assertion, "the argument of ensure_constant() is not a constant");
  }
  return c[0];
}

constexpr Builtin table[] = {
    {"range", "*bounds", range},
    {"for.iter", "iterable", iterate},
    {"tuple", "iterable?", [](Call& c) { return tuple_value(c.has(0) ? constant_items(c.e, c[0]) : Values()); }},
    {"enumerate", "iterable start?", enumerate},
    {"zip", "*iterables strict?", zip},
    {"reversed", "sequence", reversed},
    {"min", "*items", extreme, {.target = "tile.minimum"}},
    {"max", "*items", extreme, {.target = "tile.maximum"}},
    {"sum", "iterable start?", sum},
    {"int", "*x", to_python_number},
    {"float", "*x", to_python_number},
    {"bool", "x?", to_bool},
    {"operator.getitem", "a b", get_item},
    {"operator.contains", "a b", contains},
    {"operator.setitem", "a b c", set_item},
    {"with.manager", "variables rest value", context_manager},
    {"with.value", "manager", part_of_manager<0>},
    {"with.exit", "manager", part_of_manager<1>},
    {"tile.member", "owner index", [](Call& c) { return c[0].member(c[1].reg().bits); }},
    {"tile.static_eval", "*arguments", evaluate_statically, {.target = "static_eval"}},
    {"tile.static_iter", "*arguments", evaluate_statically, {.target = "static_iter"}},
    {"tile.static_assert", "*arguments", evaluate_statically, {.target = "static_assert"}},
    {"tile.static_exception", "*arguments", evaluate_statically, {.target = "static_exception"}},
    {"tile.ensure_constant", "value", ensure_constant},
};

}  // namespace

constexpr std::span<const Builtin> python_builtins = table;

}  // namespace cupola::compiler::tiles
