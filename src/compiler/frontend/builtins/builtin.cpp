#include "compiler/frontend/builtins/builtin.hpp"

#include <algorithm>
#include <unordered_map>

#include "compiler/frontend/builtins/generators.hpp"
#include "compiler/frontend/emit/convert.hpp"

namespace cupola::compiler {
namespace {

const std::unordered_map<std::string_view, const Builtin*>& table() {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Builtin*> all;
    for (const auto topic : {operator_builtins, comparison_builtins, number_builtins, math_builtins, sequence_builtins,
                             iteration_builtins, array_builtins, numpy_builtins, object_builtins, print_builtins,
                             format_builtins, thread_builtins, memory_builtins, atomic_builtins, ptx_builtins,
                             generator_builtins, vector_builtins, value_builtins, pointer_builtins}) {
      for (const Builtin& builtin : topic) all.emplace(builtin.name, &builtin);
    }
    return all;
  }();
  return by_name;
}

std::string_view family_of(const Type& type) {
  if (type.is_number()) return "number";
  if (type.is_time()) return "time";
  if (type.is(Role::builtin)) return type->label;
  if (type.is(Role::type)) return "dtype";
  switch (type.kind()) {
    case Kind::array:
      return "array";
    case Kind::vector:
      return "vector";
    case Kind::range:
      return "range";
    case Kind::slice:
      return "slice";
    case Kind::enumeration:
      return "enum";
    default:
      return "";
  }
}

}  // namespace

Value Call::number(std::size_t index) const {
  Value value = operand(e, arguments[index]);
  if (value.is(Kind::array) && value.type.rank() == 0) value = e.apply("operator.getitem", {value, tuple_value({})});
  if (!value.type.is_number()) refuse();
  return value;
}

void Call::refuse(std::string_view hint) const {
  Values shown = arguments;
  while (shown.size() > 1 && shown.back().is(Kind::none)) shown.pop_back();
  fail(name, "() does not take ", describe(shown), hint.empty() ? "" : ": ", hint);
}

const Builtin* find_builtin(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

const Builtin* find_builtin(std::string_view name, const Values& arguments) {
  const bool has_vector = std::ranges::any_of(arguments, [](const Value& each) { return each.is(Kind::vector); });
  const char* family = !arguments.empty() && is_generator(arguments[0]) ? "generator:"
                       : has_vector                                     ? "vector:"
                                                                        : nullptr;
  const Builtin* special = family ? find_builtin(concat(family, name)) : nullptr;
  return special ? special : find_builtin(name);
}

const Builtin* find_member(const Type& owner, std::string_view name) {
  return find_builtin(concat(family_of(owner), ".", name));
}

std::vector<std::optional<Value>> bind_arguments(std::string_view callee, const std::vector<std::string_view>& names,
                                                 std::size_t positional, const Arguments& arguments, Values* surplus) {
  const std::size_t unnamed = arguments.values.size() - arguments.keywords.size();
  if (unnamed > positional && !surplus) {
    fail(callee, "() takes ", positional, positional == 1 ? " argument" : " arguments", ", but ", unnamed,
         " were given");
  }
  std::vector<std::optional<Value>> bound(names.size());
  for (std::size_t i = 0; i < unnamed; ++i) {
    if (i < positional) {
      bound[i] = arguments.values[i];
    } else {
      surplus->push_back(arguments.values[i]);
    }
  }
  for (std::size_t i = 0; i < arguments.keywords.size(); ++i) {
    const std::string& keyword = arguments.keywords[i];
    const auto found = std::find(names.begin(), names.end(), keyword);
    if (found == names.end()) fail(callee, "() has no parameter '", keyword, "'");
    auto& slot = bound[found - names.begin()];
    if (slot) fail(callee, "() got two values for '", keyword, "'");
    slot = arguments.values[unnamed + i];
  }
  return bound;
}

Value lower_builtin(Scope& e, const Builtin& builtin, const Arguments& arguments) {
  std::vector<std::string_view> names;
  std::size_t required = 0;
  std::optional<std::size_t> star;
  for (std::string_view rest = builtin.parameters; !rest.empty();) {
    std::string_view name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    if (name.starts_with('*')) {
      star = names.size();
      continue;
    }
    if (name.ends_with('?')) {
      name.remove_suffix(1);
    } else {
      ++required;
    }
    names.push_back(name);
  }
  const std::string_view shown = builtin.name.substr(builtin.name.find(':') + 1);
  Values surplus;
  auto bound = bind_arguments(shown, names, star.value_or(names.size()), arguments, star ? &surplus : nullptr);
  Call call{e, shown, builtin.details};
  for (std::size_t i = 0; i < bound.size(); ++i) {
    if (!bound[i] && i < required) fail(shown, "() is missing the argument '", names[i], "'");
    call.arguments.push_back(bound[i] ? *std::move(bound[i]) : Value());
  }
  if (star) call.arguments.insert(call.arguments.begin() + static_cast<std::ptrdiff_t>(*star), tuple_value(surplus));
  return builtin.lower(call);
}

}  // namespace cupola::compiler
