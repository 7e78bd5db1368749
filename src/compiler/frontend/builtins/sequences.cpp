// Tuples, slices, len, and getting and setting the items and fields of any container.
#include <algorithm>

#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"
#include "compiler/frontend/emit/vectors.hpp"

namespace cupola::compiler {
namespace {

/// The array of `a.flat`, which a variable may hold with a cursor.
std::optional<ArrayView> flat_array(const Value& value) {
  if (!value.is(Kind::iterator)) return std::nullopt;
  if (value.type->label == "cursor") return flat_array(value.member(0));
  return value.type->label == "flat" ? std::optional(ArrayView(value.member(0))) : std::nullopt;
}

/// A record, or one without a class that has been read into registers.
bool is_record(const Value& value) {
  return value.is(Kind::record) || (value.is(Kind::structure) && !value.type->object);
}

bool holds_fields(const Value& value) {
  return value.is(Kind::array) && (value.type.element().is(Kind::record) || value.type.element().is(Kind::vector));
}

/// The field that a name or, for one record, a number selects.
int keyed_field(Scope& e, const Type& record, const Value& key) {
  const std::int64_t count = std::ssize(record->fields);
  if (key.is(Kind::string)) fail_not_constant("the name of a field");
  if (key.is(Kind::text)) {
    const int index = find_field(record, key.type->label);
    if (index < 0) fail("there is no field '", key.type->label, "' in ", record);
    return index;
  }
  const std::int64_t index = constant_integer(e, key, "the number of a field");
  if (index < -count || index >= count) fail("there is no field number ", index, " in ", record);
  return static_cast<int>(index < 0 ? index + count : index);
}

/// An array of records; or of vectors, as records with the fields x, y, z and w.
ArrayView as_records(const Value& array) {
  ArrayView records(array);
  const Type item = records.element;
  if (item.is(Kind::record)) return records;
  TypeInfo info{.kind = Kind::record, .count = size_of(item)};
  for (std::int64_t i = 0; !item->rows && i < std::min<std::int64_t>(item->count, 4); ++i) {
    info.members.push_back(item.element());
    info.fields.push_back({std::string(1, "xyzw"[i]), i * size_of(item.element())});
  }
  records.element = Type(std::move(info));
  return records;
}

ArrayView column(Scope& e, const Value& array, const Value& key) {
  const ArrayView records = as_records(array);
  return field_of(e, records, keyed_field(e, records.element, key));
}

bool selects_column(const Value& owner, const Value& key) {
  return holds_fields(owner) && (key.is(Kind::text) || key.is(Kind::string));
}

/// As in NumPy, a list in an array's subscript is an array of indices.
Value subscript_of(Scope& e, const Value& container, const Value& index) {
  return container.is(Kind::array) && index.type.is_list() ? array_from_tuple(e, index).value() : index;
}

Value item_or_view(Scope& e, const ArrayView& view) { return view.rank() == 0 ? load(e, view.first()) : view.value(); }

Place flat_place(Scope& e, const ArrayView& array, const Value& index) {
  return array.flat_at(e, wrap_index(e, index, array.size(e), 0));
}

Value index_tuple_value(Scope& e, const Value& tuple, const Value& index) {
  const Reg count = i64(std::ssize(tuple.type->members));
  if (index.is(Kind::slice)) {
    if (!index.known()) fail_not_constant("a slice of a tuple");
    const SliceBounds bounds = slice_bounds(e, index, count);
    Values members;
    for (std::int64_t i = 0; i < bounds.length.bits; ++i)
      members.push_back(tuple.member(bounds.start.bits + i * bounds.step.bits));
    return sequence_like(tuple, members);
  }
  const Reg given = as_index(e, index, "a tuple's index");
  if (given.known()) return tuple_item(e, tuple, given);
  const Reg position = e.add(given, e.select(e.compare(Test::lt, given, i64(0)), count, i64(0)));
  if (e.options.debug || e.options.boundscheck) {
    e.raise_if(e.compare(Test::uge, position, count), "IndexError", "tuple index out of range");
  }
  return tuple_item(e, tuple, position);
}

Value slice_range(Scope& e, const Value& range, const Value& slice) {
  const SliceBounds bounds = slice_bounds(e, slice, items_left(e, range));
  const auto item = [&](Reg position) { return e.add(range.parts[0], e.mul(position, range.parts[2])); };
  return {range.type, {item(bounds.start), item(bounds.stop), e.mul(range.parts[2], bounds.step)}};
}

/// As in Python, a number for bytes and a string of one character for text.
Value character(Scope& e, const Value& text, const Value& index) {
  const Type& unit = text.type.element();
  const Value units{tuple_type(std::vector<Type>(text.parts.size(), unit)), text.parts};
  const Value found = tuple_item(e, units, wrap_index(e, index, e.apply("len", {text}).reg(), 0));
  return unit == uint8 ? found : Value{changed(text.type, [](TypeInfo& info) { info.count = 1; }), found.parts};
}

bool picks_items(const Value& container, const Value& index) {
  return container.is(Kind::array) && index.is(Kind::array) && index.type.rank() > 0;
}

Value get_item(Call& c) {
  Scope& e = c.e;
  const Value container = present(e, c[0]);
  const Value index = subscript_of(e, container, c[1]);
  if (is_record(container)) return field_at(e, container, keyed_field(e, container.type, index));
  if (selects_column(container, index)) return item_or_view(e, column(e, container, index));
  if (picks_items(container, index)) return e.apply("index.gather", {container, index});
  if (const auto array = flat_array(container)) return load(e, flat_place(e, *array, index));
  switch (container.type.kind()) {
    case Kind::array:
      return load_subscript(e, container, index);
    case Kind::pointer:
      return load(e, locate(e, container, index));
    case Kind::tuple:
      return index_tuple_value(e, container, index);
    case Kind::vector:
      if (auto field = index.is(Kind::text) ? field_named(e, container, index.type->label) : std::nullopt)
        return *field;
      return read_lanes(e, container, select_lanes(e, container.type, index));
    case Kind::range: {
      if (index.is(Kind::slice)) return slice_range(e, container, index);
      const Reg position = wrap_index(e, index, items_left(e, container), 0);
      return convert(e, index_value(e.add(container.parts[0], e.mul(position, container.parts[2]))),
                     container.type.element());
    }
    case Kind::text:
    case Kind::bytes:
    case Kind::object:
      if (index.fixed()) return e.evaluate(c.name, {container, index});
      if (const Value items = e.evaluate("sequence.by_index", {container}); items.is(Kind::tuple)) {
        return index_tuple_value(e, items, index);
      }
      fail_not_constant(concat("an index into ", container.type));
    case Kind::chars:
      return character(e, container, index);
    default:
      fail("a value of type ", container.type, " cannot be indexed");
  }
}

Value set_item(Call& c) {
  Scope& e = c.e;
  const Value container = present(e, c[0]);
  const Value index = subscript_of(e, container, c[1]);
  if (container.type.is_list()) refuse_changing_list();
  if (is_record(container)) {
    set_field(e, container, keyed_field(e, container.type, index), c[2]);
  } else if (selects_column(container, index)) {
    assign(e, column(e, container, index), c[2]);
  } else if (picks_items(container, index)) {
    e.apply("index.scatter", {container, index, c[2]});
  } else if (container.is(Kind::array)) {
    assign_subscript(e, container, index, c[2]);
  } else if (container.is(Kind::pointer)) {
    store(e, locate(e, container, c[1]), c[2]);
  } else if (const auto array = flat_array(container)) {
    store(e, flat_place(e, *array, c[1]), c[2]);
  } else {
    fail("cannot assign to an item of ", container.type);
  }
  return {};
}

Value set_attribute(Call& c) {
  const Value owner = present(c.e, c[0]);
  const std::string& name = c[1].type->label;
  if (owner.is(Kind::array) && owner.type.element().is(Kind::complex) && (name == "real" || name == "imag")) {
    assign(c.e, ArrayView(c.e.attribute(owner, name)), c[2]);
    return {};
  }
  if (const auto setter = owner.type.has_class() ? c.e.host.member(owner.type, name + "=") : std::nullopt) {
    c.e.apply(static_value(setter->callee), {{owner, c[2]}});
  } else if (holds_fields(owner)) {
    assign(c.e, column(c.e, owner, c[1]), c[2]);
  } else if (!owner.is(Kind::object) && !owner.type->fields.empty()) {
    if (!owner.type->label.empty() && find_field(owner.type, name) < 0) {
      fail("'", name, "' is no field of ", owner.type->label, "; declare it in the class with its type, as in '", name,
           ": float'");
    }
    set_field(c.e, owner, keyed_field(c.e, owner.type, c[1]), c[2]);
  } else {
    fail("cannot assign to the attribute '", name, "' of ", owner.type);
  }
  return {};
}

Value length(Call& c) {
  Scope& e = c.e;
  const Value value = present(e, c[0]);
  if (value.is(Kind::array) && value.type.rank() > 0) return index_value(value.parts[1]);
  if (value.is(Kind::tuple) || is_record(value)) return index_value(i64(std::ssize(value.type->members)));
  if (value.is(Kind::vector)) return index_value(i64(vector_shape(value.type)[0]));
  if (value.is(Kind::range)) return index_value(items_left(e, value));
  if (const auto array = flat_array(value)) return index_value(array->size(e));
  if (value.is(Kind::chars)) {
    Reg used = i64(0);
    for (std::int64_t i = 0; i < value.type->count; ++i) {
      used = e.select(e.compare(Test::ne, value.parts[i], zero(value.parts[i].repr)), i64(i + 1), used);
    }
    return index_value(used);
  }
  if (!value.is(Kind::text) && !value.is(Kind::bytes) && !value.type.is(Role::other)) c.refuse();
  return e.evaluate("len", {value});
}

/// Nothing tells how often an iterator is taken out of a tuple, so it has to remember how far it has come.
Value build_tuple(Call& c) {
  Values members = c[0].members();
  if (std::ranges::none_of(members, [](const Value& member) { return member.is(Kind::iterator); })) return c[0];
  for (Value& member : members) member = member.is(Kind::iterator) ? remembering(c.e, member) : member;
  return tuple_value(members);
}

Value make_slice(Call& c) {
  Values bounds = c[0].members();
  if (bounds.empty() || bounds.size() > 3) fail("slice() takes 1 to 3 arguments, not ", bounds.size());
  if (bounds.size() == 1) bounds.insert(bounds.begin(), Value());
  bounds.resize(3);
  for (Value& bound : bounds) {
    if (bound.is(Kind::optional)) {
      bound = convert(c.e, bound, optional_type(int64));
    } else if (!bound.is(Kind::none)) {
      bound = index_value(as_index(c.e, bound, "a bound of a slice"));
    }
  }
  return compose({.kind = Kind::slice}, bounds);
}

Value with_item(Call& c) {
  if (!c[0].is(Kind::tuple) || !is_homogeneous(c[0].type)) c.refuse("it takes a tuple of one type");
  const Reg index = as_index(c.e, c[1], "a tuple's index");
  Values members = c[0].members();
  for (std::int64_t i = 0; i < std::ssize(members); ++i) {
    const Regs replacement = convert(c.e, c[2], members[i].type).parts;
    members[i].parts = c.e.select(c.e.compare(Test::eq, index, i64(i)), replacement, members[i].parts);
  }
  return tuple_value(members);
}

template <int index>
Value slice_part(Call& c) {
  return c[0].member(index);
}

constexpr Builtin table[] = {
    {"tuple.build", "*items", build_tuple},
    {"tuple", "iterable?", [](Call& c) { return tuple_value(c.has(0) ? items_of(c.e, c[0]) : Values()); }},
    {"list.build", "*items", [](Call& c) { return list_value(build_tuple(c).members()); }},
    {"list", "iterable?", [](Call& c) { return list_value(c.has(0) ? items_of(c.e, c[0]) : Values()); }},
    {"slice", "*bounds", make_slice},
    {"slice.start", "self", slice_part<0>, attribute},
    {"slice.stop", "self", slice_part<1>, attribute},
    {"slice.step", "self", slice_part<2>, attribute},
    {"slice.indices", "self length",
     [](Call& c) {
       const SliceBounds bounds = slice_bounds(c.e, c[0], as_index(c.e, c[1], "a length"));
       return index_tuple({bounds.start, bounds.stop, bounds.step});
     }},
    {"tuple_setitem", "tup idx val", with_item},
    {"to_fixed_tuple", "array length",
     [](Call& c) {
       Values items;
       const std::int64_t count = constant_integer(c.e, c[1], "the length of a tuple");
       for (const Value& index : items_of(c.e, make_range(c.e, {index_value(i64(count))}))) {
         items.push_back(c.e.apply("operator.getitem", {c[0], index}));
       }
       return tuple_value(items);
     }},
    {"len", "obj", length},
    {"operator.getitem", "a b", get_item},
    {"operator.setitem", "a b c", set_item},
    {"setattr", "obj name value", set_attribute},
};

}  // namespace

constexpr std::span<const Builtin> sequence_builtins = table;

std::optional<Value> field_named(Scope& e, const Value& owner, std::string_view name) {
  if (owner.is(Kind::vector)) {
    const auto lanes = named_lanes(owner.type, name);
    return lanes ? std::optional(read_lanes(e, owner, *lanes)) : std::nullopt;
  }
  if (holds_fields(owner)) {
    const ArrayView records = as_records(owner);
    const int index = find_field(records.element, name);
    return index < 0 ? std::nullopt : std::optional(item_or_view(e, field_of(e, records, index)));
  }
  const int index = owner.is(Kind::object) ? -1 : find_field(owner.type, name);
  return index < 0 ? std::nullopt : std::optional(field_at(e, owner, index));
}

}  // namespace cupola::compiler
