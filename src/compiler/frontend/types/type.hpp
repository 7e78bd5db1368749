// The types of the kernel language. Each is an immutable value that lowers to a flat list of machine scalars.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// Something of the host language: opaque here, compared by identity.
using Object = std::shared_ptr<void>;

/// A machine scalar. In a tile kernel it may be a whole tile of them: then the upper byte tells how many.
enum class Repr : std::uint16_t { i1, i8, i16, i32, i64, f16, bf16, f32, f64, ptr };

/// A tile has at most 2 to the power of this many elements.
inline constexpr unsigned max_tile_bits = 18;

inline bool is_tile(Repr repr) { return static_cast<unsigned>(repr) >> 8 != 0; }
inline Repr element_of(Repr repr) { return static_cast<Repr>(static_cast<unsigned>(repr) & 0xff); }
/// With 2 to the power of `bits` elements.
inline Repr tile_repr(Repr element, unsigned bits) {
  return static_cast<Repr>(static_cast<unsigned>(element_of(element)) | (bits + 1) << 8);
}
inline unsigned tile_bits(Repr tile) { return (static_cast<unsigned>(tile) >> 8) - 1; }
/// As many of `element` as `model` has.
inline Repr with_element(Repr model, Repr element) {
  return is_tile(model) ? tile_repr(element, tile_bits(model)) : element_of(element);
}

/// Of one element.
unsigned bit_width(Repr repr);
Repr integer_repr(unsigned bits);
/// In memory and among a module's parameters, a boolean is a byte.
inline Repr in_memory(Repr repr) { return repr == Repr::i1 ? Repr::i8 : repr; }
inline bool is_float(Repr repr) { return element_of(repr) >= Repr::f16 && element_of(repr) <= Repr::f64; }

enum class Kind : std::uint8_t {
  none,
  boolean,
  integer,
  real,
  complex,       ///< Real and imaginary part, of the element type.
  packed_float,  ///< The bits of a format that `label` names. It becomes float32 for any arithmetic.
  datetime,      ///< `label` is the unit.
  timedelta,     ///< `label` is the unit.
  chars,         ///< `count` code units of the element type: an item of a NumPy string array.
  vector,        ///< `count` elements, which are a matrix's row after row if it has `rows`.
  enumeration,   ///< The element is the value; `object` is the class.
  optional,      ///< A presence flag, then the element.
  tuple,         ///< A named one has `fields` and its class in `object`. A list is one with the label "list".
  structure,     ///< An instance of the dataclass `object`, field by field. Without a class, the contents of a record.
  array,         ///< Pointer, `count` extents, and as many byte strides when the layout is 'A'.
  record,        ///< A pointer to `count` bytes. One with a `label` is an instance of the class `object`.
  pointer,       ///< To the element type; a void pointer has the element `none`.
  tensor_map,
  text,       ///< A string known at compile time, in `label`.
  bytes,      ///< Likewise for bytes.
  string,     ///< One of several constant strings: a pointer to its only copy.
  formatted,  ///< Text with run-time numbers in it: see builtins/formatting.hpp.
  slice,      ///< Start, stop and step, each int64 or none.
  range,      ///< Start, stop and step as int64; the element is the type of the loop variable.
  iterator,   ///< The members are its state; `label` names its sort.
  closure,    ///< A function defined in a kernel: the members are a tuple of captures and a tuple of defaults.
  method,     ///< The members are the callable and its first argument.
  foreign,    ///< Of a library that extends Numba: the members of its data model, aligned to at least `count`.
  tile,       ///< Of the element type and the `shape`, which is not empty. It is one part.
  handle,     ///< Something else of a tile kernel: the members are its state; `label` names its class.
  object,     ///< Known at compile time and absent at run time: see Role.
};

/// What an object means to a kernel. A structure or a record has the role of its class.
enum class Role : std::uint8_t {
  other,          ///< A module or any other thing whose attributes and items can be read.
  literal,        ///< In an argument of the entry function, a member that is the attribute `value` of the object.
  big_integer,    ///< One that does not fit in 64 bits.
  builtin,        ///< `label` is its name in the table of builtins.
  reading,        ///< A builtin that is evaluated wherever it is named, as `cuda.laneid` is.
  function,       ///< Python code to compile.
  overloaded,     ///< The host picks an implementation for the argument types.
  external,       ///< A function of other code, linked later.
  type,           ///< The element type, used as a cast or a dtype.
  named_tuple,    ///< A class, with `fields`.
  frozen_class,   ///< A dataclass, with `fields`. Its members are their declared types: see `as_declared`.
  mutable_class,  ///< Likewise.
  exception,      ///< A class or an instance.
};

struct TypeInfo;

class Type {
 public:
  Type();  ///< The type of None.
  explicit Type(TypeInfo info);

  const TypeInfo* operator->() const { return info_.get(); }
  const TypeInfo& operator*() const { return *info_; }
  bool operator==(const Type& other) const;

