#include "python/cuda/session.hpp"

#include "driver/driver.hpp"
#include "python/support/streams.hpp"
#include "python/support/type_cache.hpp"

namespace cupola::python {
namespace {

PyObject* settings = nullptr;

std::shared_ptr<Heap> make_heap(Context context) {
  const nb::handle values(settings);
  const Heap::Limits limits{nb::cast<std::size_t>(values["CUDA_DEALLOCS_COUNT"]),
                            nb::cast<double>(values["CUDA_DEALLOCS_RATIO"])};
  return std::make_shared<Heap>(std::move(context), limits);
}

ContextState& find_state(CUcontext handle) {
  auto& states = context_states();
  if (const auto found = states.find(handle); found != states.end()) return found->second;
  const Context context = Context::from_handle(handle);
  const Device device = context.device();
  ContextState state{handle, device.id(), device.compute_capability(), make_heap(context)};
  return states.try_emplace(handle, std::move(state)).first->second;
}

CUstream default_stream() {
  static constinit Switch per_thread_switch("CUDA_PER_THREAD_DEFAULT_STREAM");
  static const CUstream handle = per_thread_switch ? CU_STREAM_PER_THREAD : nullptr;
  return handle;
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

CUcontext current_handle() {
  static bool started = false;
  if (!started) [[unlikely]] {
    start_driver();
    started = true;
  }
  CUcontext handle = nullptr;
  CUPOLA_CALL(cuCtxGetCurrent, &handle);
  return handle;
}

ContextState& context_state(CUcontext handle) {
  static ContextState* last = nullptr;
  if (!last || last->handle != handle) [[unlikely]] {
    last = &find_state(handle);
  }
  return *last;
}

ContextState& current_state() {
  CUcontext handle = current_handle();
  if (!handle) [[unlikely]] {
    Device(0).set_current();
    handle = current_handle();
  }
  return context_state(handle);
}

void close_heap(ContextState& state) { std::exchange(state.heap, make_heap(state.heap->context()))->close(); }

void set_settings(nb::dict values) { settings = values.release().ptr(); }

Switch::operator bool() {
  if (!key_) key_ = PyUnicode_InternFromString(name_);
  PyObject* value = PyDict_GetItem(settings, key_);
  const int truth = value ? PyObject_IsTrue(value) : 0;
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

StreamRef resolve_stream(nb::handle stream) {
  if (!stream || stream.is_none() || (PyLong_CheckExact(stream.ptr()) && PyObject_Not(stream.ptr()))) {
    return {default_stream(), nullptr, false};
  }
  static TypeCache<bool> is_ours;
  if (is_ours.get(Py_TYPE(stream.ptr()), [&] { return nb::isinstance<HostStream>(stream); }) &&
      nb::inst_ready(stream)) {
    const HostStream& ours = *nb::inst_ptr<HostStream>(stream);
    CUstream handle = ours.stream.handle();
    return {handle ? handle : default_stream(), ours.context, true};
  }
  const Stream other = to_stream(stream);
  return {other.handle(), other.context_handle(), true};
}

StreamScope::StreamScope(const StreamRef& stream, CUcontext preferred) {
  CUcontext wanted = stream.context ? stream.context : preferred;
  if (!wanted) {
    state_ = &current_state();
    return;
  }
  if (current_handle() != wanted) entered_.emplace(wanted);
  state_ = &context_state(wanted);
}

void synchronize(CUstream stream) {
  const BlockingScope blocking;
  CUPOLA_CALL(cuStreamSynchronize, stream);
}

}  // namespace cupola::python
