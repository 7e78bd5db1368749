#include "python/cuda/session.hpp"

#include "core/context_id.hpp"
#include "driver/driver.hpp"
#include "python/common/lookup.hpp"
#include "python/support/streams.hpp"
#include "python/support/type_cache.hpp"

namespace cupola::python {
namespace {

PyObject* settings = nullptr;
ContextState* last_state = nullptr;

bool is_current(unsigned long long id) { return context_id_of(nullptr) == id; }

std::shared_ptr<Heap> make_heap(Context context) {
  const nb::handle values(settings);
  const Heap::Limits limits{nb::cast<std::size_t>(values["CUDA_DEALLOCS_COUNT"]),
                            nb::cast<double>(values["CUDA_DEALLOCS_RATIO"])};
  return std::make_shared<Heap>(std::move(context), limits);
}

/// The attribute that has the address of a stream of torch or CuPy, whose `__cuda_stream__` is written in Python. Null
/// for any other class.
PyObject* address_attribute(nb::handle type) {
  const nb::str module(nb::getattr(type, "__module__", nb::none()));
  const std::string_view home = module.c_str();
  if (!std::string_view(reinterpret_cast<PyTypeObject*>(type.ptr())->tp_name).ends_with("Stream")) return nullptr;
  if (home == "torch.cuda.streams") return PyUnicode_InternFromString("cuda_stream");
  return home == "cupy.cuda.stream" ? PyUnicode_InternFromString("ptr") : nullptr;
}

[[gnu::noinline]] ContextState& find_state(CUcontext handle) {
  auto& states = context_states();
  const auto found = states.find(handle);
  if (found != states.end() && !found->second.heap->context().is_lost()) return found->second;
  const Context context = Context::from_handle(handle);
  const Device device = context.device();
  ContextState state{handle,
                     context.id(),
                     device.id(),
                     device.compute_capability(),
                     make_heap(context),
                     std::make_shared<runtime::ErrorRecords>()};
  ContextState& known = states[handle];  // Another thread may have been here meanwhile.
  if (known.id == state.id) return known;
  std::swap(known, state);
  if (state.heap) state.heap->close();
  return known;
}

}  // namespace

std::unordered_map<CUcontext, ContextState>& context_states() {
  static auto& states = *new std::unordered_map<CUcontext, ContextState>;
  return states;
}

void start_driver() {
  static constinit Switch disabled("DISABLE_CUDA");
  if (disabled) throw CudaSupportError("CUDA is disabled due to setting NUMBA_DISABLE_CUDA=1 in the environment");
  const BlockingScope blocking;
  driver::initialize();
}

[[gnu::noinline]] CUcontext current_handle() {
  static bool started = false;
  if (!started) [[unlikely]] {
    start_driver();
    started = true;
  }
  CUcontext handle = nullptr;
  CUPOLA_CALL(cuCtxGetCurrent, &handle);
  return handle;
}

ContextState& context_state(CUcontext handle) { return *(last_state = &find_state(handle)); }

[[gnu::hot]] ContextState& current_state() {
  if (last_state && is_current(last_state->id)) [[likely]]
    return *last_state;
  if (!current_handle()) Device(0).set_current();
  return context_state(current_handle());
}

[[gnu::hot]] StreamRef implicit_stream() {
  static constinit Switch per_thread("CUDA_PER_THREAD_DEFAULT_STREAM");
  // Reading the switch may let another thread in, which would wait for a static's guard and never let this one back.
  static constinit std::optional<CUstream> handle;
  if (!handle) [[unlikely]]
    handle = per_thread ? CU_STREAM_PER_THREAD : nullptr;
  return {*handle, nullptr, false};
}

void close_heap(ContextState& state) { std::exchange(state.heap, make_heap(state.heap->context()))->close(); }

void set_settings(nb::dict values) { settings = values.release().ptr(); }

Switch::operator bool() {
  if (!key_) key_ = PyUnicode_InternFromString(name_);
  const Found value = dict_item(settings, key_);
  const int truth = value ? PyObject_IsTrue(value.ptr()) : 0;
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

StreamRef resolve_stream(nb::handle stream) {
  if (!stream || stream.is_none() || (PyLong_CheckExact(stream.ptr()) && PyObject_Not(stream.ptr()))) {
    return implicit_stream();
  }
  static TypeCache<bool> is_ours;
  if (is_ours.get(Py_TYPE(stream.ptr()), [&] { return nb::isinstance<HostStream>(stream); }) &&
      nb::inst_ready(stream)) {
    const HostStream& ours = *nb::inst_ptr<HostStream>(stream);
    CUstream handle = ours.stream.handle();
    return {handle ? handle : implicit_stream().handle, ours.context, true, ours.context_id};
  }
  static TypeCache<PyObject*> attributes;
  PyObject* const attribute = attributes.get(Py_TYPE(stream.ptr()), [&] { return address_attribute(stream.type()); });
  const Stream other = to_stream(attribute ? nb::getattr(stream, attribute) : nb::borrow(stream));
  return {other.handle(), other.context_handle(), true};
}

ContextState& StreamScope::enter(CUcontext context, unsigned long long id) {
  if (last_state && last_state->id == id && is_current(id)) [[likely]]
    return *last_state;
  ContextState& state = context_state(context);
  if (id != 0 && id != state.id) throw std::runtime_error("this Stream was destroyed by a reset of its device");
  entered_.emplace(context);
  return state;
}

}  // namespace cupola::python
