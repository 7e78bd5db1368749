// Pointers: their arithmetic, the functions of `ctypes` that make them, and the members of C's structs and unions.
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"

namespace cupola::compiler {
namespace {

std::int64_t item_size(const Type& pointer) {
  if (pointer.element().is(Kind::none)) fail("a void pointer has no items to count; cast it to a typed pointer first");
  return size_of(pointer.element());
}

Value distance(Call& c) {
  Scope& e = c.e;
  if (c[0].type != c[1].type || item_size(c[0].type) == 0) refuse_operands(c);
  const Reg to = e.reinterpret(c[0].reg(), Repr::i64), from = e.reinterpret(c[1].reg(), Repr::i64);
  return index_value(e.div(e.sub(to, from), i64(item_size(c[0].type))));
}

/// To the first item of an array, or to a record.
Value pointer_to(Call& c) {
  const Value value = present(c.e, c[0]);
  if (!value.is(Kind::array) && !value.is(Kind::record)) c.refuse("only an array or a record has an address");
  return scalar(pointer_type(value.is(Kind::array) ? value.type.element() : value.type), value.reg());
}

Value cast_address(Call& c) {
  Value value = operand(c.e, c[0]);
  const Type to = as_dtype(c.e, c[1]);
  if (value.is(Kind::array) || value.is(Kind::record)) value = pointer_to(c);
  const auto is_address = [](const Type& type) { return type.is(Kind::pointer) || type.is(Kind::integer); };
  if (!is_address(value.type) || !is_address(to)) c.refuse("it converts between pointers and integers");
  return value.is(Kind::pointer) && to.is(Kind::pointer) ? scalar(to, value.reg()) : convert(c.e, value, to);
}

/// The items of a dtype and a shape at an offset into an instance. One that is no record is read from a copy.
ArrayView member_memory(Call& c) {
  Scope& e = c.e;
  const Value owner = c[0].is(Kind::record) ? c[0] : convert(e, c[0], as_dtype(e, e.apply("type", {c[0]})));
  const Reg start = e.offset(owner.reg(), i64(constant_integer(e, c[1], "the offset of a member")));
  ArrayView member(start, as_dtype(e, c[2]), as_indices(e, c[3], "an extent"));
  member.readonly = !c[0].is(Kind::record) || owner.type->readonly;
  member.aligned = owner.type->aligned;
  return member;
}

Value read_member(Call& c) {
  const ArrayView member = member_memory(c);
  return member.rank() == 0 ? load(c.e, member.first()) : member.value();
}

Value write_member(Call& c) {
  const ArrayView member = member_memory(c);
  if (member.readonly)
    fail("this ", c[0].type->label, " is read-only, as arguments and globals are; change its copy()");
  // The value may be another member of the same union.
  assign(c.e, member, contents(c.e, present(c.e, c[4]), NestedArrays::as_tuples));
  return {};
}

constexpr Builtin table[] = {
    {"ctypes.POINTER", "type", [](Call& c) { return static_value(class_type(pointer_type(as_dtype(c.e, c[0])))); }},
    {"ctypes.cast", "obj typ", cast_address},
    {"ctypes.pointer", "obj", pointer_to},
    {"member.read", "owner offset dtype shape", read_member},
    {"member.write", "owner offset dtype shape value", write_member},
};

}  // namespace

constexpr std::span<const Builtin> pointer_builtins = table;

Value pointer_arithmetic(Call& c) {
  const bool subtracts = c.details.op == Operator::sub;
  if (c.details.op != Operator::add && !subtracts) refuse_operands(c);
  if (subtracts && c[1].is(Kind::pointer)) return distance(c);
  const bool is_first = c[0].is(Kind::pointer);
  const Value &pointer = c[is_first ? 0 : 1], &items = c[is_first ? 1 : 0];
  if (!items.type.is_integral()) refuse_operands(c);
  const Reg bytes = c.e.mul(as_index(c.e, items, ""), i64(item_size(pointer.type) * (subtracts ? -1 : 1)));
  // Not `inbounds`, since a pointer may leave its array and come back.
  return scalar(pointer.type, c.e.op(Repr::ptr, {"llvm.getelementptr ", pointer.reg(), "[", bytes,
                                                 "] : (!llvm.ptr, i64) -> !llvm.ptr, i8"}));
}

}  // namespace cupola::compiler