  Kind kind() const;
  bool is(Kind wanted) const { return kind() == wanted; }
  bool is(Role wanted) const;
  bool is_integral() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_ordered() const { return is_integral() || is(Kind::real); }
  bool is_number() const { return is_ordered() || is(Kind::complex); }
  bool is_time() const { return is(Kind::datetime) || is(Kind::timedelta); }
  /// Whether it lies in memory, and among parameters, member after member.
  bool is_aggregate() const { return is(Kind::tuple) || is(Kind::structure) || is(Kind::foreign); }
  bool is_unsigned() const;
  bool is_list() const;
  const Type& element() const;
  Repr repr() const;  ///< Of the first part.
  unsigned rank() const;
  bool holds_pointer() const;
  /// Whether it stands for a class or a dtype of the program, which may give operators a meaning of its own.
  bool has_class() const;

 private:
  std::shared_ptr<const TypeInfo> info_;
};

struct Field {
  std::string name;
  std::int64_t offset = 0;
  std::vector<std::int64_t> shape;  ///< Of a record's field that is an array.
  bool is_boxed = false;  ///< The member of a structure is an array of rank 0 that holds the field, which can change.

  bool operator==(const Field&) const = default;
};

struct TypeInfo {
  Kind kind = Kind::none;
  Repr scalar = Repr::i1;  ///< Of a boolean, integer or real.
  bool is_signed = false;  ///< Of an integer. An enumeration is signed when its members act as integers.
  bool weak = false;       ///< A number of Python's own, which yields to the other operand's type.
  bool readonly = false;
  bool aligned = true;         ///< Items lie at multiples of their natural alignment.
  bool has_operators = false;  ///< Its class defines some of its own.
  bool unroll = false;         ///< A loop over this is compiled once per item.
  char layout = 'C';
  Role role = Role::other;
  std::int64_t count = 0;
  std::int64_t rows = 0;
  std::vector<Type> members;
  std::vector<Field> fields;  ///< One per member.
  std::string label;
  Object object;
  /// Of a tile. For an array, the extents and then the strides that a tile kernel takes as constants, or -1 for each
  /// that it does not; such an array's `scalar` is i64 if its shape is to be int64.
  std::vector<std::int64_t> shape;

  // Derived by Type's constructor.
  std::string name;
  std::string key;  ///< Equal exactly when the types are.
  std::vector<Repr> parts;
  std::vector<unsigned> starts;  ///< For each member, how many parts those before it have.
  unsigned depth = 0;
  bool has_weak = false;  ///< It is weak, or a member is.
};

inline Kind Type::kind() const { return info_->kind; }
inline bool Type::is(Role wanted) const { return is(Kind::object) && info_->role == wanted; }
inline bool Type::is_unsigned() const { return is(Kind::integer) && !info_->is_signed; }
inline bool Type::is_list() const { return is(Kind::tuple) && !info_->object && !info_->label.empty(); }
inline bool Type::has_class() const {
  return (is(Kind::tuple) && info_->object) || is(Kind::structure) || is(Kind::enumeration) || is(Kind::record) ||
         is(Kind::foreign);
}
inline const Type& Type::element() const { return info_->members.front(); }
inline Repr Type::repr() const { return info_->parts.front(); }
inline unsigned Type::rank() const { return static_cast<unsigned>(info_->count); }
inline void append(std::string& out, const Type& type) { out += type->name; }

inline constexpr unsigned max_type_depth = 64;
inline constexpr unsigned max_type_parts = 16384;

extern const Type boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64;
extern const Type float16, bfloat16, float32, float64, complex64, complex128;

Type integer_type(unsigned bits, bool is_signed);
Type complex_type(const Type& component);
Type tuple_type(std::vector<Type> members);
Type optional_type(const Type& element);
Type pointer_type(const Type& element);
Type vector_type(const Type& element, std::int64_t count, std::int64_t rows = 0);
Type array_type(const Type& element, unsigned rank, char layout, bool readonly = false, bool aligned = true);
Type time_type(Kind kind, std::string_view unit);
Type text_type(std::string_view text);
Type builtin_type(std::string_view name);
Type class_type(const Type& instance);
Type composite_type(Kind kind, std::vector<Type> members, std::string_view label = {});

/// A copy of `type` after `change(TypeInfo&)`.
template <class Change>
Type changed(const Type& type, Change change) {
  TypeInfo info = *type;
  change(info);
  return Type(std::move(info));
}

/// The type without the marks that literals and `literal_unroll` put on it.
Type plain(const Type& type);
/// The type with no weak number in it.
Type strong(const Type& type);
Type weak(const Type& number);
bool is_homogeneous(const Type& tuple);
/// The index of the named field, or -1.
int find_field(const Type& type, std::string_view name);

/// The extents of a vector or a matrix.
std::vector<std::int64_t> vector_shape(const Type& vector);
/// A tuple with the same parts: of a vector's elements, or of a matrix's rows.
Type as_tuple_type(const Type& vector);

bool is_storable(const Type& type);
/// Size and alignment in memory. They throw for a type that cannot be an item of an array.
std::int64_t size_of(const Type& type);
std::int64_t alignment_of(const Type& type);
/// Where member `index` of a tuple or a structure lies in memory.
std::int64_t offset_of(const Type& tuple, std::size_t index);

}  // namespace cupola::compiler
