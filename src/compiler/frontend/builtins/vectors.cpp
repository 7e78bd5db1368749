// The members of vectors and matrices, and their linear algebra under NumPy's names. All of it stays in registers.
#include "compiler/frontend/emit/vectors.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

constexpr std::int64_t largest_system = 4;

using Rows = std::vector<Regs>;

/// A vector is one column.
Rows rows_of(const Value& value) {
  const std::int64_t count = vector_shape(value.type)[0], width = value.type->count / count;
  Rows rows;
  for (auto first = value.parts.begin(); first != value.parts.end(); first += width)
    rows.emplace_back(first, first + width);
  return rows;
}

Rows transposed(const Rows& rows) {
  Rows columns(rows[0].size());
  for (const Regs& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) columns[j].push_back(row[j]);
  }
  return columns;
}

/// With `rank` 0 the one number, and with 1 a vector of all.
Value from_rows(const Type& element, const Rows& rows, std::size_t rank) {
  Regs parts;
  for (const Regs& row : rows) parts.insert(parts.end(), row.begin(), row.end());
  return {rank == 0 ? element : vector_type(element, std::ssize(parts), rank == 2 ? std::ssize(rows) : 0), parts};
}

std::size_t rank_of(const Value& vector) { return vector_shape(vector.type).size(); }

Value with_element(Scope& e, const Value& vector, const Type& element) {
  return convert(e, vector, vector_type(element, vector.type->count, vector.type->rows));
}

Type inexact(const Type& element) { return element.is_integral() ? float64 : element; }

/// A vector, a tuple, or an array whose shape is a constant or, for one axis, the given `length`.
Value as_vector(Call& c, const Value& given, std::int64_t length = 0) {
  if (given.is(Kind::vector)) return given;
  const Value value = given.is(Kind::tuple) ? array_from_tuple(c.e, given).value() : given;
  if (!value.is(Kind::array) || value.type.rank() == 0 || value.type.rank() > 2 || !value.type.element().is_ordered())
    c.refuse();
  const ArrayView array(value);
  Regs shape = array.shape;
  if (array.rank() == 1 && length != 0) shape[0] = i64(length);
  const auto is_small = [](Reg extent) { return extent.known() && extent.bits > 0 && extent.bits <= largest_system; };
  if (!(array.rank() == 1 && length != 0) && !std::ranges::all_of(shape, is_small)) {
    c.refuse("make a matrix of the array first, as in cuda.float32x3x3(a)");
  }
  const std::int64_t rows = array.rank() == 2 ? shape[0].bits : 0;
  return load_as_vector(c.e, array,
                        vector_type(array.element, shape.back().bits * std::max<std::int64_t>(rows, 1), rows));
}

/// Both arguments as vectors or matrices of one element type.
std::pair<Value, Value> pair_of(Call& c, std::int64_t first_length, std::int64_t second_length) {
  const Value a = as_vector(c, c[0], first_length), b = as_vector(c, c[1], second_length);
  const Type element = common_number_type(a.type.element(), b.type.element());
  if (element.is(Kind::boolean)) c.refuse();
  return {with_element(c.e, a, element), with_element(c.e, b, element)};
}

/// For a product, in which the last axis of the first meets the first of the second.
std::pair<Value, Value> factors(Call& c) {
  const auto extent = [](const Value& other, bool last) -> std::int64_t {
    return !other.is(Kind::vector) ? 0 : last ? vector_shape(other.type).back() : vector_shape(other.type)[0];
  };
  auto pair = pair_of(c, extent(c[1], false), extent(c[0], true));
  if (extent(pair.first, true) != extent(pair.second, false)) c.refuse("their shapes do not match");
  return pair;
}

/// 16-bit floats are added up in float32.
Reg inner_product(Scope& e, const Regs& a, const Regs& b) {
  const Repr repr = a[0].repr;
  const bool is_half = is_float(repr) && bit_width(repr) == 16;
  const auto wide = [&](Reg part) { return is_half ? e.float_to_float(part, Repr::f32) : part; };
  Reg total;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Reg x = wide(a[i]), product = e.mul(x, wide(b[i]));
    total = i == 0 ? product : e.add(total, product);
  }
  return is_half ? e.float_to_float(total, repr) : total;
}

Value product(Call& c) {
  if (c.name.ends_with("dot") && (c[0].type.is_ordered() || c[1].type.is_ordered()))
    return c.e.apply("numpy.multiply", c.arguments);
  const auto [a, b] = factors(c);
  const Rows columns = transposed(rows_of(b));
  Rows result;
  for (const Regs& row : a.type->rows ? rows_of(a) : Rows{a.parts}) {
    result.emplace_back();
    for (const Regs& column : columns) result.back().push_back(inner_product(c.e, row, column));
  }
  return from_rows(a.type.element(), result, rank_of(a) + rank_of(b) - 2);
}

Value outer_product(Call& c) {
  const auto [a, b] = pair_of(c, 0, 0);
  Rows result;
  for (const Reg& x : a.parts) {
    result.emplace_back();
    for (const Reg& y : b.parts) result.back().push_back(c.e.mul(x, y));
  }
  return from_rows(a.type.element(), result, 2);
}

