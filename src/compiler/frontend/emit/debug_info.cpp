#include "compiler/frontend/emit/debug_info.hpp"

#include <algorithm>
#include <utility>

#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

/// A longer tuple is left out: each part costs an operation at each assignment.
constexpr std::size_t most_parts = 256;

/// A type in DWARF's terms.
struct Described {
  std::string text;
  std::int64_t size = 0, alignment = 1;
  std::vector<std::int64_t> offsets;  ///< Of its parts.
};

std::int64_t aligned(std::int64_t offset, std::int64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

std::int64_t bytes_of(Repr repr) { return bit_width(in_memory(repr)) / 8; }

/// Writes each type once, as an alias in the module.
class Describer {
 public:
  explicit Describer(Module& module) : module_(module) {}

  /// As a variable holds it. An array has strides in any layout, and a record is a pointer.
  Described value(const Type& type) {
    switch (type.kind()) {
      case Kind::boolean:
        return basic("bool", 1, "boolean");
      case Kind::integer:
        return basic(type->name, bytes_of(type.repr()), type->is_signed ? "signed" : "unsigned");
      case Kind::real:
        return basic(type->name, bytes_of(type.repr()), "float");
      case Kind::datetime:
      case Kind::timedelta:
        return basic(type->name, 8, "signed");
      case Kind::complex:
        return structure(type->name, {{"real", value(type.element())}, {"imag", value(type.element())}});
      case Kind::enumeration:
        return value(type.element());
      case Kind::optional:
        return structure(type->name, {{"present", value(boolean)}, {"value", value(type.element())}});
      case Kind::vector:
      case Kind::chars:
        return repeated(value(type.element()), type->count);
      case Kind::array:
        return array(type);
      case Kind::pointer:
        return pointer_to(item(type.element()));
      case Kind::record:
        return pointer_to(item(type));
      case Kind::string:
        return pointer_to(basic("char", 1, "signed_char"));
      case Kind::range:
        return structure("range", {{"start", value(int64)}, {"stop", value(int64)}, {"step", value(int64)}});
      case Kind::tuple:
      case Kind::structure:
        return members(type);
      default:
        return opaque(type);
    }
  }

 private:
  using Members = std::vector<std::pair<std::string, Described>>;

  std::string alias(const std::string& text) {
    std::string name = concat("#di", hex(std::hash<std::string>{}(text)));
    if (module_.lacks(name)) module_.add_definition(concat(name, " = #llvm.di_", text, "\n"));
    return name;
  }

  Described basic(std::string_view name, std::int64_t size, std::string_view encoding) {
    return {alias(concat("basic_type<tag = DW_TAG_base_type, name = ", quoted(name), ", sizeInBits = ", 8 * size,
                         ", encoding = DW_ATE_", encoding, ">")),
            size,
            size,
            {0}};
  }

  Described pointer_to(const Described& target) {
    const std::string base = target.size == 0 ? "" : concat("baseType = ", target.text, ", ");
    return {alias(concat("derived_type<tag = DW_TAG_pointer_type, ", base, "sizeInBits = 64>")), 8, 8, {0}};
  }

  Described repeated(const Described& element, std::int64_t count) {
    Described all{alias(concat("composite_type<tag = DW_TAG_array_type, baseType = ", element.text, ", sizeInBits = ",
                               8 * element.size * count, ", elements = #llvm.di_subrange<count = ", count, " : i64>>")),
                  element.size * count, element.alignment};
    for (std::int64_t i = 0; i < count && all.offsets.size() < 2 * most_parts; ++i) {
      for (const std::int64_t offset : element.offsets) all.offsets.push_back(i * element.size + offset);
    }
    return all;
  }

  /// The members lie as in C, unless they are those of `record`.
  Described structure(std::string_view name, const Members& members, const TypeInfo* record = nullptr) {
    Described all;
    std::vector<std::string> elements;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const auto& [field, member] = members[i];
      if (member.size == 0) continue;
      const std::int64_t start = record ? record->fields[i].offset : aligned(all.size, member.alignment);
      elements.push_back(concat("#llvm.di_derived_type<tag = DW_TAG_member, name = ", quoted(field), ", baseType = ",
                                member.text, ", sizeInBits = ", 8 * member.size, ", offsetInBits = ", 8 * start, ">"));
      for (const std::int64_t offset : member.offsets) all.offsets.push_back(start + offset);
      all.size = start + member.size;
      all.alignment = std::max(all.alignment, member.alignment);
    }
    if (elements.empty()) return {};
    all.size = record ? record->count : aligned(all.size, all.alignment);
    all.text = alias(concat("composite_type<tag = DW_TAG_structure_type, name = ", quoted(name),
                            ", sizeInBits = ", 8 * all.size, ", elements = ", join(elements, ", "), ">"));
    return all;
  }

  Described array(const Type& type) {
    const Described extents = repeated(value(int64), type.rank());
    return structure(concat("array(", type.element(), ", ", type.rank(), "d)"),
                     {{"data", pointer_to(item(type.element()))}, {"shape", extents}, {"strides", extents}});
  }

  Described members(const Type& type) {
    Members all;
    for (const Type& member : type->members)
      all.emplace_back(type->fields.empty() ? concat("f", all.size()) : type->fields[all.size()].name, value(member));
    const auto is_like_first = [&](const auto& member) { return member.second.text == all[0].second.text; };
    if (!type->fields.empty() || all.empty() || all[0].second.size == 0 || !std::ranges::all_of(all, is_like_first))
      return structure(type->name, all);
    return repeated(all[0].second, std::ssize(all));
  }

  Described opaque(const Type& type) {
    Members all;
    for (const Repr part : type->parts)
      all.emplace_back(concat("part", all.size()), value(integer_type(8 * bytes_of(part), false)));
    return structure(type->name, all);
  }

  /// As it lies in an array.
  Described item(const Type& type) {
    if (!type.is(Kind::record) && !(type.is(Kind::structure) && !type->object)) return value(type);
    Members all;
    for (const Field& field : type->fields) {
      Described member = item(type->members[all.size()]);
      for (auto extent = field.shape.rbegin(); extent != field.shape.rend(); ++extent)
        member = repeated(member, *extent);
      all.emplace_back(field.name, std::move(member));
    }
    return structure(type->label.empty() ? "record" : type->label, all, &*type);
  }

  Module& module_;
};

