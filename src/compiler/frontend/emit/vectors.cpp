#include "compiler/frontend/emit/vectors.hpp"

#include <algorithm>

#include "compiler/frontend/emit/convert.hpp"

namespace cupola::compiler {
namespace {

std::int64_t columns_of(const Type& vector) { return vector_shape(vector).back(); }

Regs indices_of(const Type& vector, std::int64_t lane) {
  return vector->rows ? Regs{i64(lane / columns_of(vector)), i64(lane % columns_of(vector))} : Regs{i64(lane)};
}

void require_extents(Scope& e, const ArrayView& array, const Type& vector) {
  const auto shape = vector_shape(vector);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Reg extent = array.shape[axis], differs = e.compare(Test::ne, extent, i64(shape[axis]));
    if (differs.is(1)) fail("an array with the extent ", extent.bits, " does not match ", vector);
    e.raise_if(differs, "ValueError", concat("an array with the extent {} does not match ", vector), {extent});
  }
}

/// The positions along one axis.
Regs select_along(Scope& e, const Value& index, std::int64_t extent, unsigned axis) {
  if (!index.is(Kind::slice)) {
    const Reg given = as_index(e, index, "a vector's index");
    if (given.known() && (given.bits < -extent || given.bits >= extent)) {
      fail("index ", given.bits, " is out of range for an axis of ", extent, " elements");
    }
    const Reg position = e.add(given, e.select(e.compare(Test::lt, given, i64(0)), i64(extent), i64(0)));
    if (e.options.debug || e.options.boundscheck) {
      e.raise_if(e.compare(Test::uge, position, i64(extent)), "IndexError",
                 concat("index {} is out of range for axis ", axis, " with size ", extent), {given});
    }
    return {position};
  }
  if (!index.known()) fail_not_constant("a slice of a vector");
  const SliceBounds bounds = slice_bounds(e, index, i64(extent));
  if (bounds.length.is(0)) fail("a slice of a vector cannot be empty");
  Regs positions;
  for (std::int64_t i = 0; i < bounds.length.bits; ++i)
    positions.push_back(i64(bounds.start.bits + i * bounds.step.bits));
  return positions;
}

bool is_number_array(const Value& value) { return value.is(Kind::array) && value.type.element().is_number(); }

/// The vector among the inputs with the most elements.
const Value* widest_vector(const Values& inputs) {
  const Value* widest = nullptr;
  for (const Value& input : inputs) {
    if (input.is(Kind::vector) && (!widest || input.type->count > widest->type->count)) widest = &input;
  }
  return widest;
}

}  // namespace

Values lanes_of(const Value& vector) {
  Values lanes;
  for (const Reg& part : vector.parts) lanes.push_back(scalar(vector.type.element(), part));
  return lanes;
}

Value from_lanes(const Values& lanes, std::int64_t rows) {
  if (!lanes[0].type.is_ordered()) fail("a vector holds real numbers, not ", lanes[0].type);
  Value vector{vector_type(lanes[0].type, std::ssize(lanes), rows)};
  for (const Value& lane : lanes) vector.parts.push_back(lane.reg());
  return vector;
}

bool is_like_vector(const Value& array, const Type& vector) {
  return array.is(Kind::array) && array.type.element().is_ordered() && array.type.rank() == vector_shape(vector).size();
}

Value load_as_vector(Scope& e, const ArrayView& array, const Type& vector) {
  require_extents(e, array, vector);
  Values lanes;
  for (std::int64_t lane = 0; lane < vector->count; ++lane)
    lanes.push_back(load(e, array.at(indices_of(vector, lane))));
  return from_lanes(lanes, vector->rows);
}

void store_as_array(Scope& e, const ArrayView& array, const Value& vector) {
  require_extents(e, array, vector.type);
  std::int64_t lane = 0;
  for (const Value& item : lanes_of(vector)) store(e, array.at(indices_of(vector.type, lane++)), item);
}

Value vector_to_array(Scope& e, const Value& vector) {
  Regs shape;
  for (const std::int64_t extent : vector_shape(vector.type)) shape.push_back(i64(extent));
  const ArrayView array = new_array(e, vector.type.element(), shape);
  store_as_array(e, array, vector);
  return array.value();
}

