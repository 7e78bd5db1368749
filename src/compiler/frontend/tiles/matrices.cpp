// Products of matrices.
#include <algorithm>

#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

struct Factor {
  std::string_view dtype, format;
  std::string_view
      sums;  ///< The dtypes that products of it can be added to. The first is the one that they are made in.
};

constexpr Factor factors[] = {{"float16", "f16", "float32 float16"},
                              {"bfloat16", "bf16", "float32"},
                              {"tfloat32", "tf32", "float32"},
                              {"float32", "f32", "float32"},
                              {"float64", "f64", "float64"},
                              {"float8_e4m3fn", "e4m3", "float32 float16"},
                              {"float8_e5m2", "e5m2", "float32 float16"},
                              {"int8", "s8", "int32"},
                              {"uint8", "u8", "int32"}};

const Factor& factor_of(const Type& dtype) {
  const Factor* found = std::ranges::find(factors, dtype->name, &Factor::dtype);
  if (found != std::end(factors)) return *found;
  fail("matrices of ", dtype, " cannot be multiplied; those of these dtypes can: ",
       join(factors, ", ", [](const Factor& each) { return each.dtype; }));
}

/// The shapes of a product's factors, broadcast to one batch, and of its result.
struct Shapes {
  Shapes(const Shape& left, const Shape& right) {
    if (left.back() != right.end()[-2]) {
      fail("cannot multiply matrices of the shapes ", show(left), " and ", show(right), ": the inner lengths differ");
    }
    batch = common_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
    m = left.end()[-2], n = right.back(), k = left.back();
  }

  Shape of(std::int64_t rows, std::int64_t columns) const {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  }

  Shape batch;
  std::int64_t m, n, k;
};

/// `sum` plus the product, as a `dtype`.
Reg multiply(Scope& e, const Value& x, const Value& y, const Value& sum, const Type& dtype, bool fast) {
  const Shapes shapes(shape_of(x), shape_of(y));
  const Type own = dtype_of(x), working = own.is(Kind::integer) ? int32 : own == float64 ? float64 : float32;
  const Shape shape = shapes.of(shapes.m, shapes.n);
  const Reg left = broadcast(e, x.reg(), shape_of(x), shapes.of(shapes.m, shapes.k));
  const Reg right = broadcast(e, y.reg(), shape_of(y), shapes.of(shapes.k, shapes.n));
  const Reg start = cast_and_broadcast(e, sum, working, shape);
  const std::string lengths = join(Shape{std::int64_t{1} << bits_of(shapes.batch), shapes.m, shapes.n, shapes.k}, ", ");
  const Reg result = block_op(
      e, start.repr,
      {"tile.product ", factor_of(own).format, " ", left, ", ", factor_of(dtype_of(y)).format, " ", right, ", ", start,
       " shape [", lengths, fast ? "] {fast} : " : "] : ", left.repr, ", ", right.repr, ", ", start.repr});
  return cast(e, tile_value(e, working, shape, result), dtype);
}

Value mma(Call& c) {
  const auto is_matrix = [](const Value& each) { return each.is(Kind::tile) && shape_of(each).size() >= 2; };
  if (!is_matrix(c[0]) || !is_matrix(c[1]) || !is_matrix(c[2])) c.refuse("it takes tiles with at least two axes");
  const Shapes shapes(shape_of(c[0]), shape_of(c[1]));
  const Shape shape = shapes.of(shapes.m, shapes.n);
  if (shape_of(c[2]) != shape) fail("acc must have the product's shape ", show(shape), ", not ", show(shape_of(c[2])));
  const Type left = dtype_of(c[0]), right = dtype_of(c[1]), dtype = dtype_of(c[2]);
  if (left != right && !(left.is(Kind::integer) && right.is(Kind::integer))) {
    fail("the factors must have the same dtype, not ", left, " and ", right);
  }
  const std::string_view sums = factor_of(left).sums;
  if (!is_among(dtype->name, sums)) fail("products of ", left, " cannot be added to ", dtype, ", only to: ", sums);
  const bool fast = fixed_flag(c, "use_fast_acc");
  if (fast && !left->name.starts_with("float8")) fail("use_fast_acc is only for 8-bit floats, not ", left);
  return tile_value(c.e, dtype, shape, multiply(c.e, c[0], c[1], c[2], dtype, fast));
}

/// As in NumPy, a vector is a row on the left and a column on the right, and the result lacks that axis.
Value matmul(Call& c) {
  Scope& e = c.e;
  if (!c[0].is(Kind::tile) || !c[1].is(Kind::tile)) c.refuse("it takes tiles with at least one axis");
  const Type dtype = common_dtype(c[0], c[1]);
  Shape left = shape_of(c[0]), right = shape_of(c[1]);
  const bool is_row = left.size() == 1, is_column = right.size() == 1;
  if (is_row) left.insert(left.begin(), 1);
  if (is_column) right.push_back(1);
  const Shapes shapes(left, right);
  Shape shape = shapes.batch;
  if (!is_row) shape.push_back(shapes.m);
  if (!is_column) shape.push_back(shapes.n);
  const Value x = tile_value(e, dtype, left, cast(e, c[0], dtype)),
              y = tile_value(e, dtype, right, cast(e, c[1], dtype));
  return tile_value(e, dtype, shape, multiply(e, x, y, loose(0), dtype, false));
}

constexpr Builtin table[] = {
    {"tile.mma", "x y acc use_fast_acc?", mma},
    {"tile.matmul", "x y", matmul},
    {"tile.mma_scaled", "x x_scale y y_scale acc",
     [](Call&) -> Value {
       fail_as(Cause::feature, "mma_scaled() is for Blackwell's tensor cores, and is not supported");
     }},
};

}  // namespace

constexpr std::span<const Builtin> product_builtins = table;

}  // namespace cupola::compiler::tiles
