// Finds what a call means in a tile kernel. Of the builtins of thread kernels, only those for Python's own values
// remain.
#include "compiler/frontend/tiles/language.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

/// What Python's operators are if they have a number or a tile on each side.
constexpr std::pair<std::string_view, std::string_view> operators[] = {
    {"operator.add", "tile.add"},
    {"operator.sub", "tile.sub"},
    {"operator.mul", "tile.mul"},
    {"operator.truediv", "tile.truediv"},
    {"operator.floordiv", "tile.floordiv"},
    {"operator.mod", "tile.mod"},
    {"operator.pow", "tile.pow"},
    {"operator.matmul", "tile.matmul"},
    {"operator.and_", "tile.bitwise_and"},
    {"operator.or_", "tile.bitwise_or"},
    {"operator.xor", "tile.bitwise_xor"},
    {"operator.lshift", "tile.bitwise_lshift"},
    {"operator.rshift", "tile.bitwise_rshift"},
    {"operator.eq", "tile.equal"},
    {"operator.ne", "tile.not_equal"},
    {"operator.lt", "tile.less"},
    {"operator.le", "tile.less_equal"},
    {"operator.gt", "tile.greater"},
    {"operator.ge", "tile.greater_equal"},
    {"operator.neg", "tile.negative"},
    {"operator.pos", "tile.positive"},
    {"operator.invert", "tile.bitwise_not"},
    {"operator.not_", "tile.logical_not"},
    {"operator.abs", "tile.abs"},
    {"abs", "tile.abs"},
    {"pow", "tile.pow"},
    {"divmod", "tile.divmod"},
};

/// They take a value whole, whatever it is.
constexpr std::string_view for_any_value =
    "tuple.build tuple.join list.build getattr hasattr setattr operator.is_ operator.is_not format format.join str "
    "repr "
    "generator.step generator.done";
/// With the operators, they work on tuples, strings and the like.
constexpr std::string_view for_python_values =
    "len list slice slice.start slice.stop slice.step range.start range.stop range.step enum.value enum.name type "
    "text.call "
    "operator.truth";
/// With those of `math` and `numpy`, they are left to the host.
constexpr std::string_view for_constants = "all any chr isinstance operator.index ord round sorted";

std::string_view class_of(const Type& type) {
  if (is_numeric({type})) return "Tile";
  if (type.is(Kind::handle)) return type->label;
  if (type.is(Role::type)) return "DType";
  return type.is(Kind::array) ? "Array" : type.is(Kind::pointer) ? "Pointer" : "";
}

bool is_device_value(const Value& value) {
  return value.is(Kind::tile) || value.is(Kind::array) || value.is(Kind::handle) || value.is(Kind::pointer) ||
         value.is(Kind::packed_float);
}

Value lower_shared(Scope& e, const Builtin& builtin, const Arguments& arguments) {
  const Value result = lower_builtin(e, builtin, arguments);
  if (!result.type.is_integral() || !result.known() || builtin.name == "getattr") return result;
  return result.is(Kind::boolean) ? scalar(weak(boolean), result.reg()) : loose(result.reg().bits);
}

}  // namespace

const Builtin* find_own(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Builtin*> all;
    for (const auto topic :
         {arithmetic_builtins, function_builtins, cast_builtins, shape_builtins, reduction_builtins, product_builtins,
          array_builtins, access_builtins, print_builtins, python_builtins, dictionary_builtins}) {
      for (const Builtin& builtin : topic) all.emplace(builtin.name, &builtin);
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Builtin* find_member(const Type& owner, std::string_view name) {
  const std::string_view cls = class_of(owner);
  if (cls.empty()) return compiler::find_member(owner, name);
  const bool is_function = cls == "Tile" && is_among(name, "astype extract insert permute reshape transpose");
  return find_own(concat(is_function ? "tile" : cls, ".", name));
}

std::optional<Value> call_builtin(Scope& e, std::string_view name, const Arguments& arguments) {
  const bool has_dictionary = !arguments.values.empty() && class_of(arguments.values[0].type) == "dict";
  if (const Builtin* own = has_dictionary ? find_own(concat("dict:", name)) : nullptr)
    return lower_builtin(e, *own, arguments);
  if (const Builtin* own = find_own(name)) return lower_builtin(e, *own, arguments);
  if (name.starts_with("tile.multicast"))
    fail_as(Cause::feature, name.substr(5), "() needs several GPUs, and is not supported");
  const Values& values = arguments.values;
  const bool are_fixed = std::ranges::all_of(values, std::mem_fn(&Value::fixed));
  const std::string plain_name = without_assignment(name);
  const auto* found = std::ranges::find(operators, plain_name, &std::pair<std::string_view, std::string_view>::first);
  const bool is_operator = found != std::end(operators);
  if (is_operator && std::ranges::all_of(values, is_numeric))
    return lower_builtin(e, *find_own(found->second), arguments);
  const bool are_python = std::ranges::none_of(values, is_device_value);
  if (is_operator && !are_python)
    fail("unsupported operand types for ", found->second.substr(5), ": ", join(types_of(values), " and "));
  if (is_operator && are_fixed &&
      std::ranges::any_of(values, [](const Value& each) { return each.type.is(Role::other); }))
    return std::nullopt;
  if (is_among(name, for_any_value) || (are_python && (is_operator || is_among(name, for_python_values)))) {
    if (const Builtin* shared = find_builtin(plain_name)) return lower_shared(e, *shared, arguments);
  }
  if (!are_python || !are_fixed ||
      !(name.starts_with("math.") || name.starts_with("numpy.") || is_among(name, for_constants))) {
    fail(name, "() is not supported in tile kernels for the arguments ", describe(values));
  }
  return std::nullopt;
}

}  // namespace cupola::compiler::tiles
