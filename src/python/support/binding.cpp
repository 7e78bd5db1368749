#include "python/support/binding.hpp"

#include <cstring>

#include "python/common/floats.hpp"
#include "python/common/state_lock.hpp"

namespace cupola::python {

nb::handle Lazy::get() const {
  const StateLock lock;  // Exceptions are translated, and warnings issued, outside it.
  if (!found_)
    found_ = nb::object(nb::module_::import_(concat("cupola.core.", module_).c_str()).attr(name_)).release().ptr();
  return found_;
}

nb::object as_options(nb::handle options, const Lazy& dataclass) {
  static const Lazy coerce("_options", "coerce");
  if (options.is_none() || options.type().is(dataclass.get())) return nb::borrow(options);
  return coerce(dataclass.get(), options);
}

void refuse_construction(nb::handle type, const char* advice) {
  nb::cpp_function_def(
      [type, advice](nb::handle, const nb::args&, const nb::kwargs&) {
        nb::raise("%s objects cannot be instantiated directly: %s", nb::str(type.attr("__name__")).c_str(), advice);
      },
      nb::scope(type), nb::name("__init__"), nb::is_method());
}

void def_forwarded(nb::handle type, const char* name, Lazy target, const char* signature, const char* doc) {
  nb::cpp_function_def([target](nb::handle self, const nb::args& args,
                                const nb::kwargs& kwargs) { return target(self, *args, **kwargs); },
                       nb::scope(type), nb::name(name), nb::is_method(),
                       nb::sig(concat("def ", name, signature).c_str()), doc);
}

std::size_t choose(nb::handle value, const char* what, std::initializer_list<std::string_view> choices) {
  if (PyUnicode_Check(value.ptr())) {
    const std::string text = to_bytes(value, what);
    for (const std::string_view& choice : choices) {
      if (choice == text) return &choice - choices.begin();
    }
  }
  throw std::invalid_argument(
      concat("Unsupported ", what, "=", nb::repr(value).c_str(), ": use one of '", join(choices, "', '"), "'"));
}

bool truth(nb::handle value) {
  const int answer = PyObject_IsTrue(value.ptr());
  if (answer < 0) throw nb::python_error();
  return answer != 0;
}

std::int64_t to_integer(nb::handle value, const char* what) {
  if (!PyIndex_Check(value.ptr())) {
    if (const auto number = handle_value(value.ptr())) return static_cast<std::int64_t>(*number);
    if (const auto number = whole_float(value.ptr())) {
      return to_integer(nb::steal(PyLong_FromDouble(*number)), what);
    }
    nb::raise_type_error("%s must be an integer, got %s", what, Py_TYPE(value.ptr())->tp_name);
  }
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred()) throw nb::python_error();
  if (overflow) throw std::invalid_argument(concat(what, " is out of range: ", nb::repr(value).c_str()));
  return number;
}

std::uint64_t to_unsigned(nb::handle value, const char* what, std::uint64_t most) {
  const std::int64_t number = to_integer(value, what);
  if (number < 0) throw std::invalid_argument(concat(what, " must not be negative, got ", number));
  if (static_cast<std::uint64_t>(number) > most) {
    throw std::invalid_argument(concat(what, " must be at most ", most, ", got ", number));
  }
  return number;
}

int to_int(nb::handle value, const char* what) {
  const std::int64_t number = to_integer(value, what);
  if (number != static_cast<int>(number)) throw std::invalid_argument(concat(what, " is out of range: ", number));
  return static_cast<int>(number);
}

std::vector<std::int64_t> to_integers(nb::handle values, const char* what) {
  if (!PySequence_Check(values.ptr())) {
    nb::raise_type_error("%s must be a tuple of integers, got %s", what, Py_TYPE(values.ptr())->tp_name);
  }
  std::vector<std::int64_t> numbers;
  for (const nb::handle value : values) numbers.push_back(to_integer(value, what));
  return numbers;
}

std::string to_bytes(nb::handle value, const char* what) {
  nb::object bytes;
  if (PyBytes_Check(value.ptr())) {
    bytes = nb::borrow(value);
  } else if (PyUnicode_Check(value.ptr())) {
    bytes = nb::steal(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape"));
  } else if (PyObject_CheckBuffer(value.ptr())) {
    bytes = nb::steal(PyBytes_FromObject(value.ptr()));
  } else if (nb::hasattr(value, "__fspath__")) {
    return to_bytes(value.attr("__fspath__")(), what);
  } else {
    nb::raise_type_error("%s must be str or bytes, got %s", what, Py_TYPE(value.ptr())->tp_name);
  }
  if (!bytes.is_valid()) throw nb::python_error();
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

FillValue to_fill_value(nb::handle value) {
  std::uint32_t pattern = 0;
  std::size_t width = 1;
  if (PyLong_Check(value.ptr())) {
    if (!nb::try_cast(value, pattern) || pattern > 255) {
      throw std::overflow_error(concat("an int to fill with must be in [0, 256), got ", nb::repr(value).c_str()));
    }
  } else if (PyObject_CheckBuffer(value.ptr())) {
    const std::string bytes = to_bytes(value, "value");
    width = bytes.size();
    std::memcpy(&pattern, bytes.data(), std::min(width, sizeof pattern));
  } else {
    nb::raise_type_error("value must be an int or support the buffer protocol, got %s", Py_TYPE(value.ptr())->tp_name);
  }
  return {pattern, width};
}

nb::bytes bytes_object(const void* data, std::size_t size) { return nb::bytes(data, size); }

nb::str text_object(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object handle_object(HandleKind kind, const void* raw) {
  PyObject* handle = make_handle(kind, raw);
  if (!handle) throw nb::python_error();
  return nb::steal(handle);
}

}  // namespace cupola::python
