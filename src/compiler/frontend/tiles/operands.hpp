// What the builtins of tile kernels share.
//
// A tile without axes is a plain number. A weak one is "loose": it is always a constant, Python does its arithmetic,
// and it takes a dtype only beside something that has one. An axis is a run of bits of an element's number, as in the
// dialect.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/builtins/builtin.hpp"

namespace cupola::compiler::tiles {

using Shape = std::vector<std::int64_t>;
using Cause = CompileError::Cause;

// Dtypes: dtypes.cpp.

bool is_loose(const Value& value);
/// Whether it is a tile or a scalar.
bool is_numeric(const Value& value);
/// A loose constant has the first of int32, int64 and uint64 that holds it, or float32.
Type dtype_of(const Value& value);
inline bool is_floating(const Type& dtype) { return dtype.is(Kind::real) || dtype.is(Kind::packed_float); }
/// The dtype that both operands of an operator take. With `floats`, integers become float32.
Type common_dtype(const Value& a, const Value& b, bool floats = false);
/// Refuses a dtype that the target lacks.
void require_available(Scope& e, const Type& dtype);
/// The numbers in `value` with their dtypes, so that none is loose.
Value settled(Scope& e, const Value& value);
Value loose(std::int64_t number);
Value loose_tuple(const Shape& numbers);

// Conversions: casts.cpp.

/// The elements as a `to`. `rounding` is a word of PTX, or empty for the nearest.
Reg cast(Scope& e, const Value& value, const Type& to, std::string_view rounding = {});
/// The same where no cast is written, which is allowed only if promotion would do it. `what` names the value.
Reg cast_implicitly(Scope& e, const Value& value, const Type& to, std::string_view what);

// Shapes: shapes.cpp.

inline const Shape& shape_of(const Value& numeric) { return numeric.type->shape; }
std::string show(const Shape& shape);
/// The number of bits in an element's number. Refuses a shape that is too large.
unsigned bits_of(const Shape& shape);
/// Those that make up one axis, as a mask.
std::int64_t axis_mask(const Shape& shape, std::size_t axis);
Shape common_shape(const Shape& a, const Shape& b);
/// `elements` may be a scalar or a tile of one, whatever the shape needs.
Value tile_value(Scope& e, const Type& dtype, const Shape& shape, Reg elements);
/// A scalar as a tile of one, and a tile as it is.
Reg as_tile(Scope& e, Reg elements);
Reg broadcast(Scope& e, Reg elements, const Shape& from, const Shape& to, std::string_view what = "a tile");
inline Reg cast_and_broadcast(Scope& e, const Value& value, const Type& dtype, const Shape& shape) {
  return broadcast(e, cast(e, value, dtype), shape_of(value), shape);
}
/// Each element's place along one axis, as an i32.
Reg positions(Scope& e, const Shape& shape, std::size_t axis);
/// The element with this number, which is an i32.
Reg element_at(Scope& e, Reg tile, Reg number);

// Operations of the dialect: arithmetic.cpp.

/// Writes one that the whole block takes part in.
Reg block_op(Scope& e, Repr result, std::initializer_list<Piece> text);
/// Writes `apply`, `reduce` or `scan` of a function. `more` follows the inputs.
Regs call_on_tiles(Scope& e, std::string_view operation, const std::string& function, const Regs& inputs,
                   std::string_view more, const std::vector<Repr>& results);
/// `compute` of each element, for what the `arith` and `math` dialects lack. `name` tells it from all other functions.
Reg for_each(Scope& e, std::string_view name, const Regs& inputs, Callback<Reg(const Regs&)> compute);
/// One instruction of PTX on each element.
Reg instruction(Scope& e, const std::string& name, Repr result, const Regs& inputs);

enum class Binary : std::uint8_t {
  add,
  sub,
  mul,
  truediv,
  floordiv,
  cdiv,
  mod,
  pow,
  atan2,
  min,
  max,
  and_,
  or_,
  xor_,
  lshift,
  rshift
};

/// The options of an operation on floats.
struct Modes {
  /// Reads those that the builtin has, and refuses what `dtype` lacks. `roundings` are the names that it takes.
  static Modes of(const Call& c, const Type& dtype, std::string_view roundings = "RN RZ RM RP");
  bool are_plain() const { return !flushes && (rounding.empty() || rounding == "rn"); }
  std::string suffix(std::string_view by_default = {}) const;

  std::string_view rounding;  ///< As in PTX.
  bool flushes = false;
  bool keeps_nan = false;
};

/// On operands of one dtype and shape.
Reg combine(Scope& e, Binary operation, const Type& dtype, Reg a, Reg b, const Modes& modes = {});

// Arguments: arguments.cpp. In each, `what` names the argument for an error.

const Builtin* find_own(std::string_view name);
/// The argument for a parameter that the builtin may lack, or None.
Value named(const Call& c, std::string_view parameter);
const Value& numeric(const Value& value, std::string_view what);
/// An integer scalar, as an i64.
Reg index_of(Scope& e, const Value& value, std::string_view what);
/// The members of a tuple, or else the value alone.
Values listed(const Value& value);
std::int64_t fixed_integer(const Value& value, std::string_view what);
Shape fixed_integers(const Value& value, std::string_view what);
/// One whose lengths are powers of two.
Shape fixed_shape(const Value& value);
std::size_t fixed_axis(const Value& value, std::size_t rank);
/// Axes that name each of `rank` once.
Shape fixed_permutation(const Value& value, std::size_t rank);
bool fixed_flag(const Call& c, std::string_view parameter, bool by_default = false);
Type fixed_dtype(Scope& e, const Value& value);
/// The name of a member of the enumeration, or `by_default` for None.
std::string fixed_mode(const Value& value, std::string_view enumeration, std::string_view by_default = {});
/// Whether `word` is one of the `words`, which spaces separate.
bool is_among(std::string_view word, std::string_view words);

// One table for each topic.
extern const std::span<const Builtin> arithmetic_builtins, function_builtins, cast_builtins, shape_builtins,
    reduction_builtins, product_builtins, array_builtins, access_builtins, print_builtins, python_builtins,
    dictionary_builtins;

}  // namespace cupola::compiler::tiles