Lanes select_lanes(Scope& e, const Type& vector, const Value& index) {
  const auto shape = vector_shape(vector);
  Values items = index.is(Kind::tuple) && !index.type.is_list() ? index.members() : Values{index};
  if (items.size() > shape.size()) fail("too many indices for ", vector);
  items.resize(shape.size(), compose({.kind = Kind::slice}, {Value{}, Value{}, Value{}}));
  Lanes lanes{{i64(0)}};
  std::vector<std::int64_t> kept;
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    const Regs along = select_along(e, items[axis], shape[axis], axis);
    if (items[axis].is(Kind::slice)) kept.push_back(std::ssize(along));
    for (const Reg& outer : std::exchange(lanes.positions, {})) {
      for (const Reg& inner : along) lanes.positions.push_back(e.add(e.mul(outer, i64(shape[axis])), inner));
    }
  }
  lanes.type = kept.empty()
                   ? vector.element()
                   : vector_type(vector.element(), std::ssize(lanes.positions), kept.size() == 2 ? kept[0] : 0);
  return lanes;
}

std::optional<Lanes> named_lanes(const Type& vector, std::string_view name) {
  if (vector->rows || name.empty() || name.size() > 4) return std::nullopt;
  Lanes lanes{{}, name.size() == 1 ? vector.element() : vector_type(vector.element(), std::ssize(name))};
  for (const char letter : name) {
    const std::size_t position = std::string_view("xyzw").find(letter);
    if (position >= vector->parts.size()) return std::nullopt;
    lanes.positions.push_back(i64(static_cast<std::int64_t>(position)));
  }
  return lanes;
}

Value read_lanes(Scope& e, const Value& vector, const Lanes& lanes) {
  Value result{lanes.type};
  for (const Reg& position : lanes.positions) {
    Reg part = vector.parts[0];
    for (std::int64_t lane = 1; lane < vector.type->count; ++lane) {
      part = e.select(e.compare(Test::eq, position, i64(lane)), vector.parts[lane], part);
    }
    result.parts.push_back(part);
  }
  return result;
}

Value with_lanes(Scope& e, const Value& vector, const Lanes& lanes, const Value& value) {
  Value result{vector.type, vector.parts};
  const Regs given = convert(e, value, lanes.type).parts;
  for (std::size_t i = 0; i < given.size(); ++i) {
    for (std::int64_t lane = 0; lane < vector.type->count; ++lane) {
      result.parts[lane] = e.select(e.compare(Test::eq, lanes.positions[i], i64(lane)), given[i], result.parts[lane]);
    }
  }
  return result;
}

std::optional<Value> map_lanes(Scope& e, const Values& operands, Callback<Value(const Values&)> compute) {
  const Value* widest = widest_vector(operands);
  if (!widest) return std::nullopt;
  Values inputs = operands;
  const Type shape = widest->type;
  const auto is_other_array = [&](const Value& input) {
    return input.is(Kind::array) && !is_like_vector(input, shape);
  };
  if (std::ranges::any_of(inputs, is_other_array)) return std::nullopt;
  for (Value& input : inputs) {
    if (input.is(Kind::tuple)) input = array_from_tuple(e, input).value();
    if (input.is(Kind::array)) {
      const bool is_row = input.type.rank() == 1;
      input = load_as_vector(e, ArrayView(input), is_row ? vector_type(shape.element(), columns_of(shape)) : shape);
    }
    const Type& type = input.type;
    const bool fits = type.is(Kind::vector)
                          ? columns_of(type) == columns_of(shape) && (type->rows == shape->rows || type->rows == 0)
                          : type.is_ordered();
    if (!fits) fail("unsupported operand types: ", shape, " and ", type, " do not match");
  }
  Values results;
  for (std::int64_t lane = 0; lane < shape->count; ++lane) {
    Values items = inputs;
    for (Value& item : items) {
      if (item.is(Kind::vector)) item = scalar(item.type.element(), item.parts[lane % item.type->count]);
    }
    results.push_back(compute(items));
  }
  return from_lanes(results, shape->rows);
}

void spread_vectors(Scope& e, Values& inputs) {
  if (std::ranges::none_of(inputs, is_number_array)) return;
  for (Value& input : inputs) {
    if (input.is(Kind::vector)) input = vector_to_array(e, input);
  }
}

}  // namespace cupola::compiler
