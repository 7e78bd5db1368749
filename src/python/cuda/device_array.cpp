#include "python/cuda/device_array.hpp"

#include "cupola/capture.hpp"
#include "driver/driver.hpp"
#include "python/cuda/views.hpp"
#include "python/support/copier.hpp"
#include "python/support/owner.hpp"
#include "python/support/stream_order.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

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

/// Work on an array's memory, in the right context and on the right stream.
class Transfer {
 public:
  Transfer(const DeviceArray& array, nb::handle stream)
      : stream_(resolve_stream(array.stream_or_own(stream))),
        scope_(stream_, array.memory.heap ? array.memory.heap->context().handle() : nullptr) {
    array.require_memory();
    if (array.memory.is_stream_ordered()) array.memory.buffer.record_use(core_stream(array.stream_or_own(stream)));
    if (stream_.given && any_capture_active()) keep_if_captured(nb::find(array));
  }

  Copier copier() const {
    return {stream_.handle, [this](std::size_t size) { return heap_->allocate(size); }};
  }
  CUstream stream() const { return stream_.handle; }

  /// Copies from a view of a host or device array that has the shape of `target`.
  void fill(const ArrayLayout& target, const ArrayView& source) const {
    if (target.readonly) throw nb::value_error("the device array is read-only");
    if (source.device.device_type == kDLCPU) return copier().upload(target, source);
    const std::optional<CUstream> producer = source.producer_stream();
    if (producer) order_streams(*producer, stream_.handle);
    copier().copy(target, source);
    if (producer) hand_back(stream_.handle, *producer);
  }

  /// The other end of the copy must last as long as a graph that records it.
  void keep_if_captured(nb::handle object) const {
    if (object && stream_.given && any_capture_active())
      keep_alive_if_capturing(stream_.handle, keep(nb::borrow(object)));
  }

  void wait_unless_streamed() const {
    if (!stream_.given) synchronize(stream_.handle);
  }

 private:
  StreamRef stream_;
  StreamScope scope_;
  std::shared_ptr<Heap> heap_ = scope_.state().heap;
};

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
    : key(record ? ArgumentKey::record(*layout.item) : ArgumentKey::array(layout)),
      memory(std::move(memory)),
      stream(std::move(stream)),
      layout(layout) {}

void DeviceArray::throw_freed() { throw std::runtime_error("this device array's memory was freed by cuda.close()"); }

nb::handle DeviceArray::stream_or_own(nb::handle given) const {
  return resolve_stream(given).given ? given : nb::handle(stream);
}

DLDevice DeviceArray::dlpack_device() const {
  return memory.device >= 0 ? DLDevice{kDLCUDA, memory.device} : locate(layout.data);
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
    memory.buffer = heap->allocate(size);
    memory.heap = heap.get();
    layout.data = memory.buffer.handle() - range.begin;
  }
  return memory;
}

ArrayMemory adopt_memory(ArrayLayout& layout, nb::handle gpu_data) {
  ArrayMemory memory;
  std::size_t available = 0;
  layout.readonly = false;
  if (nb::isinstance<Buffer>(gpu_data)) {
    memory.buffer = nb::cast<Buffer>(gpu_data);
    layout.data = memory.buffer.handle();
    available = memory.buffer.size();
  } else {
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

nb::object wrap_view(ArrayView& view, nb::handle owner, nb::handle stream) {
  ArrayMemory memory{.device = view.device.device_type == kDLCUDA ? view.device.device_id : -1};
  memory.owner = view.owner ? nb::make_tuple(owner, view.owner) : nb::borrow(owner);
  return wrap_array(view, std::move(memory), stream);
}

nb::object get_item(const DeviceArray& array, nb::handle key, nb::handle stream) {
  ArrayLayout layout = array.layout;
  stream = array.stream_or_own(stream);
  if (!apply_index(layout, key)) return wrap_array(layout, array.memory, stream);
  if (!layout.item->name && !layout.item->dtype.attr("names").is_none()) {
    return instantiate<Record>(record_class, layout, array.memory, stream);
  }
  const nb::object value = empty_on_host(layout);
  ArrayLayout host;
  read_host_array(value, host);
  const Transfer transfer(array, stream);
  transfer.copier().download(host, layout);
  synchronize(transfer.stream());
  return value[nb::tuple()];
}

void copy_to_device(const DeviceArray& target, nb::handle source, nb::handle stream) {
  const Transfer transfer(target, stream);
  ArrayView view;
  view_source(source, view, transfer.stream());
  if (target.layout.size() == 0 && view.size() == 0) return;
  match_shape(target.layout, view);
  transfer.keep_if_captured(nb::make_tuple(source, view.owner ? view.owner : nb::none()));
  transfer.fill(target.layout, view);
  transfer.wait_unless_streamed();
}

nb::object copy_to_host(const DeviceArray& source, nb::handle target, nb::handle stream) {
  const Transfer transfer(source, stream);
  nb::object result = target.is_none() ? empty_on_host(source.layout) : nb::borrow(target);
  ArrayLayout host;
  read_host_array(result, host);
  if (source.layout.size() == 0 && host.size() == 0) return result;
  if (host.readonly) throw nb::value_error("the host array is read-only");
  match_shape(source.layout, host);
  transfer.keep_if_captured(result);
  transfer.copier().download(host, source.layout);
  transfer.wait_unless_streamed();
  return result;
}

void assign(const DeviceArray& target, nb::handle source, nb::handle stream) {
  const Transfer transfer(target, stream);
  ArrayView view;
  view_source(source, view, transfer.stream());
  require_same_items(target.layout, view);
  apply_broadcast(view, target.layout);
  transfer.keep_if_captured(source);
  transfer.fill(target.layout, view);
}

nb::object copy_of(const DeviceArray& source, const ArrayLayout& layout, bool fortran, nb::handle stream) {
  const Transfer transfer(source, stream);
  ArrayLayout packed = layout;
  packed.pack(fortran);
  nb::object result = empty_like(packed, source.stream_or_own(stream));
  transfer.keep_if_captured(result);
  transfer.copier().copy(nb::inst_ptr<DeviceArray>(result)->layout, layout);
  return result;
}

}  // namespace cupola::python