/// The determinant of columns `i` and `j` of two rows.
Reg minor_of(Scope& e, const Regs& upper, const Regs& lower, std::size_t i, std::size_t j) {
  const Reg falling = e.mul(upper[i], lower[j]);
  return e.sub(falling, e.mul(upper[j], lower[i]));
}

Regs cross_product(Scope& e, const Regs& a, const Regs& b) {
  return {minor_of(e, a, b, 1, 2), minor_of(e, a, b, 2, 0), minor_of(e, a, b, 0, 1)};
}

Value cross(Call& c) {
  const auto [a, b] = factors(c);
  if (a.type->rows || b.type->rows || a.type->count < 2 || a.type->count > 3)
    c.refuse("it takes vectors of 2 or 3 elements");
  if (a.type->count == 2) return scalar(a.type.element(), minor_of(c.e, a.parts, b.parts, 0, 1));
  return {a.type, cross_product(c.e, a.parts, b.parts)};
}

Value norm(Call& c) {
  const Type element = inexact(c[0].type.element()), wide = at_least_single(element);
  const Regs parts = with_element(c.e, c[0], wide).parts;
  if (c.has(1) && !c[1].known()) fail_not_constant("the order of a norm");
  const double order = c.has(1) ? convert(c.e, c.number(1), float64).reg().real() : 2;
  if (c.has(1) && (c[0].type->rows || (order != 1 && order != 2 && order != INFINITY))) {
    c.refuse("the order of a vector's norm is 1, 2 or infinity");
  }
  if (order != 2) {
    const Value sizes = c.e.apply("abs", {{vector_type(wide, std::ssize(parts)), parts}});
    return convert(c.e, c.e.apply(order == 1 ? "numpy.sum" : "numpy.max", {sizes}), element);
  }
  return convert(c.e, c.e.apply("math.sqrt", {scalar(wide, inner_product(c.e, parts, parts))}), element);
}

Value transpose(Call& c) {
  return c[0].type->rows ? from_rows(c[0].type.element(), transposed(rows_of(c[0])), 2) : c[0];
}

Value diagonal(Call& c) {
  const Rows rows = rows_of(c[0]);
  if (!c[0].type->rows && c.name != "numpy.diag") c.refuse("it takes a matrix");
  Rows result(c[0].type->rows ? 1 : rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (c[0].type->rows) {
      if (i < rows[i].size()) result[0].push_back(rows[i][i]);
    } else {
      result[i].assign(rows.size(), zero(rows[i][0].repr));
      result[i][i] = rows[i][0];
    }
  }
  return from_rows(c[0].type.element(), result, 3 - rank_of(c[0]));
}

/// The first argument as a square matrix of floats.
Value square_matrix(Call& c) {
  const Value matrix = as_vector(c, c[0]);
  const std::int64_t size = matrix.type->rows;
  if (size * size != matrix.type->count || size > largest_system) c.refuse("it takes a square matrix of up to 4 rows");
  return with_element(c.e, matrix, at_least_single(inexact(matrix.type.element())));
}

Value determinant(Call& c) {
  Scope& e = c.e;
  const Value matrix = square_matrix(c);
  const Rows m = rows_of(matrix);
  const auto result = [&](Reg value) { return scalar(matrix.type.element(), value); };
  if (m.size() < 3) return result(m.size() == 1 ? m[0][0] : minor_of(e, m[0], m[1], 0, 1));
  if (m.size() == 3) return result(inner_product(e, m[0], cross_product(e, m[1], m[2])));
  // Laplace's expansion by the upper two rows. Each set of columns is an even permutation.
  constexpr std::size_t columns[6][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}, {0, 3, 1, 2},
                                         {1, 2, 0, 3}, {1, 3, 2, 0}, {2, 3, 0, 1}};
  Regs upper, lower;
  for (const auto& [i, j, k, l] : columns) {
    upper.push_back(minor_of(e, m[0], m[1], i, j));
    lower.push_back(minor_of(e, m[2], m[3], k, l));
  }
  return result(inner_product(e, upper, lower));
}

/// Solves `a @ x = b` by elimination with partial pivoting, which keeps the digits that Cramer's rule would lose.
Rows eliminate(Scope& e, Rows a, const Rows& b) {
  const std::size_t size = a.size(), width = size + b[0].size();
  const Repr repr = a[0][0].repr;
  for (std::size_t i = 0; i < size; ++i) a[i].insert(a[i].end(), b[i].begin(), b[i].end());
  const auto subtract = [&](Regs& row, const Regs& pivot_row, std::size_t pivot, std::size_t from) {
    for (std::size_t j = from; j < width; ++j) row[j] = e.sub(row[j], e.mul(row[pivot], pivot_row[j]));
  };
  for (std::size_t k = 0; k < size; ++k) {
    for (std::size_t i = k + 1; i < size; ++i) {
      const Reg other = e.abs(a[i][k]), is_greater = e.compare(Test::gt, other, e.abs(a[k][k]));
      for (std::size_t j = k; j < width; ++j) {
        const Reg upper = e.select(is_greater, a[i][j], a[k][j]);
        a[i][j] = e.select(is_greater, a[k][j], a[i][j]);
        a[k][j] = upper;
      }
    }
    e.debug_check([&] { return e.compare(Test::eq, a[k][k], zero(repr)); }, "ValueError", "the matrix is singular");
    const Reg scale = e.div(real(repr, 1), a[k][k]);
    for (std::size_t j = k + 1; j < width; ++j) a[k][j] = e.mul(a[k][j], scale);
    for (std::size_t i = k + 1; i < size; ++i) subtract(a[i], a[k], k, k + 1);
  }
  for (std::size_t k = size; k-- > 0;) {
    for (std::size_t i = 0; i < k; ++i) subtract(a[i], a[k], k, size);
  }
  for (Regs& row : a) row.erase(row.begin(), row.begin() + static_cast<std::ptrdiff_t>(size));
  return a;
}

