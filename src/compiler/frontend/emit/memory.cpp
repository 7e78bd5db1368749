// Loads and stores of each type that an array can hold.
#include <algorithm>

#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"

namespace cupola::compiler {
namespace {

std::string type_spelling(const ArrayView& array) {
  const auto& parts = array.element->parts;
  const bool is_number = parts.size() == 1 && parts[0] != Repr::ptr;
  return concat("!kernel.array<",
                is_number ? concat(in_memory(parts[0])) : concat("!llvm.array<", size_of(array.element), " x i8>"),
                ", ", array.rank(), ", ", array.layout == 'A' ? "strided" : concat(array.layout), ">");
}

/// Calls `visit` for each machine scalar of the item at `place`.
void for_each_part(const Place& place, Callback<void(Repr, const Place&)> visit) {
  const Type& type = place.type.is(Kind::enumeration) ? place.type.element() : place.type;
  if (type.is_aggregate()) {
    for (std::size_t i = 0; i < type->members.size(); ++i) {
      if (type->members[i].is(Kind::record)) fail("a tuple that holds a record cannot be stored in memory");
      for_each_part(place.part(offset_of(type, i), type->members[i]), visit);
    }
    return;
  }
  const std::int64_t step = alignment_of(type);
  Place next = place;
  for (const Repr part : type->parts) {
    visit(part, next);
    next.offset += step;
  }
}

void store_record(Scope& e, const Place& place, const Value& value) {
  const Type& type = place.type;
  const Reg pointer = place.address(e);
  const auto layout_of = [](const Type& record) {
    return changed(record, [](TypeInfo& info) { info.readonly = false, info.aligned = true; });
  };
  if (value.is(Kind::record) && layout_of(value.type) == layout_of(type)) {
    const std::int64_t alignment = place.array.aligned && value.type->aligned ? alignment_of(type) : 1;
    const std::string attribute = concat("{llvm.align = ", alignment, " : i64}");
    e.statement({"\"llvm.intr.memcpy\"(", pointer, ", ", value.reg(), ", ", i64(type->count), ") <{arg_attrs = [",
                 attribute, ", ", attribute, ", {}], isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()"});
    return;
  }
  const Value listed = value.is(Kind::vector) ? Value{as_tuple_type(value.type), value.parts} : value;
  const bool has_fields = listed.is(Kind::structure) || listed.is(Kind::record);
  const bool is_foreign =
      has_fields && !type->label.empty() && !listed.type->label.empty() && listed.type->object != type->object;
  if ((!has_fields && !listed.is(Kind::tuple)) || is_foreign || listed.type->members.size() != type->members.size()) {
    fail("cannot store ", value.type, " in ", type);
  }
  const ArrayView target(pointer, changed(type, [&](TypeInfo& info) { info.aligned = place.array.aligned; }), {});
  for (int i = 0; i < std::ssize(type->members); ++i) {
    assign(e, field_of(e, target, i), has_fields ? field_at(e, listed, i) : listed.member(i));
  }
}

}  // namespace

Reg Place::address(Emitter& e) const {
  if (std::ranges::all_of(indices, [](const Reg& index) { return index.is(0); }))
    return e.offset(array.data, i64(offset));
  const PlaceText text = spell(e, *this);
  return e.op(Repr::ptr, {"kernel.address ", text.operands, text.types});
}

ViewText spell(Emitter& e, const ArrayView& array) {
  const std::string type = type_spelling(array);
  return {e.aggregate({"kernel.view ", array.data, "[", e.names(array.shape), "]",
                       array.strides.empty() ? "" : concat(" strides[", e.names(array.strides), "]"), " : ", type}),
          type};
}

PlaceText spell(Emitter& e, const Place& place, bool may_be_unaligned) {
  if (e.muted) return {};
  const ArrayView& array = place.array;
  const auto [view, type] = spell(e, array);
  std::vector<std::string> attributes;
  if (place.offset != 0) attributes.push_back(concat("offset = ", place.offset));
  if (may_be_unaligned && !array.aligned) attributes.emplace_back("unaligned");
  return {concat(view, "[", e.names(place.indices), "]"),
          concat(attributes.empty() ? "" : concat(" {", join(attributes, ", "), "}"), " : ", type)};
}

Value load(Scope& e, const Place& place) {
  if (place.type.is(Kind::record)) {
    const auto inherit = [&](TypeInfo& info) {
      info.readonly |= place.array.readonly, info.aligned &= place.array.aligned;
    };
    const Value record = scalar(changed(place.type, inherit), place.address(e));
    const bool is_value = place.type->role == Role::frozen_class || place.type->role == Role::named_tuple;
    return is_value ? contents(e, record, NestedArrays::copied) : record;
  }
  Value value{place.type};
  for_each_part(place, [&](Repr repr, const Place& part) {
    const PlaceText text = spell(e, part, true);
    const Reg loaded = e.op(in_memory(repr), {"kernel.load ", text.operands, text.types, " -> ", in_memory(repr)});
    value.parts.push_back(repr == Repr::i1 ? e.compare(Test::ne, loaded, zero(Repr::i8)) : loaded);
  });
  return value;
}

void require_writable(const Place& place) {
  if (place.array.readonly) fail("cannot modify a read-only array of ", place.type);
}

void store(Scope& e, const Place& place, const Value& given) {
  require_writable(place);
  Value value = present(e, given);
  if (value.is(Kind::array) && value.type.rank() == 0) value = load(e, ArrayView(value).first());
  if (place.type.is(Kind::record)) return store_record(e, place, value);
  const Regs parts = convert(e, value, place.type).parts;
  std::size_t next = 0;
  for_each_part(place, [&](Repr repr, const Place& part) {
    const Reg stored = e.resize(parts[next++], in_memory(repr), false);
    const PlaceText text = spell(e, part, true);
    e.statement({"kernel.store ", text.operands, " = ", stored, text.types, ", ", stored.repr});
  });
}

ArrayView field_of(Scope& e, const ArrayView& records, int index) {
  const Type& record = records.element;
  const Field& field = record->fields[index];
  ArrayView inner(e.offset(records.data, i64(field.offset)), record->members[index], {});
  for (const std::int64_t extent : field.shape) inner.shape.push_back(i64(extent));
  const std::int64_t alignment = alignment_of(inner.element);
  inner.readonly = records.readonly || record->readonly;
  inner.aligned = records.aligned && record->aligned && field.offset % alignment == 0 && record->count % alignment == 0;
  if (records.rank() == 0) return inner;
  const ArrayView outer = records.strided(e);
  inner = inner.strided(e);
  inner.shape.insert(inner.shape.begin(), outer.shape.begin(), outer.shape.end());
  inner.strides.insert(inner.strides.begin(), outer.strides.begin(), outer.strides.end());
  return inner;
}

}  // namespace cupola::compiler
