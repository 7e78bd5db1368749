#include "python/support/item_type.hpp"

#include <cstring>
#include <unordered_map>

#include "support/text.hpp"

namespace cupola::python {
namespace {

struct NamedCode {
  const char* name;
  std::uint8_t code;
  std::uint8_t bits;
  bool in_numpy = true;
};

constexpr NamedCode named_codes[] = {
    {"float32", kDLFloat, 32},
    {"float64", kDLFloat, 64},
    {"int32", kDLInt, 32},
    {"int64", kDLInt, 64},
    {"float16", kDLFloat, 16},
    {"bfloat16", kDLBfloat, 16, false},
    {"bool", kDLBool, 8},
    {"int8", kDLInt, 8},
    {"int16", kDLInt, 16},
    {"uint8", kDLUInt, 8},
    {"uint16", kDLUInt, 16},
    {"uint32", kDLUInt, 32},
    {"uint64", kDLUInt, 64},
    {"complex64", kDLComplex, 64},
    {"complex128", kDLComplex, 128},
    {"float8_e4m3fn", kDLFloat8_e4m3fn, 8, false},
    {"float8_e4m3fnuz", kDLFloat8_e4m3fnuz, 8, false},
    {"float8_e5m2", kDLFloat8_e5m2, 8, false},
    {"float8_e5m2fnuz", kDLFloat8_e5m2fnuz, 8, false},
    {"float8_e8m0fnu", kDLFloat8_e8m0fnu, 8, false},
};

struct Registry {
  nb::dict by_value;  ///< Gives capsules.
  std::unordered_map<PyObject*, const ItemType*> by_identity;
};

Registry& registry() {
  static Registry* instance = nullptr;  // Never destroyed, since it holds Python objects.
  if (!instance) instance = new Registry;
  return *instance;
}

const ItemType& add(nb::handle dtype, const NamedCode* named, std::uint32_t size, std::uint32_t alignment) {
  const DLDataType code = named ? DLDataType{named->code, named->bits, 1} : DLDataType{};
  auto* item = new ItemType{dtype.inc_ref(), named ? named->name : nullptr, code, size, alignment};
  if (dtype) registry().by_identity.emplace(dtype.ptr(), item);
  return *item;
}

const NamedCode* code_of(nb::handle dtype) {
  if (!nb::cast<bool>(dtype.attr("isnative"))) return nullptr;
  const nb::str name(dtype.attr("name"));
  for (const NamedCode& named : named_codes) {
    if (std::strcmp(named.name, name.c_str()) == 0) return &named;
  }
  return nullptr;
}

const ItemType& from_code(const NamedCode& named) {
  if (named.in_numpy) return item_type(to_dtype(nb::str(named.name)));
  if (const nb::object extras = nb::steal(PyImport_ImportModule("ml_dtypes"))) {
    if (nb::hasattr(extras, named.name)) return item_type(to_dtype(extras.attr(named.name)));
  }
  PyErr_Clear();
  return add({}, &named, named.bits / 8, named.bits / 8);
}

/// The classes and vector types that a dtype and its fields stand for.
void add_tags(nb::handle dtype, nb::list& tags) {
  const nb::object metadata = dtype.attr("metadata"), names = dtype.attr("base").attr("names");
  tags.append(metadata.is_none() ? nb::none() : metadata.attr("get")("cupola"));
  if (names.is_none()) return;
  for (const nb::handle name : names) add_tags(nb::object(dtype.attr("base")[name]), tags);
}

}  // namespace

nb::handle ItemType::require_dtype() const {
  if (!dtype) throw nb::type_error(concat("NumPy has no ", name, " of its own: pip install ml_dtypes").c_str());
  return dtype;
}

const ItemType& item_type(nb::handle dtype) {
  Registry& known = registry();
  if (const auto found = known.by_identity.find(dtype.ptr()); found != known.by_identity.end()) return *found->second;

  // Equal dtypes can still differ in the rest.
  nb::list tags;
  add_tags(dtype, tags);
  const nb::tuple key = nb::make_tuple(dtype, dtype.attr("type"), dtype.attr("isalignedstruct"), nb::tuple(tags));
  if (PyObject* found = PyDict_GetItem(known.by_value.ptr(), key.ptr())) {
    return *static_cast<const ItemType*>(PyCapsule_GetPointer(found, nullptr));
  }
  if (nb::cast<bool>(dtype.attr("hasobject"))) {
    throw nb::type_error(concat("a device cannot hold the Python objects of ", nb::repr(dtype).c_str()).c_str());
  }
  const ItemType& item = add(dtype, code_of(dtype), nb::cast<std::uint32_t>(dtype.attr("itemsize")),
                             nb::cast<std::uint32_t>(dtype.attr("alignment")));
  known.by_value[key] = nb::capsule(&item);
  return item;
}

const ItemType& item_type(DLDataType code) {
  static const ItemType* items[std::size(named_codes)] = {};
  for (std::size_t i = 0; code.lanes == 1 && i < std::size(named_codes); ++i) {
    if (named_codes[i].code != code.code || named_codes[i].bits != code.bits) continue;
    if (!items[i]) items[i] = &from_code(named_codes[i]);
    return *items[i];
  }
  throw nb::buffer_error(concat("unsupported DLPack item type: code ", unsigned{code.code}, ", ", unsigned{code.bits},
                                " bits, ", code.lanes, " lanes")
                             .c_str());
}

nb::handle numpy() {
  static PyObject* module = nullptr;
  if (!module) module = nb::module_::import_("numpy").release().ptr();
  return module;
}

nb::object to_dtype(nb::handle spec) {
  static PyObject* type = nullptr;
  if (!type) type = nb::getattr(numpy(), "dtype").release().ptr();
  return nb::handle(type)(spec);
}

}  // namespace cupola::python