/// An array if no argument was a vector.
Value like_arguments(Call& c, const Value& result) {
  const bool has_vector = std::ranges::any_of(c.arguments, [](const Value& each) { return each.is(Kind::vector); });
  return has_vector ? result : vector_to_array(c.e, result);
}

Value inverse(Call& c) {
  const Value matrix = square_matrix(c);
  const Repr repr = matrix.type.repr();
  Rows identity(matrix.type->rows, Regs(matrix.type->rows, zero(repr)));
  for (std::size_t i = 0; i < identity.size(); ++i) identity[i][i] = real(repr, 1);
  return like_arguments(c, from_rows(matrix.type.element(), eliminate(c.e, rows_of(matrix), identity), 2));
}

Value solve(Call& c) {
  const Value matrix = square_matrix(c), right = as_vector(c, c[1], matrix.type->rows);
  if (vector_shape(right.type)[0] != matrix.type->rows) c.refuse("their shapes do not match");
  const Type element = common_number_type(matrix.type.element(), inexact(right.type.element()));
  const Rows a = rows_of(with_element(c.e, matrix, element)), b = rows_of(with_element(c.e, right, element));
  return like_arguments(c, from_rows(element, eliminate(c.e, a, b), rank_of(right)));
}

/// The builtin `target` on each element.
Value each_lane(Call& c) {
  Values inputs = c.arguments;
  std::erase_if(inputs, [](const Value& input) { return input.is(Kind::none); });
  const auto result = map_lanes(c.e, inputs, [&](const Values& items) {
    Values all = c.arguments;
    auto next = items.begin();
    for (Value& each : all) each = each.is(Kind::none) ? each : *next++;
    return c.e.apply(c.details.target, all);
  });
  if (!result) c.refuse();
  return *result;
}

Value shape_of(Call& c) {
  Regs extents;
  for (const std::int64_t extent : vector_shape(c[0].type)) extents.push_back(i64(extent));
  return index_tuple(extents);
}

template <std::int64_t number>
Value filled_like(Call& c) {
  return convert(c.e, index_value(i64(number)), c[0].type);
}

constexpr Builtin table[] = {
    {"vector.T", "self", transpose, attribute},
    {"vector.shape", "self", shape_of, attribute},
    {"vector.size", "self", [](Call& c) { return index_value(i64(c[0].type->count)); }, attribute},
    {"vector.ndim", "self", [](Call& c) { return index_value(i64(c[0].type->rows ? 2 : 1)); }, attribute},
    {"vector.dtype", "self", [](Call& c) { return static_value(class_type(c[0].type.element())); }, attribute},
    {"vector.astype", "self dtype", [](Call& c) { return with_element(c.e, c[0], as_dtype(c.e, c[1])); }},
    {"vector.clip", "self min? max?", each_lane, {.target = "numpy.clip"}},
    {"vector.copy", "self", [](Call& c) { return c[0]; }},
    {"vector.diagonal", "self", diagonal},
    {"vector.dot", "self b", product},
    {"vector.transpose", "self", transpose},
    {"vector:numpy.clip", "a a_min? a_max?", each_lane, {.target = "numpy.clip"}},
    {"vector:numpy.copy", "a", [](Call& c) { return c[0]; }},
    {"vector:numpy.cross", "a b", cross},
    {"vector:numpy.diag", "v", diagonal},
    {"vector:numpy.diagonal", "a", diagonal},
    {"vector:numpy.dot", "a b", product},
    {"vector:numpy.linalg.norm", "x ord?", norm},
    {"vector:numpy.matmul", "a b", product},
    {"vector:numpy.ones_like", "a", filled_like<1>},
    {"vector:numpy.outer", "a b", outer_product},
    {"vector:numpy.transpose", "a", transpose},
    {"vector:numpy.zeros_like", "a", filled_like<0>},
    {"vector:operator.matmul", "a b", product},
    {"numpy.linalg.det", "a", determinant},
    {"numpy.linalg.inv", "a", inverse},
    {"numpy.linalg.solve", "a b", solve},
};

}  // namespace

constexpr std::span<const Builtin> vector_builtins = table;

}  // namespace cupola::compiler
