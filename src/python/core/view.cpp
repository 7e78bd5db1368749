// StridedMemoryView.
#include "python/core/view.hpp"

#include "python/support/array_export.hpp"
#include "python/support/array_uses.hpp"
#include "python/support/copier.hpp"
#include "python/support/view_tensor.hpp"

namespace cupola::python {
namespace {

using View = StridedMemoryView;

/// None and -1 ask for no ordering.
std::optional<CUstream> to_consumer(nb::handle stream) {
  if (stream.is_none() || (PyLong_Check(stream.ptr()) && to_integer(stream, "stream_ptr") == -1)) return {};
  return to_stream(stream).handle();
}

void order_after_producer(const ArrayView& array, std::optional<CUstream> consumer) {
  if (!consumer || (!array.backing && !array.producer_stream())) return;
  const ContextScope scope(Device(std::max(array.device.device_id, 0)).context());
  lead_consumer(array, *consumer);
}

/// The CUDA array interface names no device, so the driver is asked.
void locate(ArrayView& array) {
  if (array.device.device_type != kDLCUDA || array.device.device_id >= 0) return;
  const int id = array.data ? Buffer::borrow(array.data, 0).device_id() : -1;
  array.device.device_id = id >= 0 ? id : Device().id();
}

bool lacks_strides(nb::handle description) { return description.attr("get")("strides").is_none(); }

void read(View& view, nb::handle object, nb::handle stream, ArrayProtocol protocol) {
  const auto consumer = to_consumer(stream);
  bool found = false;
  try {
    found = view_array(object, view.array, {.consumer = consumer, .protocol = protocol, .lasting = true});
  } catch (nb::python_error& error) {  // A masked array.
    if (!error.matches(PyExc_NotImplementedError)) throw;
    nb::raise_from(error, PyExc_BufferError, "%S", error.value().ptr());
  }
  if (!found) {
    const char* wanted = protocol == ArrayProtocol::any
                             ? "any data exchange protocol (DLPack or the CUDA array interface)"
                         : protocol == ArrayProtocol::dlpack ? "DLPack"
                                                             : "the CUDA array interface";
    throw nb::buffer_error(
        concat("the input object, of type ", Py_TYPE(object.ptr())->tp_name, ", does not support ", wanted).c_str());
  }
  if (view.array.device.device_id < 0 && view.array.is_c_contiguous()) {
    const nb::object description = nb::getattr(object, "__cuda_array_interface__", nb::none());
    view.has_strides = description.is_none() || !lacks_strides(description);
  }
  view.exporter = nb::borrow(object);
  locate(view.array);
  order_after_producer(view.array, consumer);
}

/// Built in the Python object, since a view is too large to move for nothing.
nb::object new_view() {
  nb::object object = nb::inst_alloc(nb::type<View>());
  new (nb::inst_ptr<View>(object)) View;
  nb::inst_mark_ready(object);
  return object;
}

nb::object view_of(nb::handle object, nb::handle stream, ArrayProtocol protocol) {
  nb::object view = new_view();
  read(*nb::inst_ptr<View>(view), object, stream, protocol);
  return view;
}

View from_array_interface(nb::handle object) {
  const nb::object description = nb::getattr(object, "__array_interface__", nb::none());
  if (description.is_none()) throw nb::buffer_error("the input object does not support the array interface");
  View view;
  view_array_interface(description, view.array);
  view.array.device = {kDLCPU, 0};
  view.has_strides = !lacks_strides(description);
  view.exporter = nb::borrow(object);
  return view;
}

/// Strides count items here, and bytes in `array`.
void set_layout(View& view, nb::handle shape, nb::handle strides) {
  ArrayView& array = view.array;
  array.set_shape(shape);
  view.has_strides = !strides.is_none();
  if (!view.has_strides) return array.pack();
  array.set_strides(strides);
  for (Axis& axis : array.axes()) {
    if (__builtin_mul_overflow(axis.stride, std::int64_t{array.item->size}, &axis.stride)) {
      throw nb::value_error("the strides are too large");
    }
  }
}

void require_within(const ArrayView& array, AddressRange memory) {
  if (array.size() == 0) return;
  __int128 low = array.data;
  __int128 high = low + array.item->size;
  for (const Axis& axis : array.axes())
    (axis.stride < 0 ? low : high) += static_cast<__int128>(axis.extent - 1) * axis.stride;
  if (low < memory.begin) throw nb::value_error("the strides reach before the start of the memory");
  if (high > memory.end) {
    throw std::invalid_argument(concat("the layout needs ", static_cast<std::uint64_t>(high - memory.begin),
                                       " bytes, but the memory has ", memory.end - memory.begin));
  }
}

const ItemType& opaque_item(std::size_t size) { return item_type(to_dtype(nb::str(concat("V", size).c_str()))); }

View from_buffer(Buffer& buffer, nb::handle shape, nb::handle strides, nb::handle itemsize, nb::handle dtype,
                 bool readonly) {
  if (itemsize.is_none() && dtype.is_none()) throw nb::value_error("either itemsize or dtype must be given");
  View view;
  view.has_dtype = !dtype.is_none();
  view.array.item =
      view.has_dtype ? &item_type(to_dtype(dtype)) : &opaque_item(to_unsigned(itemsize, "itemsize", INT32_MAX));
  if (view.array.item->size == 0) throw nb::value_error("itemsize must be positive");
  if (!itemsize.is_none() && to_unsigned(itemsize, "itemsize") != view.array.item->size) {
    throw std::invalid_argument(concat("itemsize must match the dtype's, which is ", view.array.item->size));
  }
  view.array.data = buffer.handle();
  view.array.readonly = readonly;
  view.array.device = dlpack_device(buffer);
  set_layout(view, shape, strides);
  require_within(view.array, {view.array.data, view.array.data + buffer.size()});
  view.exporter = nb::find(buffer);
  view.buffer = buffer;
  view.array.backing = std::make_shared<ArrayBacking>(ArrayBacking{.buffer = buffer});
  return view;
}

/// As in NumPy, an item of another size changes the extent of the last axis.
void retype(ArrayView& array, const ItemType& item) {
  const std::int64_t before = std::exchange(array.item, &item)->size;
  if (before == item.size) return;
  Axis* last = array.rank > 0 ? &array.axis[array.rank - 1] : nullptr;
  if (!last || item.size == 0 || (last->stride != before && last->extent > 1) ||
      last->extent * before % item.size != 0) {
    throw nb::value_error(
        "a dtype of another size needs a contiguous last axis that holds a whole number of its items");
  }
  *last = {last->extent * before / item.size, item.size};
}

View reinterpret(const View& self, nb::handle layout, nb::handle dtype) {
  static const Lazy layout_class("_layout", "_StridedLayout");
  View view = self;
  view.layout = nb::isinstance(layout, layout_class.get()) ? nb::borrow(layout) : nb::object();
  view.lent_axes.clear();
  const ItemType& item = dtype.is_none() ? *self.array.item : item_type(to_dtype(dtype));
  view.has_dtype |= !dtype.is_none();
  if (layout.is_none()) {
    retype(view.array, item);
    return view;
  }
  view.array.item = &item;
  if (!nb::hasattr(layout, "strides")) {
    set_layout(view, layout, nb::none());
  } else {
    if (const nb::object size = nb::getattr(layout, "itemsize", nb::none()); !size.is_none()) {
      const std::size_t bytes = to_unsigned(size, "itemsize", INT32_MAX);
      if (!view.has_dtype) view.array.item = &opaque_item(bytes);
      if (bytes != view.array.item->size) {
        throw std::invalid_argument(concat("the layout's itemsize must match the dtype's, which is ", item.size));
      }
    }
    set_layout(view, layout.attr("shape"), layout.attr("strides"));
    view.offset = to_integer(nb::getattr(layout, "slice_offset_in_bytes", nb::int_(0)), "the layout's offset");
    view.array.data += view.offset - self.offset;
  }
  if (!self.buffer && self.whole.end == 0) view.whole = self.array.range();
  require_within(view.array, self.buffer ? AddressRange{self.buffer.handle(), self.buffer.handle() + self.buffer.size()}
                                         : view.whole);
  return view;
}

bool is_on_device(const View& view) { return view.array.device.device_type != kDLCPU; }

void copy(const View& destination, const View& source, nb::handle stream_object, nb::handle allocator,
          nb::handle blocking) {
  const ArrayView& to = destination.array;
  const ArrayView& from = source.array;
  if (to.readonly) throw nb::value_error("the destination is read-only");
  if (!to.shape_tuple().equal(from.shape_tuple())) {
    throw std::invalid_argument(concat("the shapes differ: ", nb::repr(from.shape_tuple()).c_str(), " and ",
                                       nb::repr(to.shape_tuple()).c_str()));
  }
  // Each extension module has its own `ItemType` for a dtype.
  const bool is_same_item =
      to.item == from.item || (to.item->dtype && from.item->dtype && to.item->dtype.equal(from.item->dtype));
  if (to.item->size != from.item->size || (destination.has_dtype && source.has_dtype && !is_same_item)) {
    throw nb::value_error("the views must have the same dtype");
  }
  if (!is_on_device(destination) && !is_on_device(source)) throw nb::value_error("neither view is device-accessible");
  const Stream stream = stream_object.is_none() ? Stream::default_stream() : to_stream(stream_object);
  const ContextScope scope(stream.is_default() ? Device().context() : stream.context());
  const auto resource = allocator.is_none() ? Device().memory_resource() : to_resource(allocator);
  {
    ArrayUses arrays(stream.handle());
    const nb::object objects[] = {nb::find(destination), nb::find(source)};
    PyObject* const values[] = {objects[0].ptr(), objects[1].ptr()};
    arrays.add(to, objects[0]);
    arrays.add(from, objects[1]);
    Work work(stream);
    arrays.begin(work, values);
    const Copier copier(work, [&](std::size_t size) { return resource->allocate(size, stream); });
    if (!is_on_device(source)) {
      copier.upload(to, from);
    } else if (!is_on_device(destination)) {
      copier.download(to, from);
    } else {
      copier.copy(to, from);
    }
    arrays.hand_back(work);
  }
  const bool host_may_look = to.device.device_type != kDLCUDA || from.device.device_type != kDLCUDA;
  if (blocking.is_none() ? host_may_look && !stream.is_capturing() : truth(blocking)) stream.sync();
}

Typed<"tuple[int, ...] | None"> strides_of(const View& self) {
  if (!self.has_strides) return nb::none();
  nb::list strides;
  const std::int64_t size = std::max<std::int64_t>(self.array.item->size, 1);
  for (const Axis& axis : self.array.axes()) {
    if (axis.stride % size != 0 && axis.extent > 1)
      throw nb::value_error("the strides are not divisible by the itemsize");
    strides.append(axis.stride / size);
  }
  return nb::tuple(strides);
}

void bind_sources(nb::class_<View>& type) {
  type.def(
      "__init__",
      [](View* self, nb::handle object, nb::handle stream) {
        if (PyErr_WarnEx(PyExc_DeprecationWarning,
                         "StridedMemoryView(obj) is deprecated: call StridedMemoryView.from_any_interface", 1) != 0) {
          throw nb::python_error();
        }
        View view;
        read(view, object, stream, ArrayProtocol::any);
        new (self) View(std::move(view));
      },
      "obj"_a.none(), "stream_ptr"_a = nb::none());
  const struct {
    const char* name;
    ArrayProtocol protocol;
    const char* doc;
  } sources[] = {
      {"from_any_interface", ArrayProtocol::any, "View `obj` by the fastest protocol that it offers."},
      {"from_dlpack", ArrayProtocol::dlpack, "View `obj` through DLPack."},
      {"from_cuda_array_interface", ArrayProtocol::cuda_array_interface,
       "View `obj` through the CUDA array interface."},
  };
  for (const auto& source : sources) {
    type.def_static(
        source.name,
        [protocol = source.protocol](nb::handle object, nb::handle stream) {
          return nb::typed<nb::object, View>(view_of(object, stream, protocol));
        },
        "obj"_a.none(), "stream_ptr"_a = nb::none(), source.doc);
  }
  type.def_static("from_array_interface", from_array_interface, "obj"_a,
                  "View host memory through `__array_interface__`.")
      .def_static("from_buffer", from_buffer, "buffer"_a, "shape"_a, "strides"_a = nb::none(), nb::kw_only(),
                  "itemsize"_a = nb::none(), "dtype"_a = nb::none(), "is_readonly"_a = false,
                  "View a Buffer as an array. The layout must lie within it.");
}

}  // namespace

nb::object StridedMemoryView::of(nb::handle object) {
  return nb::isinstance<View>(object) ? nb::borrow(object) : view_of(object, nb::none(), ArrayProtocol::any);
}

nb::object export_view(nb::handle self, nb::handle stream, nb::handle max_version, nb::handle device, nb::handle copy) {
  const View& view = nb::cast<const View&>(self);
  if (!view.has_dtype) throw nb::buffer_error("a view without a dtype cannot be exported");
  if (view.buffer) {
    order_consumer(view.buffer, stream);
  } else {
    const bool means_legacy = stream.is_none() && view.array.device.device_type == kDLCUDA;
    order_after_producer(view.array, means_legacy ? CU_STREAM_LEGACY : to_consumer(stream));
  }
  return export_dlpack(view.array, view.array.device, self, max_version, device, copy);
}

void bind_views(nb::module_& m) {
  nb::class_<View> type(
      m, "StridedMemoryView",
      "The address, shape, strides and type of any library's array, which it keeps alive.\n\n"
      "The stream `stream_ptr` is made to wait for the work that the producer has queued. None and -1 "
      "skip that.",
      nb::is_weak_referenceable());
  bind_sources(type);
  const nb::capsule table = view_exchange_table();
  type.attr("__dlpack_c_exchange_api__") = table;
  type.attr("__c_dlpack_exchange_api__") = table;  // Its name in DLPack 1.2.
  type.attr(orders_by_dlpack_name) = true;
  type.def_prop_ro(
          "ptr", [](const View& self) { return self.array.data; }, "The address of the first item.")
      .def_prop_ro(
          "shape", [](const View& self)->Typed<"tuple[int, ...]"> { return self.array.shape_tuple(); },
          "The extent of each axis.")
      .def_prop_ro("strides", strides_of, "The steps in items, or None if the source gave none and is in C order.")
      .def_prop_ro(
          "size", [](const View& self) { return self.array.size(); }, "The number of items.")
      .def_prop_ro(
          "dtype",
          [](const View& self) -> Anything {
            return self.has_dtype ? nb::borrow(self.array.item->require_dtype()) : nb::none();
          },
          "The NumPy dtype, or None. bfloat16 and the 8-bit floats need ml_dtypes.")
      .def_prop_ro(
          "device_id", [](const View& self) { return is_on_device(self) ? self.array.device.device_id : -1; },
          "The device's ordinal, or -1 for memory that only the host can use.")
      .def_prop_ro("is_device_accessible", is_on_device, "Whether kernels can use the memory.")
      .def_prop_ro(
          "readonly", [](const View& self) { return self.array.readonly; }, "Whether writing is forbidden.")
      .def_prop_ro(
          "exporting_obj", [](const View& self) -> Anything { return self.exporter; },
          "The array or Buffer that is viewed.")
      .def_prop_ro("_layout",
                   [](const View& self) -> Anything {
                     static const Lazy make("_layout", "_placed");
                     if (self.layout) return self.layout;
                     const std::int64_t size = std::max<std::int64_t>(self.array.item->size, 1);
                     return make(self.array.shape_tuple(), strides_of(self), size, self.offset / size);
                   })
      .def(
          "view",
          [](nb::pointer_and_handle<View> self, nb::handle layout, nb::handle dtype)->Typed<"StridedMemoryView"> {
            return layout.is_none() && dtype.is_none() ? nb::borrow(self.h)
                                                       : nb::cast(reinterpret(*self.p, layout, dtype));
          },
          "layout"_a = nb::none(), "dtype"_a = nb::none(),
          "The same memory with another dtype or layout: a shape, or an object with `shape` and `strides`.")
      .def(
          "copy_from",
          [](const View& self, nb::handle other, nb::handle stream, nb::handle allocator, nb::handle blocking) {
            copy(self, nb::cast<const View&>(View::of(other)), stream, allocator, blocking);
          },
          "other"_a, "stream"_a = nb::none(), "allocator"_a = nb::none(), "blocking"_a = nb::none(),
          "Copy from a view or array of the same shape and dtype, with any strides. Unless `blocking` says otherwise, "
          "it waits when either is in host memory. `allocator` gives any scratch space on the device.")
      .def(
          "copy_to",
          [](const View& self, nb::handle other, nb::handle stream, nb::handle allocator, nb::handle blocking) {
            copy(nb::cast<const View&>(View::of(other)), self, stream, allocator, blocking);
          },
          "other"_a, "stream"_a = nb::none(), "allocator"_a = nb::none(), "blocking"_a = nb::none(),
          "`copy_from` the other way round.")
      .def(
          "__dlpack__",
          [](nb::handle_t<View> self, nb::handle stream, nb::handle max_version, nb::handle device,
             nb::handle copy) -> Anything { return export_view(self, stream, max_version, device, copy); },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
          "copy"_a = nb::none())
      .def(
          "__dlpack_device__", [](const View& self)->Typed<"tuple[int, int]"> {
            return nb::make_tuple(static_cast<int>(self.array.device.device_type), self.array.device.device_id);
          })
      .def("__repr__", [](const View& self) {
        const ItemType& item = *self.array.item;
        return concat("<StridedMemoryView ptr=", hex(self.array.data),
                      " shape=", nb::repr(self.array.shape_tuple()).c_str(), " dtype=",
                      !self.has_dtype ? "None"
                      : item.name     ? item.name
                                      : nb::str(item.dtype).c_str(),
                      " device_id=", is_on_device(self) ? self.array.device.device_id : -1,
                      self.array.readonly ? " readonly>" : ">");
      });
  def_forwarded(
      type, "as_tensor_map", {"_tensor_map", "tiled"},
      "(self, box_dim: object = None, *, options: object = None, element_strides: object = None, "
      "data_type: object = None, interleave: object = None, swizzle: object = None, "
      "l2_promotion: object = None, oob_fill: object = None) -> TensorMapDescriptor",
      "A tiled descriptor for TMA, from the keywords or from `options`. Lists have the outermost axis first.");
  def_forwarded(
      type, "as_im2col_tensor_map", {"_tensor_map", "im2col"},
      "(self, pixel_box_lower_corner: object, pixel_box_upper_corner: object, channels_per_pixel: int, "
      "pixels_per_column: int, **options: object) -> TensorMapDescriptor",
      "An im2col descriptor for TMA, over axes (N, spatial..., C). The keywords are those of `as_tensor_map`.");
}

}  // namespace cupola::python
