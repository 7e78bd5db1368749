#include "compiler/frontend/types/type.hpp"

#include <algorithm>
#include <bit>

#include "compiler/error.hpp"

namespace cupola::compiler {
namespace {

std::string tuple_name(const TypeInfo& info) {
  const bool uniform = !info.members.empty() && std::all_of(info.members.begin(), info.members.end(),
                                                            [&](const Type& t) { return t == info.members[0]; });
  const std::string title = !info.label.empty() ? info.label : uniform ? "UniTuple" : "Tuple";
  return uniform ? concat(title, "(", info.members[0], " x ", info.members.size(), ")")
                 : concat(title, "(", join(info.members, ", "), ")");
}

std::string record_name(const TypeInfo& info) {
  if (info.kind == Kind::record && !info.label.empty()) return info.label;
  std::string name = concat(info.label.empty() ? "Record" : info.label, "(");
  for (std::size_t i = 0; i < info.fields.size(); ++i) {
    const Field& field = info.fields[i];
    name += concat(i ? ", " : "", field.name, ": ", field.is_boxed ? info.members[i].element() : info.members[i]);
    if (!field.shape.empty()) name += concat("[", join(field.shape, ", "), "]");
  }
  return name + ")";
}

std::string name_of(const TypeInfo& info) {
  const auto element = [&]() -> const Type& { return info.members.front(); };
  switch (info.kind) {
    case Kind::none:
      return "none";
    case Kind::boolean:
      return "bool";
    case Kind::integer:
      return concat(info.is_signed ? "int" : "uint", bit_width(info.scalar));
    case Kind::real:
      return concat(info.scalar == Repr::bf16 ? "bfloat" : "float", bit_width(info.scalar));
    case Kind::complex:
      return concat("complex", 2 * bit_width(element().repr()));
    case Kind::datetime:
      return concat("datetime64[", info.label, "]");
    case Kind::timedelta:
      return concat("timedelta64[", info.label, "]");
    case Kind::chars:
      return concat(element().repr() == Repr::i8 ? "[char x " : "[unichr x ", info.count, "]");
    case Kind::vector:
      return info.rows ? concat(element(), "x", info.rows, "x", info.count / info.rows)
                       : concat(element(), "x", info.count);
    case Kind::enumeration:
      return concat(info.is_signed ? "IntEnum<" : "Enum<", element(), ">(", info.label, ")");
    case Kind::optional:
      return concat("optional(", element(), ")");
    case Kind::tuple:
      return tuple_name(info);
    case Kind::array:
      return concat(info.readonly ? "readonly " : "", info.aligned ? "" : "unaligned ", "array(", element(), ", ",
                    info.count, "d, ", info.layout, ")");
    case Kind::structure:
    case Kind::record:
      return record_name(info);
    case Kind::pointer:
      return element().is(Kind::none) ? "void*" : concat(element(), "*");
    case Kind::tensor_map:
      return "tensor map";
    case Kind::text:
      return concat("str('", info.label, "')");
    case Kind::bytes:
      return "bytes";
    case Kind::string:
      return "str";
    case Kind::formatted:
      return "a formatted string";
    case Kind::slice:
      return "slice";
    case Kind::range:
      return concat("range(", element(), ")");
    case Kind::iterator:
      return concat(info.label, " iterator");
    case Kind::tile:
      return concat("Tile[", element(), ", (", join(info.shape, ", "), info.shape.size() == 1 ? ",)]" : ")]");
    case Kind::packed_float:
    case Kind::foreign:
    case Kind::handle:
      return info.label;
    case Kind::closure:
      return concat("function ", info.label);
    case Kind::method:
      return concat("method ", element()->label, " of ", info.members[1]);
    case Kind::object:
      return info.role == Role::type ? concat("class(", element(), ")") : info.label;
  }
  return {};
}

std::string key_of(const TypeInfo& info) {
  std::string key = concat(static_cast<int>(info.kind), ":", static_cast<int>(info.scalar), info.is_signed, info.weak,
                           info.readonly, info.aligned, info.unroll, info.layout, static_cast<int>(info.role), ":",
                           info.count, ":", info.rows, ":", info.label.size(), ":", info.label);
  // These are told apart by their structure; their object only remembers how the host spelled them.
  const bool structural =
      (info.kind == Kind::record && info.label.empty()) || info.role == Role::type || info.role == Role::builtin;
  if (info.object && !structural) key += hex(reinterpret_cast<std::uintptr_t>(info.object.get()));
  for (const Field& field : info.fields)
    key += concat("<", field.name, "@", field.offset, join(field.shape, "x"), field.is_boxed, ">");
  for (const std::int64_t extent : info.shape) key += concat("x", extent);
  for (const Type& member : info.members) key += concat("(", member->key, ")");
  return key;
}

std::vector<Repr> parts_of(const TypeInfo& info) {
  std::vector<Repr> parts;
  const auto add = [&](const Type& type) { parts.insert(parts.end(), type->parts.begin(), type->parts.end()); };
  switch (info.kind) {
    case Kind::boolean:
    case Kind::integer:
    case Kind::real:
    case Kind::packed_float:
      return {info.scalar};
    case Kind::datetime:
    case Kind::timedelta:
      return {Repr::i64};
    case Kind::complex:
      parts.assign(2, info.members[0].repr());
      break;
    case Kind::chars:
    case Kind::vector:
      parts.assign(std::min<std::int64_t>(info.count, max_type_parts + 1), info.members[0].repr());
      break;
    case Kind::array:
      parts.assign(1 + info.count * (info.layout == 'A' ? 2 : 1), Repr::i64);
      parts[0] = Repr::ptr;
      break;
    case Kind::record:
    case Kind::pointer:
    case Kind::tensor_map:
    case Kind::string:
      return {Repr::ptr};
    case Kind::range:
      parts.assign(3, Repr::i64);
      break;
    case Kind::tile: {
      unsigned bits = 0;
      for (const std::uint64_t extent : info.shape) bits += std::countr_zero(extent);
      return {tile_repr(info.members[0].repr(), bits)};
    }
    case Kind::object:
      break;
    case Kind::optional:
      parts.push_back(Repr::i1);
      [[fallthrough]];
    default:
      for (const Type& member : info.members) add(member);
  }
  return parts;
}

Type scalar_type(Kind kind, Repr repr, bool is_signed = false) {
  return Type({.kind = kind, .scalar = repr, .is_signed = is_signed});
}

std::int64_t round_up(std::int64_t offset, std::int64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace

const Type boolean = scalar_type(Kind::boolean, Repr::i1);
const Type int8 = integer_type(8, true), int16 = integer_type(16, true);
const Type int32 = integer_type(32, true), int64 = integer_type(64, true);
const Type uint8 = integer_type(8, false), uint16 = integer_type(16, false);
const Type uint32 = integer_type(32, false), uint64 = integer_type(64, false);
const Type float16 = scalar_type(Kind::real, Repr::f16), bfloat16 = scalar_type(Kind::real, Repr::bf16);
const Type float32 = scalar_type(Kind::real, Repr::f32), float64 = scalar_type(Kind::real, Repr::f64);
const Type complex64 = complex_type(float32), complex128 = complex_type(float64);

unsigned bit_width(Repr repr) {
  constexpr unsigned widths[] = {1, 8, 16, 32, 64, 16, 16, 32, 64, 64};
  return widths[static_cast<int>(element_of(repr))];
}

Repr integer_repr(unsigned bits) {
  return bits == 1 ? Repr::i1 : bits == 8 ? Repr::i8 : bits == 16 ? Repr::i16 : bits == 32 ? Repr::i32 : Repr::i64;
}

Type::Type() {
  static const Type none{TypeInfo{}};
  info_ = none.info_;
}

Type::Type(TypeInfo info) {
  info.depth = 0;
  for (const Type& member : info.members) info.depth = std::max(info.depth, member->depth + 1);
  if (info.depth > max_type_depth) fail("a value is nested more than ", max_type_depth, " levels deep");
  info.has_weak = info.weak || (info.kind != Kind::object &&
                                std::ranges::any_of(info.members, [](const Type& member) { return member->has_weak; }));
  info.starts.clear();
  for (unsigned start = 0; const Type& member : info.members) {
    info.starts.push_back(start);
    start += member->parts.size();
  }
  info.parts = parts_of(info);
  info.key = key_of(info);
  if (info.parts.size() > max_type_parts || info.key.size() > 256 * std::size_t{max_type_parts}) {
    fail("a value has more than ", max_type_parts, " members; keep so much data in an array");
  }
  info.name = name_of(info);
  info_ = std::make_shared<const TypeInfo>(std::move(info));
}

bool Type::operator==(const Type& other) const { return info_ == other.info_ || info_->key == other->key; }

bool Type::holds_pointer() const {
  return std::find(info_->parts.begin(), info_->parts.end(), Repr::ptr) != info_->parts.end();
}

Type integer_type(unsigned bits, bool is_signed) { return scalar_type(Kind::integer, integer_repr(bits), is_signed); }

Type complex_type(const Type& component) { return composite_type(Kind::complex, {plain(component)}); }

Type tuple_type(std::vector<Type> members) { return composite_type(Kind::tuple, std::move(members)); }

Type optional_type(const Type& element) {
  return element.is(Kind::optional) ? element : composite_type(Kind::optional, {element});
}

Type pointer_type(const Type& element) { return composite_type(Kind::pointer, {element}); }

Type vector_type(const Type& element, std::int64_t count, std::int64_t rows) {
  return Type({.kind = Kind::vector, .count = count, .rows = rows, .members = {plain(element)}});
}

Type array_type(const Type& element, unsigned rank, char layout, bool readonly, bool aligned) {
  if (rank == 0 || (rank == 1 && layout == 'F')) layout = 'C';
  return Type({.kind = Kind::array,
               .readonly = readonly,
               .aligned = aligned,
               .layout = layout,
               .count = rank,
               .members = {strong(plain(element))}});
}

Type time_type(Kind kind, std::string_view unit) { return composite_type(kind, {}, unit); }

Type text_type(std::string_view text) { return composite_type(Kind::text, {}, text); }

Type builtin_type(std::string_view name) {
  return Type({.kind = Kind::object, .role = Role::builtin, .label = std::string(name)});
}

Type class_type(const Type& instance) {
  return Type({.kind = Kind::object, .role = Role::type, .members = {strong(plain(instance))}});
}

Type composite_type(Kind kind, std::vector<Type> members, std::string_view label) {
  return Type({.kind = kind, .members = std::move(members), .label = std::string(label)});
}

Type plain(const Type& type) {
  if (!type->weak && !type->unroll) return type;
  return changed(type, [](TypeInfo& info) { info.weak = info.unroll = false; });
}

Type strong(const Type& type) {
  if (!type->has_weak) return type;
  return changed(type, [](TypeInfo& info) {
    info.weak = false;
    for (Type& member : info.members) member = strong(member);
  });
}

Type weak(const Type& number) {
  return number->weak ? number : changed(number, [](TypeInfo& info) { info.weak = true; });
}

bool is_homogeneous(const Type& tuple) {
  return std::all_of(tuple->members.begin(), tuple->members.end(),
                     [&](const Type& member) { return strong(plain(member)) == strong(plain(tuple.element())); });
}

int find_field(const Type& type, std::string_view name) {
  for (std::size_t i = 0; i < type->fields.size(); ++i) {
    if (type->fields[i].name == name) return static_cast<int>(i);
  }
  return -1;
}

std::vector<std::int64_t> vector_shape(const Type& vector) {
  return vector->rows ? std::vector{vector->rows, vector->count / vector->rows} : std::vector{vector->count};
}

Type as_tuple_type(const Type& vector) {
  const auto shape = vector_shape(vector);
  return tuple_type(std::vector(shape[0], vector->rows ? vector_type(vector.element(), shape[1]) : vector.element()));
}

bool is_storable(const Type& type) {
  if (type.is_aggregate()) return std::ranges::all_of(type->members, is_storable);
  return !type.holds_pointer() && type.kind() > Kind::none && type.kind() <= Kind::enumeration;
}

std::int64_t alignment_of(const Type& type) {
  switch (type.kind()) {
    case Kind::boolean:
    case Kind::integer:
    case Kind::real:
    case Kind::packed_float:
    case Kind::datetime:
    case Kind::timedelta:
    case Kind::pointer:
      return (bit_width(type.repr()) + 7) / 8;
    case Kind::complex:
    case Kind::chars:
    case Kind::vector:
    case Kind::enumeration:
      return alignment_of(type.element());
    case Kind::tuple:
    case Kind::structure:
    case Kind::foreign:
    case Kind::record: {
      std::int64_t alignment = type.is(Kind::foreign) ? type->count : 1;
      for (const Type& member : type->members) alignment = std::max(alignment, alignment_of(member));
      // A packed record is only as aligned as its size allows.
      while (type.is(Kind::record) && type->count % alignment != 0) alignment /= 2;
      return alignment;
    }
    default:
      fail("a value of type ", type, " cannot be stored in memory");
  }
}

std::int64_t offset_of(const Type& tuple, std::size_t index) {
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < index; ++i) {
    offset = round_up(offset, alignment_of(tuple->members[i])) + size_of(tuple->members[i]);
  }
  return round_up(offset, alignment_of(index < tuple->members.size() ? tuple->members[index] : tuple));
}

std::int64_t size_of(const Type& type) {
  if (type.is(Kind::record)) return type->count;
  if (type.is_aggregate()) return offset_of(type, type->members.size());
  if (type.is(Kind::enumeration)) return size_of(type.element());
  return alignment_of(type) * static_cast<std::int64_t>(type->parts.size());
}

}  // namespace cupola::compiler
