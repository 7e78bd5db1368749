#include "python/cuda/session.hpp"

#include "driver/driver.hpp"
#include "python/cuda/borrowed.hpp"
#include "python/cuda/unchecked_launches.hpp"
#include "python/support/streams.hpp"
#include "python/support/type_cache.hpp"

namespace cupola::python {
namespace {

PyObject* settings = nullptr;
ContextState* last_state = nullptr;

std::shared_ptr<Heap> make_heap(Context context) {
  const nb::handle values(settings);
  const Heap::Limits limits{nb::cast<std::size_t>(values["CUDA_DEALLOCS_COUNT"]),
                            nb::cast<double>(values["CUDA_DEALLOCS_RATIO"])};
  return std::make_shared<Heap>(std::move(context), limits);
}

[[gnu::noinline]] ContextState& find_state(CUcontext handle) {
  auto& states = context_states();
  if (const auto found = states.find(handle); found != states.end()) return found->second;
  const Context context = Context::from_handle(handle);
  const Device device = context.device();
  ContextState state{handle, device.id(), device.compute_capability(), make_heap(context)};
  return states.try_emplace(handle, std::move(state)).first->second;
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

ContextState& context_state(CUcontext handle) {
  if (!last_state || last_state->handle != handle) last_state = &find_state(handle);
  return *last_state;
}

ContextState& current_state() {
  CUcontext handle = nullptr;
  if (last_state && CUPOLA_TRY(cuCtxGetCurrent, &handle) == CUDA_SUCCESS && handle == last_state->handle) [[likely]] {
    return *last_state;
  }
  if (!current_handle()) Device(0).set_current();
  return context_state(current_handle());
}

StreamRef implicit_stream() {
  static constinit Switch per_thread("CUDA_PER_THREAD_DEFAULT_STREAM");
  static const CUstream handle = per_thread ? CU_STREAM_PER_THREAD : nullptr;
  return {handle, nullptr, false};
}

void close_heap(ContextState& state) {
  forget_unchecked([&](const UncheckedLaunch& each) { return each.context == state.handle; });
  std::exchange(state.heap, make_heap(state.heap->context()))->close();
}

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
    return implicit_stream();
  }
  static TypeCache<bool> is_ours;
  if (is_ours.get(Py_TYPE(stream.ptr()), [&] { return nb::isinstance<HostStream>(stream); }) &&
      nb::inst_ready(stream)) {
    const HostStream& ours = *nb::inst_ptr<HostStream>(stream);
    CUstream handle = ours.stream.handle();
    return {handle ? handle : implicit_stream().handle, ours.context, true};
  }
  const Stream other = to_stream(stream);
  return {other.handle(), other.context_handle(), true};
}

Stream core_stream(nb::handle stream) {
  const StreamRef resolved = resolve_stream(stream);
  if (resolved.handle == nullptr) return Stream::legacy_default();
  if (!resolved.given) return Stream::per_thread_default();
  return nb::isinstance<HostStream>(stream) ? nb::cast<const HostStream&>(stream).stream : to_stream(stream);
}

ContextState& StreamScope::enter(CUcontext context) {
  if (current_handle() != context) entered_.emplace(context);
  return context_state(context);
}

void synchronize(CUstream stream) {
  {
    const BlockingScope blocking;
    CUPOLA_CALL(cuStreamSynchronize, stream);
  }
  release_borrowed();
  check_launches(stream);
}

void synchronize(ContextState& state) {
  std::shared_ptr(state.heap)->synchronize();
  release_borrowed();
  check_launches(state.handle);
}

}  // namespace cupola::python
