// iter, range, enumerate, zip, reversed, and the iterators that they make.
#include "compiler/frontend/builtins/iteration.hpp"

#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/generators.hpp"
#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

constexpr std::int64_t max_listed_items = 4096;

constexpr std::int64_t longest_select_chain = 8;

bool is_table_item(const Type& type) {
  return type.is_integral() || (type.is_number() && bit_width(type.repr()) >= 32);
}

/// Reads a member of a constant tuple of numbers from a copy of it in memory.
Value look_up(Scope& e, const Value& tuple, Reg index) {
  const Type item = plain(tuple.type.element());
  std::string data;
  for (const Reg& part : tuple.parts) {
    const std::int64_t bits =
        part.repr == Repr::f32 ? std::bit_cast<std::int32_t>(static_cast<float>(part.real())) : part.bits;
    data.append(reinterpret_cast<const char*>(&bits), alignment_of(item));
  }
  return load(
      e, ArrayView(address_of(e.module.constant_data(std::move(data))), item, {i64(std::ssize(tuple.type->members))})
             .at({index}));
}

Value iterator(std::string_view sort, const Values& state) {
  return compose({.kind = Kind::iterator, .label = std::string(sort)}, state);
}

/// Goes through `container` by position. `sort` says what a position means: see `item_at`.
Value by_position(std::string_view sort, const Value& container, Reg length) {
  return iterator(sort, {container, {composite_type(Kind::range, {int64}), {i64(0), length, i64(1)}}});
}

/// Goes through several iterators together, for as long as each has items.
Value jointly(std::string_view sort, const Values& members, Reg length) {
  return by_position(sort, iterator("group", members), length);
}

bool is_joint(const Type& type) { return type->label == "zip" || type->label == "enumerate"; }

bool is_cursor(const Value& value) { return value.is(Kind::iterator) && value.type->label == "cursor"; }

/// It applies its first member, a function or a generator expression, to the items of its second.
bool is_mapped(const Type& type) {
  return type.is(Kind::iterator) && (type->label == "map" || type->label == "mapped generator");
}

/// A library's iterator, which keeps its own place, over something that has no length.
bool is_open_ended(const Type& type) { return type.is(Kind::iterator) && type->label == "open-ended"; }

Value foreign_iterator(Scope& e, const Value& iterable) {
  const Value own = e.apply("foreign.iter", {iterable});
  const auto length = e.own_operation("len", {iterable});
  return length ? by_position("foreign", own, as_index(e, *length, "a length")) : iterator("open-ended", {own});
}

Value item_ahead(Scope& e, const Value& state, Reg distance);

/// Not a subscript, whose bounds check would fail on the row after the last, which a loop names but never uses.
Value row_at(Scope& e, const ArrayView& array, Reg position) {
  Regs indices(array.rank(), i64(0));
  indices[0] = position;
  const Place first = array.at(indices);
  if (array.rank() == 1) return load(e, first);
  ArrayView row = array.layout == 'C' ? array : array.strided(e);
  row.data = first.address(e);
  row.shape.erase(row.shape.begin());
  if (!row.strides.empty()) row.strides.erase(row.strides.begin());
  return row.value();
}

Value item_at(Scope& e, std::string_view sort, const Value& container, Reg position) {
  if (sort == "tuple") return tuple_item(e, container, position);
  if (sort == "set aside") {
    const auto& members = *static_cast<const Values*>(container.type->object.get());
    const bool is_there = position.known() && position.bits >= 0 && position.bits < std::ssize(members);
    return is_there ? members[position.bits] : tuple_item(e, tuple_value(members), position);
  }
  if (sort == "foreign") return e.apply("foreign.next", {container}).member(1);
  if (sort == "rows") return row_at(e, ArrayView(container), position);
  if (sort == "zip" || sort == "enumerate") {
    Values items = container.members();
    for (Value& item : items) item = item_ahead(e, item, position);
    return tuple_value(items);
  }
  const ArrayView array = sort == "ndindex" ? ArrayView(zero(Repr::ptr), int8, container.parts) : ArrayView(container);
  if (sort == "flat") return load(e, array.flat_at(e, position));
  if (sort == "nditer") {
    const Place place = array.layout == 'F' ? array.transposed().flat_at(e, position) : array.flat_at(e, position);
    return {array_type(place.type, 0, 'C', array.readonly, array.aligned), {place.address(e)}};
  }
  const Regs indices = array.unravel(e, position);
  const Value index = as_python(e, index_tuple(indices));
  return sort == "ndindex" ? index : tuple_value({index, load(e, array.at(indices))});
}