/// One for each of the offsets that `Describer::value` gives.
Regs described_parts(Scope& e, const Value& value) {
  if (value.is(Kind::array)) return ArrayView(value).strided(e).value().parts;
  Regs parts;
  const auto add = [&](const Value& member) {
    std::ranges::copy(described_parts(e, member), std::back_inserter(parts));
  };
  if (value.is(Kind::optional)) {
    parts.push_back(value.reg());
    add({value.type.element(), Regs(value.parts.begin() + 1, value.parts.end())});
  } else if (value.is(Kind::tuple) || value.is(Kind::structure)) {
    std::ranges::for_each(value.members(), add);
  } else {
    parts = value.parts;
  }
  return parts;
}

bool can_share(Module& module, const Type& a, const Type& b) {
  return (a.is_ordered() && b.is_ordered()) || Describer(module).value(a).text == Describer(module).value(b).text;
}

bool is_described(const Type& type) { return !type->parts.empty() && type->parts.size() <= most_parts; }

}  // namespace

void DebugVariables::expect(int variable, const Type& given, int line) {
  const Type type = strong(plain(given));
  if (!is_described(type)) return;
  std::vector<Declaration>& known = declarations_[variable];
  const auto found =
      std::ranges::find_if(known, [&](const auto& each) { return can_share(e_.module, each.type, type); });
  if (found == known.end()) return known.push_back({type, line});
  if (type.is_ordered() && found->type != type) found->type = common_number_type(found->type, type);
}

void DebugVariables::describe(int variable, const Value& value) {
  const std::string& name = function_.variables[variable];
  if (!is_described(value.type) || name.starts_with('<') || name.starts_with('.')) return;
  const std::vector<Declaration>& known = declarations_[variable];
  const auto found =
      std::ranges::find_if(known, [&](const auto& each) { return can_share(e_.module, each.type, value.type); });
  if (found == known.end()) return;
  const auto number = found - known.begin();
  std::size_t argument = 0;
  for (std::size_t i = 0; i < function_.parameters.size() && number == 0; ++i) {
    if (std::cmp_equal(function_.parameter_at(i), variable)) argument = i + 1;
  }
  const Described type = Describer(e_.module).value(found->type);
  const std::string declared = concat("#llvm.di_local_variable<scope = #llvm.di_file<\"\" in \"\">, name = ",
                                      quoted(number == 0 ? name : concat(name, "$", number)), ", line = ", found->line,
                                      ", arg = ", argument, ", type = ", type.text, ">");
  const std::size_t widenings = e_.module.widenings.size();
  const Regs parts = described_parts(e_, value.type.is_ordered() ? convert(e_, value, found->type) : value);
  e_.module.widenings.resize(widenings);
  for (std::size_t i = 0; i < std::min(parts.size(), type.offsets.size()); ++i) {
    const Reg part = parts[i].repr == Repr::i1 ? e_.resize(parts[i], Repr::i8, false) : parts[i];
    const std::int64_t size = bytes_of(part.repr);
    const std::string fragment = size == type.size ? ""
                                                   : concat(" #llvm.di_expression<[DW_OP_LLVM_fragment(",
                                                            8 * type.offsets[i], ", ", 8 * size, ")]>");
    e_.statement({"llvm.intr.dbg.value ", declared, fragment, " = ", part, " : ", part.repr, " {kernel.watches}"});
  }
}

}  // namespace cupola::compiler
