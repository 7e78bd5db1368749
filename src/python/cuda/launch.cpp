#include <nanobind/stl/vector.h>

#include <algorithm>

#include "python/common/interpreter_lock.hpp"
#include "python/cuda/dispatcher.hpp"
#include "python/support/owner.hpp"
#include "runtime/tiles.hpp"

namespace cupola::python {
namespace {

constinit Switch order_foreign_work("CUDA_ARRAY_INTERFACE_SYNC");

nb::object keyword_names(PyObject* keywords) { return keywords ? nb::borrow(keywords) : nb::tuple(); }

[[gnu::noinline]] nb::object launch_staged(Launcher& launcher, std::span<PyObject* const> values, PyObject* keywords) {
  nb::list given;
  for (PyObject* value : values) given.append(nb::handle(value));
  return nb::handle(&launcher.dispatcher->head)
      .attr("_launch_staged")(nb::handle(&launcher.head), given, keyword_names(keywords));
}

/// The result is valid until Python code next runs.
[[gnu::noinline]] const Binding& find_binding(Dispatcher& dispatcher, const Arguments& arguments, PyObject* keywords,
                                              ComputeCapability capability) {
  auto& bindings = dispatcher.bindings;
  for (auto each = bindings.begin(); each != bindings.end(); ++each) {
    if (!(*each)->matches(arguments, keywords, capability)) continue;
    if (each != bindings.begin()) std::rotate(bindings.begin(), each, each + 1);
    return *bindings.front();
  }
  const nb::list description = arguments.describe();
  const nb::object plan =
      nb::handle(&dispatcher.head)
          .attr("_bind")(description, arguments.words.size() * sizeof(std::uint64_t), keyword_names(keywords),
                         nb::make_tuple(capability.major, capability.minor));
  auto binding = std::make_unique<Binding>(arguments, keywords, capability, description, plan);
  return **bindings.insert(bindings.begin(), std::move(binding));
}

/// One launch, once its overload and its parameters are known.
struct Call {
  Launcher& launcher;
  Overload& overload;
  const ContextState& state;
  std::span<PyObject* const> values;
  Arguments& arguments;
  Parameters& parameters;
  std::optional<runtime::Grounds> grounds;  ///< Empty if it may not be repeated.
  runtime::Stopwatch* stopwatch = nullptr;
  unsigned trailing = 0;  ///< How many of the parameters come after that for the error record.
};

/// The caller has dropped the GIL.
[[gnu::always_inline]] inline void start(const Call& call, const Loaded& loaded, const LaunchShape& shape,
                                         CUstream stream, bool is_captured) {
  if (call.stopwatch) [[unlikely]]
    call.stopwatch->start(stream);
  call.overload.start(loaded, shape, stream, call.parameters.begin(), is_captured);
  if (call.stopwatch) [[unlikely]]
    call.stopwatch->stop(stream);
}

/// Starts a launch that has nothing to keep or watch, unless the stream is being captured. It drops the GIL just once.
[[gnu::always_inline]] inline bool start_plainly(const Call& call, const Loaded& loaded, const LaunchShape& shape,
                                                 CUstream stream) {
  const InterpreterReleased released;
  const Work work(stream);
  if (work.is_captured()) return false;
  start(call, loaded, shape, stream, false);
  return true;
}

/// What a graph must keep for the code. A node that is changed later finds the kernel through the overload.
std::array<Owner, 2> code_for_graph(const Call& call) {
  const nb::object overload = nb::find(call.overload), kernel = nb::borrow(&call.launcher.dispatcher->head);
  overload.attr("_dispatcher") = nb::weakref(kernel);
  return {keep(overload), keep(kernel)};
}

/// A launch that can fail, is captured, or has arrays from elsewhere.
[[gnu::noinline]] void start_with_care(const Call& call, const Loaded& loaded, const LaunchShape& shape,
                                       bool must_wait) {
  Overload& overload = call.overload;
  const CUstream stream = call.arguments.arrays.stream_to_use();
  if (!call.arguments.arrays.empty() && !order_foreign_work) call.arguments.arrays.forgo_order();
  std::shared_ptr<Outcome> outcome;
  CUdeviceptr record = 0;
  {
    Work work(stream);
    if (work.is_captured()) {
      for (Owner& owner : code_for_graph(call)) work.keeps(std::move(owner));
      for (const nb::object& member : call.arguments.held) work.keeps(keep(member));
    }
    call.arguments.arrays.begin(work, call.values, [&](CUstream stated) {
      nb::handle(&call.launcher.dispatcher->head).attr("_wait_for")(reinterpret_cast<std::uintptr_t>(stated));
    });
    if (overload.can_fail()) {
      must_wait = !work.is_captured() && (must_wait || !overload.is_trusted_with(call.parameters.begin()));
      if (!must_wait) outcome = work.outcome_to_share(&overload);
      if (!outcome) outcome = overload.new_outcome(call.state);
      record = outcome->address();
      call.parameters.push_back(&record);
      std::rotate(call.parameters.end() - 1 - call.trailing, call.parameters.end() - 1, call.parameters.end());
    }
    {
      const InterpreterReleased released;
      start(call, loaded, shape, stream, work.is_captured());
    }
    if (outcome && !must_wait) work.watches(std::exchange(outcome, nullptr));
    call.arguments.arrays.hand_back(work);
  }
  if (!outcome) return;
  runtime::await_launch(stream, outcome);
  overload.trust_with(call.parameters.begin());
}

[[gnu::noinline]] void record(const Call& call, const Loaded& loaded, const LaunchShape& shape,
                              runtime::Grounds grounds) {
  Dispatcher& dispatcher = *call.launcher.dispatcher;
  // Another thread may have had the kernel compiled anew meanwhile.
  if (dispatcher.bindings.empty() || &dispatcher.bindings.front()->overload() != &call.overload)
    return dispatcher.repeat.forget();
  dispatcher.repeat.record(
      {call.launcher, call.state, call.values, call.arguments, call.parameters, call.overload, loaded, shape, grounds});
}

[[gnu::always_inline]] inline void run(const Call& call, const Loaded& loaded, const LaunchShape& shape,
                                       CUstream stream, bool must_wait) {
  const bool is_plain = call.arguments.arrays.empty() && !call.overload.can_fail();
  if (is_plain && call.grounds && call.launcher.dispatcher->repeat.is_due()) [[unlikely]]
    record(call, loaded, shape, *call.grounds);
  if (!is_plain || !start_plainly(call, loaded, shape, stream)) [[unlikely]]
    start_with_care(call, loaded, shape, must_wait);
}

[[gnu::noinline]] void run_tuned(Call call, const Loaded& plain, const LaunchShape& shape, CUstream stream,
                                 bool must_wait) {
  jit::LaunchView view = shape.view(call.parameters.begin());
  const auto [tuned, stopwatch, grounds] =
      call.overload.tuner().choose({plain, shape, view, call.arguments.arrays.stream_to_use()});
  call.stopwatch = stopwatch.get();
  if (call.grounds) call.grounds = grounds;
  if (!tuned || !tuned->version->remaps()) return run(call, tuned ? *tuned : plain, shape, stream, must_wait);
  const jit::Purpose& purpose = tuned->version->purpose;
  const compiler::Dims grid = purpose.mapping->grid_for(view.grid, view.block);
  const compiler::Dims block = purpose.mapping->block_for(view.block);
  for (unsigned& blocks : view.grid) {
    if (!purpose.facts.knows_grid()) call.parameters.push_back(&blocks);
  }
  run(call, *tuned, {{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}}, stream, must_wait);
}

[[gnu::noinline]] nb::object run_tiles(Call call, CUstream stream, LaunchMode mode) {
  const bool is_prepared = mode == LaunchMode::prepared;
  LaunchShape written = call.launcher.shape;
  if (runtime::volume(written.grid) == 0) return is_prepared ? nb::object(nb::list()) : nb::none();
  written.is_dependent &= call.state.capability.major >= 9;
  Loaded& loaded = call.overload.select(call.state.id, written, call.parameters.begin());
  if (mode == LaunchMode::load) return nb::none();

  const std::size_t own = call.parameters.size();
  for (unsigned* blocks : {&written.grid.x, &written.grid.y, &written.grid.z}) {
    if (loaded.version->tiles.is_persistent) call.parameters.push_back(blocks);
  }
  SmallVector<CUtensorMap, 8> maps;
  runtime::make_tensor_maps(loaded, call.overload.lowered(), call.parameters.begin(),
                            maps.extend(loaded.tensor_maps.size()));
  for (CUtensorMap& map : maps) call.parameters.push_back(&map);
  call.trailing = call.parameters.size() - own;

  run(call, loaded, runtime::shape_for_tiles(loaded, written), stream, is_prepared);
  return is_prepared ? nb::cast(call.overload.unchanged_arrays(loaded, call.parameters.begin())) : nb::none();
}

[[gnu::noinline]] nb::object describe_node(const Call& call, const LaunchShape& shape, std::string block) {
  call.overload.require_fit_for_node();
  const CUfunction function = call.overload.select(call.state.id, shape, call.parameters.begin()).function;
  const auto kept = std::make_shared<std::vector<Owner>>(call.arguments.arrays.owners());
  std::ranges::move(code_for_graph(call), std::back_inserter(*kept));
  for (PyObject* value : call.values) kept->push_back(keep(nb::borrow(value)));
  for (const nb::object& member : call.arguments.held) kept->push_back(keep(member));
  if (call.overload.can_fail()) {
    const std::shared_ptr<Outcome> outcome = call.overload.new_outcome(call.state);
    const CUdeviceptr record = outcome->address();
    block.resize((block.size() + sizeof record - 1) / sizeof record * sizeof record);
    block.append(reinterpret_cast<const char*>(&record), sizeof record);
    watch_in_graphs(outcome);
    kept->push_back(outcome);
  }
  const nb::capsule holder(new Owner(kept), [](void* owner) noexcept { delete static_cast<Owner*>(owner); });
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(function), nb::bytes(block.data(), block.size()),
                        call.overload.is_cooperative(), holder);
}

}  // namespace