/// The item that comes after `distance` others. A cursor, which is asked for its items in turn, gives up its next.
Value item_ahead(Scope& e, const Value& state, Reg distance) {
  if (is_open_ended(state.type)) items_left(e, state);
  if (state.is(Kind::range)) {
    // A loop variable lies between the bounds, so it fits their type.
    const Reg item = e.add(state.parts[0], e.mul(distance, state.parts[2]));
    return scalar(state.type.element(), e.resize(item, state.type.element().repr(), true, Overflow::never));
  }
  if (is_cursor(state)) {
    const Reg taken = e.load(state.parts.back(), Repr::i64, 8);
    e.store(state.parts.back(), e.add(taken, i64(1)), 8);
    return item_ahead(e, state.member(0), taken);
  }
  const Value inner = item_ahead(e, state.member(1), distance);
  if (!is_mapped(state.type)) return item_at(e, state.type->label, state.member(0), inner.reg());
  if (state.type->label == "map") return e.apply(state.member(0), {{inner}});
  return generated_items(e, state.member(0), make_iterator(e, tuple_value({inner}))).member(0);
}

/// The body of a loop may have taken items from a cursor since the loop's length was worked out.
Reg cursors_continue(Scope& e, const Value& state) {
  if (is_cursor(state)) return e.compare(Test::gt, items_left(e, state), i64(0));
  if (is_mapped(state.type)) return cursors_continue(e, state.member(1));
  Reg all = bit(true);
  for (const Value& member : is_joint(state.type) ? state.member(0).members() : Values()) {
    all = e.bit_and(all, cursors_continue(e, member));
  }
  return all;
}

Value after_item(Scope& e, const Value& state) {
  if (state.is(Kind::range)) return range_rest(e, state);
  if (is_cursor(state)) return state;
  return iterator(state.type->label, {state.member(0), after_item(e, state.member(1))});
}

/// Whether taking an item touches memory, and so must wait until there is known to be one.
bool reads_memory(const Type& type) {
  if (!type.is(Kind::iterator)) return false;
  if (type->label == "rows") return type.element().rank() == 1;
  return is_mapped(type) || type->label == "flat" || type->label == "ndenumerate" || type->label == "cursor" ||
         type->label == "foreign" || std::any_of(type->members.begin(), type->members.end(), reads_memory);
}

Value enumerate(Call& c) {
  const Reg start = c.has(1) ? as_index(c.e, c[1], "the start of enumerate()") : i64(0);
  const Value items = make_iterator(c.e, c[0]);
  const Reg length = items_left(c.e, items);
  const Value numbers{composite_type(Kind::range, {int64}), {start, c.e.add(start, length), i64(1)}};
  return jointly("enumerate", {as_python(c.e, numbers), items}, length);
}

Value zip(Call& c) {
  Scope& e = c.e;
  Values members = c[0].members();
  for (Value& member : members) member = make_iterator(e, member);
  const Reg strict = truth(e, c[1]);
  std::optional<Reg> least;
  for (const Value& member : members) {
    Reg length = items_left(e, member);
    if (is_cursor(member)) {  // In `zip(it, it)`, each round takes two items.
      Reg uses = i64(0);
      for (const Value& other : members) {
        if (!is_cursor(other)) continue;
        uses = e.add(uses, e.resize(e.compare(Test::eq, other.parts.back(), member.parts.back()), Repr::i64, false));
      }
      length = e.div(length, uses, false);
    }
    if (least && !strict.is(0)) {
      e.raise_if(e.bit_and(strict, e.compare(Test::ne, *least, length)), "ValueError",
                 "zip() got sequences of lengths {} and {}", {*least, length});
    }
    least = least ? e.min(*least, length) : length;
  }
  return jointly("zip", members, least.value_or(i64(0)));
}

Value map_items(Call& c) {
  if (c[1].type->members.size() != 1) c.refuse("it takes one iterable here; use zip()");
  return iterator("map", {c[0], make_iterator(c.e, c[1].member(0))});
}

Value next_item(Call& c) {
  Scope& e = c.e;
  if (!is_cursor(c[0])) c.refuse("it takes what iter() gives");
  const Step step = advance(e, c[0]);
  if (c[1].type->members.empty()) {
    e.raise_if(e.bit_not(step.more), "StopIteration", "the iterator has no more items");
    return step.item;
  }
  return e.apply("cuda.selp", {truth_value(step.more), step.item, c[1].member(0)});
}

Value reversed(Call& c) {
  Scope& e = c.e;
  const auto backwards = [&](const Value& range) {
    const Reg first = range.parts[0], step = range.parts[2];
    const Reg last = e.add(first, e.mul(e.sub(items_left(e, range), i64(1)), step));
    return Value{range.type, {last, e.sub(first, step), e.neg(step)}};
  };
  if (c[0].is(Kind::range)) return backwards(c[0]);
  if (!c[0].is(Kind::tuple) && !c[0].is(Kind::array)) c.refuse();
  const Value forward = make_iterator(e, c[0]);
  return iterator(forward.type->label, {forward.member(0), backwards(forward.member(1))});
}

