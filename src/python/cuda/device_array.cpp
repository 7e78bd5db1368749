#include "python/cuda/device_array.hpp"

#include "driver/driver.hpp"
#include "python/cuda/views.hpp"
#include "python/support/array_uses.hpp"
#include "python/support/copier.hpp"
#include "python/support/reach.hpp"
#include "python/support/stream_order.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

PyObject* array_class = nullptr;
PyObject* record_class = nullptr;
PyObject* plugin_allocator = nullptr;

template <class T>
nb::object instantiate(nb::handle type, const ArrayLayout& layout, ArrayMemory memory, nb::handle stream) {
  nb::object made = nb::inst_alloc(type);
  new (nb::inst_ptr<T>(made)) T(layout, std::move(memory), nb::borrow(stream), std::is_same_v<T, Record>);
  nb::inst_mark_ready(made);
  return made;
}

/// A copy that names no stream runs where the array is. A default stream that is named is the current device's.
CUcontext home_of(const DeviceArray& array, const StreamRef& stream) {
  if (stream.given && has_several_devices()) return nullptr;
  if (array.context() || !has_several_devices()) return array.context();
  const DLDevice home = array.dlpack_device();
  const bool is_elsewhere = home.device_type == kDLCUDA && home.device_id != current_state().device;
  return is_elsewhere ? Device(home.device_id).primary_context().handle() : nullptr;
}

/// Work on an array's memory, in the right context and on the right stream.
class Transfer {
 public:
  Transfer(const DeviceArray& array, nb::handle stream)
      : array_(array), stream_(resolve_stream(array.stream_or_own(stream))), scope_(stream_, home_of(array, stream_)) {
    array.require_memory();
  }

  CUstream stream() const { return stream_.handle; }

  /// Queues the copy that `make` makes between the array and `other`, which `object` holds.
  void queue(const ArrayView& other, nb::handle object, auto make) const {
    const nb::object self = nb::find(array_), exported = other.owner ? other.owner : nb::none();
    PyObject* const values[] = {self.ptr(), object.ptr(), exported.ptr()};
    ArrayUses arrays(stream_.handle, scope_.state().device);
    arrays.add(array_.view(), self);
    arrays.add(other, stream_.given || other.device.device_type != kDLCPU ? object : nb::handle());
    Work work(stream_.handle);
    arrays.begin(work, values);
    make(Copier(work, [heap = scope_.state().heap](std::size_t size) { return heap->allocate(size); }));
    arrays.hand_back(work);
  }

  /// Copies from a view of a host or device array that has the array's shape.
  void fill(const ArrayView& source, nb::handle object) const {
    const ArrayLayout& target = array_.layout;
    if (target.readonly) throw nb::value_error("the device array is read-only");
    queue(source, object, [&](const Copier& copier) {
      source.device.device_type == kDLCPU ? copier.upload(target, source) : copier.copy(target, source);
    });
  }

  /// Copies the items that `source` picks from the array into the NumPy array `object`, whose layout is `host`.
  void fetch(const ArrayView& host, nb::handle object, const ArrayLayout& source) const {
    queue(host, object, [&](const Copier& copier) { copier.download(host, source); });
  }

  void wait_unless_streamed() const {
    if (!stream_.given) wait_for(stream_.handle);
  }

 private:
  const DeviceArray& array_;
  StreamRef stream_;
  StreamScope scope_;
};

ArrayView host_view(nb::handle array) {
  ArrayView view;
  read_host_array(array, view);
  view.device = {kDLCPU, 0};
  return view;
}

std::string text_of(const ItemType& item) { return item.dtype ? nb::str(item.dtype).c_str() : item.name; }

void require_same_items(const ArrayLayout& a, const ArrayLayout& b) {
  if (a.item == b.item || (a.item->dtype && b.item->dtype && a.item->dtype.equal(b.item->dtype))) return;
  throw nb::type_error(concat("incompatible dtype: ", text_of(*a.item), " vs. ", text_of(*b.item)).c_str());
}

/// Gives `other` the axes of `ours`, from which it may differ only in axes of one item.
void match_shape(const ArrayLayout& ours, ArrayLayout& other) {
  require_same_items(ours, other);
  const ArrayLayout given = other;
  const auto skip_ones = [&](unsigned i) {
    while (i < given.rank && given.axis[i].extent == 1) ++i;
    return i;
  };
  bool same = true;
  unsigned next = skip_ones(0);
  other.rank = ours.rank;
  for (unsigned i = 0; same && i < ours.rank; ++i) {
    other.axis[i] = {1, 0};
    if (ours.axis[i].extent == 1) continue;
    same = next < given.rank && given.axis[next].extent == ours.axis[i].extent;
    if (same) other.axis[i] = given.axis[next];
    next = skip_ones(next + 1);
  }
  if (!same || next < given.rank) {
    throw nb::value_error(concat("incompatible shape: ", nb::repr(ours.shape_tuple()).c_str(), " vs. ",
                                 nb::repr(given.shape_tuple()).c_str())
                              .c_str());
  }
}

