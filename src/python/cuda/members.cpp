#include "python/cuda/members.hpp"

#include <unordered_map>
#include <utility>
#include "python/common/lookup.hpp"

namespace cupola::python {
namespace {

/// Functions that capture one another in a ring end here.
constexpr unsigned max_function_depth = 8;
constexpr Py_ssize_t longest_passed_tuple = 16;

/// Asks a function of `cupola.cuda._members` for a tuple of names or None, once for each class or code.
class NameCache {
 public:
  explicit constexpr NameCache(const char* question) : question_(question) {}

  nb::object get(nb::handle key, nb::handle subject) {
    if (!answers_) answers_ = new Answers;  // Never destroyed, since it holds Python objects.
    if (const auto found = answers_->find(key.ptr()); found != answers_->end()) return found->second.second;
    nb::object names = nb::module_::import_("cupola.cuda._members").attr(question_)(subject);
    const Answers dropped = answers_->size() < capacity ? Answers() : std::exchange(*answers_, {});
    answers_->try_emplace(key.ptr(), nb::borrow(key), names);
    return names;
  }

 private:
  static constexpr std::size_t capacity = 512;
  using Answers = std::unordered_map<PyObject*, std::pair<nb::object, nb::object>>;

  const char* question_;
  Answers* answers_ = nullptr;
};

constinit NameCache field_names("field_names"), global_names("global_names");

/// A table, or an integer that only constant arithmetic can take.
bool is_too_large(PyObject* value) {
  int overflow = 0;
  if (PyLong_CheckExact(value)) PyLong_AsLongLongAndOverflow(value, &overflow);
  return overflow != 0 || (PyTuple_Check(value) && PyTuple_GET_SIZE(value) > longest_passed_tuple);
}

std::optional<Members> members_of_function(PyObject* function, unsigned depth) {
  const nb::handle code = PyFunction_GET_CODE(function), globals = PyFunction_GET_GLOBALS(function);
  PyObject* const attributes = reinterpret_cast<PyFunctionObject*>(function)->func_dict;
  if (depth >= max_function_depth || (attributes && PyDict_GET_SIZE(attributes) != 0)) return std::nullopt;
  const nb::object names = global_names.get(code, function);
  if (names.is_none()) return std::nullopt;

  Members members{code, {{nb::borrow(globals), true}}};
  const auto add = [&](PyObject* value, bool is_constant) {
    members.all.push_back({nb::borrow(value), is_constant || is_too_large(value)});
  };
  const auto listed = [](PyObject* tuple) { return tuple ? nb::borrow<nb::tuple>(tuple) : nb::tuple(); };
  for (const nb::handle cell : listed(PyFunction_GET_CLOSURE(function))) {
    const Found value = cell_value(cell.ptr());
    if (!value) return std::nullopt;
    add(value.ptr(), value.is(function));
  }
  for (const nb::handle name : nb::borrow<nb::tuple>(names)) {
    const Found value = dict_item(globals.ptr(), name.ptr());
    add(value ? value.ptr() : Py_Ellipsis, !value || PyFunction_Check(value.ptr()));
  }
  for (const nb::handle value : listed(PyFunction_GET_DEFAULTS(function))) add(value.ptr(), false);
  return members;
}

}  // namespace

bool has_fields(nb::handle value) {
  const nb::handle cls = value.type();
  return (nb::hasattr(cls, "__dataclass_fields__") || nb::hasattr(cls, "_member_map_")) &&
         !field_names.get(cls, value).is_none();
}

std::optional<Members> members_of(nb::handle value, unsigned depth) {
  if (PyFunction_Check(value.ptr())) return members_of_function(value.ptr(), depth);
  const nb::object names = field_names.get(value.type(), value);
  if (names.is_none()) return std::nullopt;
  Members members{value.type()};
  members.all.reserve(nb::len(names));
  for (const nb::handle name : nb::borrow<nb::tuple>(names)) members.all.push_back({nb::getattr(value, name), false});
  return members;
}

}  // namespace cupola::python