Value whole_array(Call& c) {
  if (!c[0].is(Kind::array)) c.refuse();
  return by_position(c.details.target, c[0], ArrayView(c[0]).size(c.e));
}

template <int index>
Value range_bound(Call& c) {
  return convert(c.e, index_value(c[0].parts[index]), c[0].type.element());
}

constexpr Builtin table[] = {
    {"for.iter", "iterable", [](Call& c) { return make_iterator(c.e, c[0]); }},
    {"iter", "iterable", [](Call& c) { return remembering(c.e, make_iterator(c.e, c[0])); }},
    {"next", "iterator *default", next_item},
    {"range", "*bounds",
     [](Call& c) {
       const Values bounds = c[0].members();
       if (bounds.empty() || bounds.size() > 3) fail("range() takes 1 to 3 arguments, not ", bounds.size());
       return make_range(c.e, bounds);
     }},
    {"range.start", "self", range_bound<0>, attribute},
    {"range.stop", "self", range_bound<1>, attribute},
    {"range.step", "self", range_bound<2>, attribute},
    {"enumerate", "iterable start?", enumerate},
    {"zip", "*iterables strict?", zip},
    {"map", "function *iterables", map_items},
    {"reversed", "sequence", reversed},
    {"array.flat", "self", whole_array, {.is_attribute = true, .target = "flat"}},
    {"numpy.ndenumerate", "arr", whole_array, {.target = "ndenumerate"}},
    {"numpy.nditer", "op", whole_array, {.target = "nditer"}},
    {"numpy.ndindex", "*shape",
     [](Call& c) {
       const bool one_tuple = c[0].type->members.size() == 1 && c[0].type.element().is(Kind::tuple);
       Regs shape = as_indices(c.e, one_tuple ? c[0].member(0) : c[0], "an extent");
       for (Reg& extent : shape) extent = c.e.max(extent, i64(0));
       return by_position("ndindex", index_tuple(shape), ArrayView(zero(Repr::ptr), int8, shape).size(c.e));
     }},
    {"literal_unroll", "container",
     [](Call& c) {
       if (!c[0].is(Kind::tuple) && !c[0].is(Kind::range)) c.refuse("it takes a tuple");
       return Value{changed(c[0].type, [](TypeInfo& info) { info.unroll = true; }), c[0].parts};
     }},
};

}  // namespace

constexpr std::span<const Builtin> iteration_builtins = table;

Value make_iterator(Scope& e, const Value& given) {
  Value iterable = as_sequence(e, present(e, given));
  if (auto own = e.own_operation("iter", {iterable})) iterable = *std::move(own);
  if (is_generator(iterable)) {
    const Value code = iterable.member(0), source = iterable.member(1);
    if (!e.host.function(code.type->object).one_to_one) return make_iterator(e, generated_items(e, code, source));
    return iterator("mapped generator", {code, source});
  }
  if (iterable.is(Kind::range) || iterable.is(Kind::iterator)) return iterable;
  if (iterable.is(Kind::foreign)) return foreign_iterator(e, iterable);
  if (iterable.is(Kind::tuple)) return by_position("tuple", iterable, i64(std::ssize(iterable.type->members)));
  if (iterable.is(Kind::vector)) return make_iterator(e, {as_tuple_type(iterable.type), iterable.parts});
  if (iterable.is(Kind::record) || (iterable.is(Kind::structure) && !iterable.type->object)) {
    return make_iterator(e, tuple_value(fields_of(e, iterable)));
  }
  if (iterable.is(Kind::array) && iterable.type.rank() > 0) return by_position("rows", iterable, iterable.parts[1]);
  fail("cannot iterate over ", iterable.type);
}

Value as_sequence(Scope& e, const Value& value) {
  if (!value.type.is(Role::other) && !value.is(Kind::text) && !value.is(Kind::bytes)) return value;
  return e.evaluate("sequence.freeze", {value});
}

Value remembering(Scope& e, const Value& state) {
  if (is_cursor(state) || needs_unrolling(state.type) || is_generator(state) || is_open_ended(state.type)) return state;
  const Reg taken = e.local_memory(8, 8);
  e.store(taken, i64(0), 8);
  return iterator("cursor", {state, scalar(pointer_type(int64), taken)});
}

Reg continues(Scope& e, const Value& state) {
  if (state.is(Kind::range)) return range_continues(e, state);
  if (is_open_ended(state.type)) return bit(true);
  if (is_cursor(state)) return cursors_continue(e, state);
  if (is_mapped(state.type)) return continues(e, state.member(1));
  if (is_joint(state.type) && state.member(1).reg().known() && most_items(e, state) == 0) return bit(false);
  return e.bit_and(range_continues(e, state.member(1)), cursors_continue(e, state));
}

