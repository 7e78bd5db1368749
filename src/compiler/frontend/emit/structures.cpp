#include "compiler/frontend/emit/structures.hpp"

#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"

namespace cupola::compiler {
namespace {

ArrayView field_memory(Scope& e, const Value& owner, int index) {
  return owner.is(Kind::record) ? field_of(e, ArrayView(owner.reg(), owner.type, {}), index)
                                : ArrayView(owner.member(index));
}

bool lies_in_memory(const Value& owner, int index) {
  return owner.is(Kind::record) || owner.type->fields[index].is_boxed;
}

/// Python would keep the fraction, so cutting it off has to be asked for.
void require_no_fraction(Scope& e, const Value& value, const Type& field_type, std::string_view field) {
  if (!field_type.is_integral()) return;
  if (const Value number = operand(e, value); number.is(Kind::real) && !number.whole()) {
    fail("the field '", field, "' is ", field_type, ", and cannot hold a ", number.type,
         "; use int(), or declare it float");
  }
}

Value nested_tuples(Scope& e, const Value& array) {
  Values items;
  for (std::int64_t i = 0; i < array.parts[1].bits; ++i) {
    const Value item = load_subscript(e, array, index_value(i64(i)));
    items.push_back(item.is(Kind::array) ? nested_tuples(e, item) : contents(e, item, NestedArrays::as_tuples));
  }
  return tuple_value(items);
}

/// The type of a value with the same class and fields as an instance, or as those of a class.
TypeInfo value_shape(const Type& type) {
  const bool is_tuple = type->role == Role::named_tuple;
  TypeInfo info{.kind = is_tuple ? Kind::tuple : Kind::structure,
                .has_operators = type->has_operators,
                .role = is_tuple ? Role::other : type->role,
                .label = type->label,
                .object = type->label.empty() ? nullptr : type->object};
  for (const Field& field : type->fields) info.fields.push_back({field.name});
  return info;
}

}  // namespace

Value as_declared(Scope& e, const Value& value, const Type& declared, std::string_view field) {
  if (declared.is(Kind::none) || value.is(Kind::none)) return value;
  if (declared->weak) {
    if (!value.type.is_number() || value.type.kind() >= declared.kind()) return value;
    return convert(e, value, value.type->weak ? declared : plain(declared));
  }
  require_no_fraction(e, value, declared, field);
  return convert(e, value, declared);
}

Value field_at(Scope& e, const Value& owner, int index) {
  if (!lies_in_memory(owner, index)) return owner.member(index);
  const ArrayView memory = field_memory(e, owner, index);
  return memory.rank() == 0 ? load(e, memory.first()) : memory.value();
}

Values fields_of(Scope& e, const Value& owner) {
  Values fields;
  for (int i = 0; i < std::ssize(owner.type->fields); ++i) fields.push_back(field_at(e, owner, i));
  return fields;
}

void set_field(Scope& e, const Value& owner, int index, const Value& value) {
  const Type& type = owner.type;
  const std::string& name = type->fields[index].name;
  if (!lies_in_memory(owner, index) || type->readonly) {
    const char* why = type->role != Role::mutable_class ? "it is a value that cannot change"
                      : type.is(Kind::record) || is_storable(type->members[index])
                          ? "it is read-only, as arguments and globals are"
                          : "only fields that hold numbers can change";
    fail("cannot assign to the field '", name, "' of ", type, ": ", why, "; make a changed copy with ",
         type.is(Kind::tuple)  ? "_replace()"
         : type->label.empty() ? "copy()"
                               : "dataclasses.replace()");
  }
  const ArrayView memory = field_memory(e, owner, index);
  if (!type->label.empty()) require_no_fraction(e, value, memory.element, name);
  assign(e, memory, value);
}

Value contents(Scope& e, const Value& value, NestedArrays arrays) {
  const bool has_fields = value.is(Kind::record) || value.is(Kind::structure);
  if (!value.type.holds_pointer() || (!has_fields && !value.is(Kind::tuple))) return value;
  Values members = has_fields ? fields_of(e, value) : value.members();
  for (Value& member : members) {
    if (!member.is(Kind::array) || !value.is(Kind::record)) {
      member = contents(e, member, arrays);
    } else {
      member = arrays == NestedArrays::copied ? e.apply("array.copy", {member}) : nested_tuples(e, member);
    }
  }
  return compose(has_fields ? value_shape(value.type) : *value.type, members);
}

Value new_record(Scope& e, const Type& type) {
  const Type own = changed(type, [](TypeInfo& info) { info.readonly = false, info.aligned = true; });
  return scalar(own, e.local_memory(size_of(own), alignment_of(own)));
}

Value new_instance(Scope& e, const Type& cls, const Values& fields) {
  const bool is_mutable = cls.is(Role::mutable_class);
  if (const Value stored = is_mutable ? e.evaluate("class.record_if_any", {static_value(cls)}) : Value();
      !stored.is(Kind::none)) {
    const Value record = new_record(e, stored.type.element());
    for (int i = 0; i < std::ssize(fields); ++i) set_field(e, record, i, fields[i]);
    return record;
  }
  TypeInfo shape = value_shape(cls);
  Values members;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Type& declared = cls->members[i];
    Value& member = members.emplace_back(as_declared(e, fields[i], declared, shape.fields[i].name));
    if (!is_mutable || !is_storable(member.type)) continue;
    const bool widens = declared->weak && member.type.kind() == declared.kind();
    const ArrayView box = new_array(e, strong(widens ? declared : member.type), {});
    store(e, box.first(), member);
    member = box.value();
    shape.fields[i].is_boxed = true;
  }
  return compose(std::move(shape), members);
}

}  // namespace cupola::compiler