nb::object launch(Launcher& launcher, std::span<PyObject* const> values, PyObject* keywords, LaunchMode mode) {
  Dispatcher& dispatcher = *launcher.dispatcher;
  if (launcher.tasks == 0) [[unlikely]]
    return nb::none();
  if (mode == LaunchMode::user && launcher.has_hooks()) [[unlikely]] {
    return launch_staged(launcher, values, keywords);
  }

  const StreamRef given = launcher.stream ? resolve_stream(launcher.stream) : implicit_stream();
  const StreamScope scope(given);
  const ContextState& state = scope.state();
  Arguments arguments(given.handle, state, dispatcher.is_tiled);
  if (!values.empty() && !arguments.read(values)) [[unlikely]] {
    if (mode == LaunchMode::user) return launch_staged(launcher, values, keywords);
    throw nb::type_error("an argument lies in host memory, and must be on the device here");
  }

  const Binding* binding = dispatcher.bindings.empty() ? nullptr : dispatcher.bindings.front().get();
  if (!binding || !binding->matches(arguments, keywords, state.capability)) [[unlikely]] {
    binding = &find_binding(dispatcher, arguments, keywords, state.capability);
  }
  Parameters parameters;
  binding->apply(arguments, parameters);
  const nb::object overload_object = binding->overload_object();
  Overload& overload = binding->overload();
  Call call{launcher, overload, state, values, arguments, parameters};
  if (mode == LaunchMode::user && !keywords) call.grounds = overload.tuner().no_tuning();
  if (mode == LaunchMode::node) [[unlikely]]
    return describe_node(call, launcher.shape, binding->pack(parameters));
  if (dispatcher.is_tiled) return run_tiles(call, given.handle, mode);

  LaunchShape shape = launcher.shape;
  shape.shared_memory += std::min(overload.moved_shared_bytes(), UINT_MAX - shape.shared_memory);
  const Loaded& loaded = launcher.tasks
                             ? overload.select_for_tasks(state.id, *launcher.tasks, shape, parameters.begin())
                             : overload.select(state.id, shape, parameters.begin());
  if (overload.tuner().may_tune(shape)) {
    run_tuned(call, loaded, shape, given.handle, mode == LaunchMode::prepared);
  } else {
    run(call, loaded, shape, given.handle, mode == LaunchMode::prepared);
  }
  if (mode == LaunchMode::prepared) return nb::cast(overload.unchanged_arrays(loaded, parameters.begin()));
  return nb::none();
}

}  // namespace cupola::python