Step advance(Scope& e, const Value& state) { return advance(e, state, continues(e, state)); }

Step advance(Scope& e, const Value& state, Reg more) {
  if (more.is(0)) return {more, Value(), state};
  if (is_open_ended(state.type)) {
    const Value step = e.apply("foreign.next", {state.member(0)});
    return {step.member(0).reg(), step.member(1), state};
  }
  const std::size_t mark = e.mark();
  Value item = item_ahead(e, state, i64(0));
  if (!more.known() && reads_memory(state.type)) {
    e.rewind(mark);
    item.parts =
        e.choose(more, [&] { return item_ahead(e, state, i64(0)).parts; }, [&] { return zero_value(item.type).parts; });
  }
  return {more, item, after_item(e, state)};
}

Value with_tuples_set_aside(const Value& state) {
  constexpr std::size_t few = 8;
  if (!state.is(Kind::iterator) || is_cursor(state)) return state;
  Values parts = state.members();
  const std::string& sort = state.type->label;
  if (sort == "tuple" && parts[0].type->members.size() > few) {
    const Type holder({.kind = Kind::object, .label = "tuple", .object = std::make_shared<Values>(parts[0].members())});
    return iterator("set aside", {static_value(holder), parts[1]});
  }
  if (sort != "group" && !is_joint(state.type)) return state;
  for (Value& part : parts) part = with_tuples_set_aside(part);
  return iterator(sort, parts);
}

Reg items_left(Scope& e, const Value& state) {
  if (state.is(Kind::range)) return range_length(e, state.parts[0], state.parts[1], state.parts[2]);
  if (is_open_ended(state.type)) fail(state.type.element(), " has no length, so only a plain for loop can take it");
  if (!is_cursor(state)) return items_left(e, state.member(1));
  return e.sub(items_left(e, state.member(0)), e.load(state.parts.back(), Repr::i64, 8));
}

std::optional<std::int64_t> most_items(Scope& e, const Value& state) {
  const std::size_t mark = e.mark();
  const Reg count = items_left(e, state);
  e.rewind(mark);
  if (count.known()) return count.bits;
  if (!is_joint(state.type) || !state.member(1).reg().known()) return std::nullopt;
  std::optional<std::int64_t> most;
  for (const Value& member : state.member(0).members()) {
    if (const auto own = most_items(e, member)) most = std::min(*own, most.value_or(*own));
  }
  return most ? std::optional(*most - state.member(1).reg().bits) : most;
}

bool needs_unrolling(const Type& type) {
  if (type->unroll) return true;
  if (!type.is(Kind::iterator)) return false;
  if (type->label == "tuple" && (type.element()->members.empty() || !is_homogeneous(type.element()))) return true;
  return std::any_of(type->members.begin(), type->members.end(), needs_unrolling);
}

Values items_of(Scope& e, const Value& iterable, std::optional<std::int64_t> expected) {
  if (iterable.is(Kind::tuple) && !iterable.type->has_operators) return iterable.members();
  if (is_generator(iterable) && (!expected || most_items(e, iterable.member(1)))) {
    return generated_items(e, iterable.member(0), iterable.member(1)).members();
  }
  const Value state = make_iterator(e, iterable);
  const Reg length = items_left(e, state);
  if (!length.known() && !expected) fail_not_constant(concat("the length of this ", iterable.type));
  const std::int64_t count = length.known() ? length.bits : *expected;
  if (count > max_listed_items) fail("cannot take ", count, " items one by one; the limit is ", max_listed_items);
  e.raise_if(e.compare(Test::ne, length, i64(count)), "ValueError", "cannot unpack {} values into {} variables",
             {length, i64(count)});
  Values items;
  for (std::int64_t i = 0; i < count; ++i) items.push_back(item_ahead(e, state, i64(i)));
  return items;
}

Value tuple_item(Scope& e, const Value& tuple, Reg index) {
  const std::int64_t count = std::ssize(tuple.type->members);
  if (index.known() || count == 0) {
    if (count == 0 || index.bits < -count || index.bits >= count) fail("tuple index out of range for ", tuple.type);
    return tuple.member(index.bits < 0 ? index.bits + count : index.bits);
  }
  if (!is_homogeneous(tuple.type))
    fail_not_constant(concat("an index into ", tuple.type, ", whose members differ in type,"));
  if (count > longest_select_chain && tuple.known() && is_table_item(tuple.type.element())) {
    return look_up(e, tuple, e.min(index, i64(count - 1), false));
  }
  const Values members = tuple.members();
  Value item = members[0];
  for (std::int64_t i = 1; i < count; ++i)
    item.parts = e.select(e.compare(Test::eq, index, i64(i)), members[i].parts, item.parts);
  return item;
}

}  // namespace cupola::compiler