void view_source(nb::handle source, ArrayView& view, CUstream consumer) {
  if (view_array(source, view, {.consumer = consumer})) return;
  view.owner = numpy().attr("asarray")(source);
  read_host_array(view.owner, view);
  view.device = {kDLCPU, 0};
}

nb::object empty_on_host(const ArrayLayout& model) {
  const bool fortran = !model.is_c_contiguous() && model.is_f_contiguous();
  return numpy().attr("empty")(model.shape_tuple(), model.item->require_dtype(), fortran ? "F" : "C");
}

/// The array of which a `MemoryPointer` is the `gpu_data`, or a view of that; or null.
const DeviceArray* array_behind(nb::handle memory) {
  nb::object owner = nb::borrow(memory);
  for (int depth = 0; depth < 2; ++depth) {
    owner = nb::getattr(owner, "owned", nb::none());
    if (nb::isinstance<DeviceArray>(owner)) return nb::inst_ptr<DeviceArray>(owner);
  }
  return nullptr;
}

/// Has each use of a foreign array follow what its library has queued by now, and whatever it has queued by then.
void remember_producer(ArrayBacking& backing, const ArrayView& view) {
  backing.library = view.stream_source;
  backing.stated_stream = view.stated_stream;
  if (view.stated_stream) return;
  current_state();
  const CUstream consumer = resolve_stream({}).handle;
  const CUstream producer = view.producer_stream().value_or(consumer);
  order_streams(producer, consumer);
  if (same_stream(producer, CU_STREAM_LEGACY)) {
    backing.awaits_default = view.stream_source || view.owner;
    backing.is_of_default_stream = view.stream_source != nullptr;
  } else if (takes_work(producer)) {
    backing.ready = Stream::from_handle(producer).record();
  }
}

/// What the driver knows of memory that came without a device.
DLDevice locate(std::uintptr_t pointer) {
  const int current = current_state().device;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  int type = 0, managed = 0, device = -1;
  void* answers[] = {&type, &managed, &device};
  if (pointer != 0) CUPOLA_CALL(cuPointerGetAttributes, 3, asked, answers, pointer);
  if (managed != 0) return {kDLCUDAManaged, device < 0 ? current : device};
  return {kDLCUDA, type == CU_MEMORYTYPE_DEVICE && device >= 0 ? device : current};
}

}  // namespace

DeviceArray::DeviceArray(const ArrayLayout& layout, ArrayMemory memory, nb::object stream, bool record)
    : serial(next_serial()),
      key(record ? ArgumentKey::record(*layout.item) : ArgumentKey::array(layout)),
      memory(std::move(memory)),
      stream(std::move(stream)),
      layout(layout) {}

void DeviceArray::throw_freed() {
  throw std::runtime_error("this device array's memory was freed by cuda.close() or a device reset");
}

nb::handle DeviceArray::stream_or_own(nb::handle given) const {
  return resolve_stream(given).given ? given : nb::handle(stream);
}

DLDevice DeviceArray::dlpack_device() const {
  return memory.device >= 0 ? DLDevice{kDLCUDA, memory.device} : locate(layout.data);
}

ArrayView DeviceArray::view() const {
  ArrayView view;
  static_cast<ArrayLayout&>(view) = layout;
  view.device = dlpack_device();
  view.backing = memory.backing;
  return view;
}

void set_array_classes(nb::handle array, nb::handle record) {
  array_class = array.inc_ref().ptr();
  record_class = record.inc_ref().ptr();
}

void set_allocator(nb::handle allocator) { plugin_allocator = allocator.inc_ref().ptr(); }

ArrayMemory allocate_for(ArrayLayout& layout, nb::handle stream) {
  const StreamScope scope(resolve_stream(stream));
  const std::shared_ptr<Heap> heap = scope.state().heap;
  ArrayMemory memory{.device = scope.state().device};
  layout.data = 0;
  layout.readonly = false;
  const AddressRange range = layout.range();
  const std::size_t size = range.end - range.begin;
  if (size == 0) return memory;

  if (plugin_allocator) memory.owner = nb::handle(plugin_allocator)(size);
  if (memory.owner && !memory.owner.is_none()) {
    layout.data = nb::cast<std::uintptr_t>(memory.owner.attr("device_pointer")) - range.begin;
  } else {
    memory.owner.reset();
    memory.backing->buffer = heap->allocate(size);
    memory.backing->heap_context = heap->context().id();
    memory.heap = heap.get();
    layout.data = memory.backing->buffer.handle() - range.begin;
  }
  return memory;
}

