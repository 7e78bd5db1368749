#include "python/bindings/record.hpp"

#include <cstring>
#include <new>

#include "python/common/state_lock.hpp"
#include "support/text.hpp"

namespace cupola::python::bindings {
namespace {

/// That of CUtensorMap, the strictest of all.
constexpr size_t alignment = 128;

Record& self_of(PyObject* object) { return *reinterpret_cast<Record*>(object); }
Record& root_of(Record& record) { return record.root != nullptr ? *record.root : record; }

nb::object allocate(PyTypeObject* type, size_t size) {
  nb::object object = owned(type->tp_alloc(type, 0));
  Record& record = self_of(object.ptr());
  record.allocation = PyMem_Calloc(size + alignment, 1);
  if (record.allocation == nullptr) throw std::bad_alloc();
  record.data =
      reinterpret_cast<char*>((reinterpret_cast<std::uintptr_t>(record.allocation) + alignment - 1) & -alignment);
  record.size = size;
  return object;
}

// A field that points into Python objects has an entry in `kept`: (objects, list). `list` is None, or, for a field
// with a count, (the Field, the address of the items, their number).

struct OwnList {
  const Field* field;
  void* items;
  size_t length;
};

std::optional<OwnList> own_list(PyObject* entry, const char* address) {
  PyObject* list = PyTuple_GET_ITEM(entry, 1);
  if (list == Py_None) return std::nullopt;
  const OwnList found = {static_cast<const Field*>(PyLong_AsVoidPtr(PyTuple_GET_ITEM(list, 0))),
                         PyLong_AsVoidPtr(PyTuple_GET_ITEM(list, 1)), PyLong_AsSize_t(PyTuple_GET_ITEM(list, 2))};
  // The driver, or another member of a union, may have replaced the pointer since.
  return std::memcmp(address, &found.items, sizeof found.items) == 0 ? std::optional(found) : std::nullopt;
}

nb::object key_of(const void* address) { return owned(PyLong_FromVoidPtr(const_cast<void*>(address))); }

size_t stated_count(const Field& field, const char* address) {
  const std::int64_t count = field.count->load_integer(address - field.offset + field.count_offset);
  return count < 0 ? 0 : count;
}

void check_counts(Record& record) {
  PyObject *kept = root_of(record).kept, *key, *entry;
  for (Py_ssize_t position = 0; kept != nullptr && PyDict_Next(kept, &position, &key, &entry);) {
    const auto* address = static_cast<const char*>(PyLong_AsVoidPtr(key));
    if (address < record.data || address >= record.data + record.size) continue;
    const std::optional<OwnList> list = own_list(entry, address);
    if (list && stated_count(*list->field, address) > list->length) {
      throw BadValue{PyExc_ValueError, concat(list->field->count_name, " is ", stated_count(*list->field, address),
                                              ", but ", list->field->name, " has ", list->length, " items")};
    }
  }
}

PyObject* get_field(PyObject* object, void* closure) {
  const auto& field = *static_cast<const Field*>(closure);
  const StateLock lock;
  try {
    Record& root = root_of(self_of(object));
    const char* address = self_of(object).data + field.offset;
    const Kind kind = field.codec->kind;
    if (field.count == nullptr && kind != Kind::reference) return field.codec->load(address, object).release().ptr();
    // A view of what the field points to must outlive a later assignment to the field, so it holds the entry.
    PyObject* entry = root.kept != nullptr ? PyDict_GetItem(root.kept, key_of(address).ptr()) : nullptr;
    const nb::object holder = new_block(0, 0);
    self_of(holder.ptr()).root = reinterpret_cast<Record*>(Py_NewRef(&root));
    self_of(holder.ptr()).anchor = Py_XNewRef(entry);
    if (field.count == nullptr) return field.codec->load(address, holder.ptr()).release().ptr();
    const std::optional<OwnList> list = entry != nullptr ? own_list(entry, address) : std::nullopt;
    void* items;
    std::memcpy(&items, address, sizeof items);
    if (items == nullptr && field.codec->kind == Kind::handle) {  // Results that the driver has yet to give.
      const nb::object nulls = new_block(stated_count(field, address), field.codec->size);
      return field.codec->load_list(data_of(nulls), stated_count(field, address), nullptr).release().ptr();
    }
    return field.codec->load_list(items, list ? list->length : stated_count(field, address), holder.ptr())
        .release()
        .ptr();
  } catch (...) {
    restore_exception(field.name);
    return nullptr;
  }
}

int set_field(PyObject* object, PyObject* value, void* closure) {
  const auto& field = *static_cast<const Field*>(closure);
  const StateLock lock;
  try {
    if (value == nullptr) throw BadValue{PyExc_AttributeError, "a field cannot be deleted"};
    char* address = self_of(object).data + field.offset;
    Keep keep;
    nb::object list = nb::none();
    if (field.count != nullptr) {
      const Memory items = items_of(*field.codec, value, keep);
      std::memcpy(address, &items.address, sizeof items.address);
      if (items.size != unknown_size) list = nb::make_tuple(key_of(&field), key_of(items.address), items.size);
    } else {
      field.codec->store(address, value, keep);
    }
    if (keep.objects().is_valid() || !list.is_none()) {
      Record& root = root_of(self_of(object));
      if (root.kept == nullptr) root.kept = nb::dict().release().ptr();
      nb::handle(root.kept)[key_of(address)] =
          nb::make_tuple(keep.objects().is_valid() ? keep.objects() : nb::none(), list);
    }
    return 0;
  } catch (...) {
    restore_exception(concat(Py_TYPE(object)->tp_name, '.', field.name));
    return -1;
  }
}

PyObject* construct(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  const StateLock lock;
  try {
    const Codec& codec = codec_of(nb::handle(reinterpret_cast<PyObject*>(type)).attr("_codec"));
    PyObject* address = keywords != nullptr ? PyDict_GetItemString(keywords, "_ptr") : nullptr;
    if (!PyArg_UnpackTuple(args, type->tp_name, 0, 1, &address)) return nullptr;
    Keep keep;
    const Memory viewed = address != nullptr ? memory_of(address, keep) : Memory{};
    if (viewed.size < codec.size) {
      throw BadValue{PyExc_ValueError, concat("the buffer has ", viewed.size, " bytes; the struct has ", codec.size)};
    }
    if (!viewed.writable) throw BadValue{PyExc_ValueError, "the buffer is read-only"};
    nb::object object = viewed.address != nullptr ? owned(type->tp_alloc(type, 0)) : allocate(type, codec.size);
    Record& record = self_of(object.ptr());
    if (viewed.address == nullptr) {
      if (codec.stamp != 0) std::memcpy(record.data, &codec.stamp, sizeof codec.stamp);
    } else {
      record.data = static_cast<char*>(viewed.address);
      record.size = codec.size;
      record.anchor = Py_XNewRef(keep.objects().ptr());
    }
    PyObject *name, *value;
    for (Py_ssize_t position = 0; keywords != nullptr && PyDict_Next(keywords, &position, &name, &value);) {
      if (PyUnicode_CompareWithASCIIString(name, "_ptr") != 0) nb::setattr(object, name, value);
    }
    return object.release().ptr();
  } catch (...) {
    restore_exception(type->tp_name);
    return nullptr;
  }
}

int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(self_of(object).root);
  Py_VISIT(self_of(object).anchor);
  Py_VISIT(self_of(object).kept);
  Py_VISIT(Py_TYPE(object));
  return 0;
}

void destroy(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  PyObject_GC_UnTrack(object);
  Py_XDECREF(self_of(object).root);
  Py_XDECREF(self_of(object).anchor);
  Py_XDECREF(self_of(object).kept);
  PyMem_Free(self_of(object).allocation);
  type->tp_free(object);
  Py_DECREF(type);
}

int get_buffer(PyObject* object, Py_buffer* view, int flags) {
  return PyBuffer_FillInfo(view, object, self_of(object).data, static_cast<Py_ssize_t>(self_of(object).size), 0, flags);
}

}  // namespace