ArrayMemory adopt_memory(ArrayLayout& layout, nb::handle gpu_data) {
  ArrayMemory memory;
  std::size_t available = 0;
  layout.readonly = false;
  if (nb::isinstance<Buffer>(gpu_data)) {
    const Buffer& buffer = memory.backing->buffer = nb::cast<Buffer>(gpu_data);
    layout.data = buffer.handle();
    available = buffer.size();
  } else {
    if (const DeviceArray* whole = array_behind(gpu_data)) memory = whole->memory;
    memory.owner = nb::borrow(gpu_data);
    layout.data = nb::cast<std::uintptr_t>(gpu_data.attr("device_pointer"));
    available = nb::cast<std::size_t>(gpu_data.attr("size"));
  }
  if (const std::size_t needed = layout.range().end - layout.data; needed > available) {
    throw nb::value_error(concat("the array needs ", needed, " bytes, and gpu_data has ", available).c_str());
  }
  return memory;
}

nb::object wrap_array(const ArrayLayout& layout, ArrayMemory memory, nb::handle stream) {
  return instantiate<NDArray>(array_class, layout, std::move(memory), stream);
}

nb::object empty_like(const ArrayLayout& model, nb::handle stream) {
  ArrayLayout layout = model;
  if (!model.is_c_contiguous() && !model.is_f_contiguous()) {
    for (Axis& axis : layout.axes()) axis.extent = axis.stride == 0 ? 1 : axis.extent;  // Repeats are stored once.
    layout.pack();
    for (unsigned i = 0; i < model.rank; ++i) {
      if (model.axis[i].stride == 0) layout.axis[i] = model.axis[i];
    }
  }
  ArrayMemory memory = allocate_for(layout, stream);
  return wrap_array(layout, std::move(memory), stream);
}

nb::object wrap_view(ArrayView& view, nb::handle owner, bool ordered) {
  ArrayMemory memory{.device = view.device.device_type == kDLCUDA ? view.device.device_id : -1};
  memory.owner = view.owner ? nb::make_tuple(owner, view.owner) : nb::borrow(owner);
  if (ordered) remember_producer(*memory.backing, view);
  return wrap_array(view, std::move(memory), nb::int_(0));
}

nb::object get_item(const DeviceArray& array, nb::handle key, nb::handle stream) {
  ArrayLayout layout = array.layout;
  stream = array.stream_or_own(stream);
  if (!apply_index(layout, key)) return wrap_array(layout, array.memory, stream);
  if (!layout.item->name && !layout.item->dtype.attr("names").is_none()) {
    return instantiate<Record>(record_class, layout, array.memory, stream);
  }
  const nb::object value = empty_on_host(layout);
  const Transfer transfer(array, stream);
  transfer.fetch(host_view(value), value, layout);
  wait_for(transfer.stream());
  return value[nb::tuple()];
}

void copy_to_device(const DeviceArray& target, nb::handle source, nb::handle stream) {
  const Transfer transfer(target, stream);
  ArrayView view;
  view_source(source, view, transfer.stream());
  if (target.layout.size() == 0 && view.size() == 0) return;
  match_shape(target.layout, view);
  transfer.fill(view, source);
  transfer.wait_unless_streamed();
}

nb::object copy_to_host(const DeviceArray& source, nb::handle target, nb::handle stream) {
  const Transfer transfer(source, stream);
  nb::object result = target.is_none() ? empty_on_host(source.layout) : nb::borrow(target);
  ArrayView host = host_view(result);
  if (source.layout.size() == 0 && host.size() == 0) return result;
  if (host.readonly) throw nb::value_error("the host array is read-only");
  match_shape(source.layout, host);
  transfer.fetch(host, result, source.layout);
  transfer.wait_unless_streamed();
  return result;
}

void assign(const DeviceArray& target, nb::handle source, nb::handle stream) {
  const Transfer transfer(target, stream);
  ArrayView view;
  view_source(source, view, transfer.stream());
  require_same_items(target.layout, view);
  apply_broadcast(view, target.layout);
  transfer.fill(view, source);
  transfer.wait_unless_streamed();
}

nb::object copy_of(const DeviceArray& source, const ArrayLayout& layout, bool fortran, nb::handle stream) {
  const Transfer transfer(source, stream);
  ArrayLayout packed = layout;
  packed.pack(fortran);
  nb::object result = empty_like(packed, source.stream_or_own(stream));
  const ArrayView target = nb::inst_ptr<DeviceArray>(result)->view();
  transfer.queue(target, result, [&](const Copier& copier) { copier.copy(target, layout); });
  return result;
}

}  // namespace cupola::python