PyTypeObject* record_type() {
  static PyGetSetDef properties[] = {
      {"slot_address", [](PyObject* self, void*) { return PyLong_FromVoidPtr(self_of(self).data); }, nullptr,
       "The address of the struct. It is valid while this object lives."},
      {},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void*>(construct)},
      {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
      {Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
      {Py_tp_getset, properties},
      {},
  };
  static PyType_Spec spec = {"cupola._bindings.Record", sizeof(Record), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  static auto* const type = reinterpret_cast<PyTypeObject*>(owned(PyType_FromSpec(&spec)).release().ptr());
  return type;
}

nb::object new_block(size_t count, size_t item_size) {
  if (item_size != 0 && count > PY_SSIZE_T_MAX / 2 / item_size) throw std::bad_alloc();
  return allocate(record_type(), count * item_size);
}

nb::object new_record(const Codec& codec) {
  nb::object record = allocate(codec.type, codec.size);
  if (codec.stamp != 0) std::memcpy(data_of(record), &codec.stamp, sizeof codec.stamp);
  return record;
}

nb::object view_record(const Codec& codec, const void* data, PyObject* owner) {
  nb::object object = owned(codec.type->tp_alloc(codec.type, 0));
  Record& view = self_of(object.ptr());
  view.data = static_cast<char*>(const_cast<void*>(data));
  view.size = codec.size;
  view.root = &root_of(self_of(owner));
  Py_INCREF(view.root);
  view.anchor = Py_XNewRef(self_of(owner).anchor);
  return object;
}

char* record_data(const Codec& codec, PyObject* value) {
  if (Record* record = as_record(value)) {
    // The same struct of another release will do, if it is as large.
    if (Py_TYPE(value) != codec.type && (!codec.accepts(value) || record->size < codec.size)) return nullptr;
    check_counts(*record);
    return record->data;
  }
  if (peer_class_name(Py_TYPE(value)).empty() || !codec.accepts(value)) return nullptr;
  return static_cast<char*>(PyLong_AsVoidPtr(nb::handle(value).attr("getPtr")().ptr()));
}

void keep_pointees(PyObject* object, Keep& keep) {
  Record* record = as_record(object);
  if (record == nullptr) return keep.add(object);
  if (PyObject* kept = root_of(*record).kept) keep.add(owned(PyDict_Values(kept)));
}

void add_field(nb::handle type, Field field) {
  auto* lasting = new Field(std::move(field));
  const char* c_type = lasting->codec->name.c_str();
  auto* definition = new PyGetSetDef{lasting->name.c_str(), get_field, set_field, c_type, lasting};
  nb::setattr(type, definition->name,
              owned(PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(type.ptr()), definition)));
}

}  // namespace cupola::python::bindings
