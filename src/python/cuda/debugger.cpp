// The CPU device's debugger, for `cupola.cuda._debugger`.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "compiler/lowered.hpp"
#include "driver/cpu_debugger.hpp"
#include "driver/cpu_device.hpp"
#include "driver/libraries.hpp"
#include "python/cuda/bindings.hpp"

namespace cupola::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace debugging;
using compiler::ErrorRecord;

const CpuDebugger& debugger() {
  return *static_cast<const CpuDebugger*>(driver::require_symbol(driver::Library::llvm, cpu_debugger_symbol));
}

/// Ctrl-C can strike before the handler's first line, so it is here that its exception is caught, and handed back.
Order ask(nb::handle handler, const Stop& stop) noexcept {
  const nb::error_scope pending;
  try {
    const nb::object given = nb::cast(&stop, nb::rv_policy::reference);
    try {
      return nb::cast<Order>(handler(given));
    } catch (const nb::python_error& error) {
      handler(given, error.value());
    }
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(handler);
  } catch (const std::exception& error) {
    PySys_FormatStderr("%s\n", error.what());
  }
  return {.quits = true};
}

/// Borrowed from a module, and from a call in progress.
PyObject* breakpoint_handler = nullptr;
thread_local PyObject* replay_handler = nullptr;

std::optional<Order> at_breakpoint(const Stop& stop) noexcept {
  if (Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return std::nullopt;
  const nb::gil_scoped_acquire gil;
  return ask(breakpoint_handler, stop);
}

std::optional<Order> in_replay(const Stop& stop) noexcept {
  const nb::gil_scoped_acquire gil;
  return ask(replay_handler, stop);
}

void introduce(std::uintptr_t function, bool can_raise, std::size_t saved_bytes, nb::handle handler) {
  if (!handler.is_none()) breakpoint_handler = handler.ptr();
  const KernelFacts facts{handler.is_none() ? nullptr : at_breakpoint, can_raise ? sizeof(ErrorRecord) : 0,
                          saved_bytes};
  const nb::gil_scoped_release released;
  debugger().introduce(reinterpret_cast<CUfunction>(function), facts);
}

std::string replay(std::uintptr_t function, std::optional<Rank> only_block_of, std::optional<Rank> only_raise_of,
                   nb::handle handler) {
  replay_handler = handler.ptr();
  const nb::gil_scoped_release released;
  return debugger().replay(
      {reinterpret_cast<CUfunction>(function), only_block_of, only_raise_of, in_replay, is_interrupted});
}

/// The site, the block and the thread, or None.
nb::object raised_in(const Failure& failure) {
  if (failure.record.empty()) return nb::none();
  ErrorRecord record;
  std::memcpy(&record, failure.record.data(), sizeof record);
  return nb::make_tuple(record.site - 1, std::to_array(record.block), std::to_array(record.thread));
}

void raise_in(const Stop& stop, std::uint32_t site, const Extents& block, const Extents& thread) {
  auto* const record = static_cast<ErrorRecord*>(stop.record);
  if (record == nullptr || record->is_claimed != 0) return;
  *record = {site + 1, {thread[0], thread[1], thread[2]}, {block[0], block[1], block[2]}, 1};
}

nb::object memory_of(const Stop& stop, Rank thread, std::uint64_t address, std::uint64_t size) {
  if (!stop.can_reach(thread, address, size)) return nb::none();
  return nb::steal(
      PyMemoryView_FromMemory(reinterpret_cast<char*>(address), static_cast<Py_ssize_t>(size), PyBUF_WRITE));
}

void bind_stop(nb::module_& m) {
  nb::class_<Variable>(m, "Variable").def_ro("type", &Variable::type).def_ro("parts", &Variable::parts);
  nb::class_<Frame>(m, "Frame")
      .def_ro("routine", &Frame::routine)
      .def_ro("line", &Frame::line)
      .def_ro("variables", &Frame::variables);
  nb::class_<ThreadTrace>(m, "ThreadTrace")
      .def_ro("frames", &ThreadTrace::frames)
      .def_ro("has_ended", &ThreadTrace::has_ended);
  nb::enum_<Stop::Cause>(m, "Cause")
      .value("line", Stop::Cause::line)
      .value("breakpoint", Stop::Cause::breakpoint)
      .value("leave", Stop::Cause::leave)
      .value("exception", Stop::Cause::raise)
      .value("fault", Stop::Cause::fault);
  nb::class_<Stop>(m, "Stop", "A launch of which no thread runs. It must not outlast the call that is given it.")
      .def_prop_ro("function", [](const Stop& self) { return reinterpret_cast<std::uintptr_t>(self.function); })
      .def_ro("launch", &Stop::launch)
      .def_ro("grid", &Stop::grid)
      .def_ro("block", &Stop::block)
      .def_ro("cause", &Stop::cause)
      .def_ro("thread", &Stop::thread)
      .def_prop_ro("report", [](const Stop& self) { return nb::bytes(self.report.data(), self.report.size()); })
      .def_ro("reads_outside", &Stop::reads_outside)
      .def("trace_of", &Stop::trace_of, nb::rv_policy::copy)
      .def("threads", &Stop::threads)
      .def("has_started", &Stop::has_started)
      .def("memory", memory_of, "The bytes at an address, or None if the thread cannot reach them.")
      .def("raise_error", raise_in, "Makes the launch raise the exception of a site, unless a thread has raised.");
  nb::class_<Order>(m, "Order")
      .def(nb::init<bool, bool, std::optional<Rank>, std::size_t, decltype(Order::breakpoints)>(), "quits"_a = false,
           "detaches"_a = false, "focus"_a = nb::none(), "depth"_a = 0, "breakpoints"_a = nb::set());
}

}  // namespace

void bind_debugger(nb::module_& module) {
  nb::module_ m = module.def_submodule("debugger", "The CPU device's debugger.");
  bind_stop(m);
  nb::class_<Failure>(m, "Failure")
      .def_prop_ro("function", [](const Failure& self) { return reinterpret_cast<std::uintptr_t>(self.function); })
      .def_ro("grid", &Failure::grid)
      .def_ro("block", &Failure::block)
      .def_prop_ro("report", [](const Failure& self) { return nb::bytes(self.report.data(), self.report.size()); })
      .def_prop_ro("raised", raised_in)
      .def_ro("is_cooperative", &Failure::is_cooperative)
      .def_ro("has_memory", &Failure::has_memory)
      .def_ro("is_from_start", &Failure::is_from_start)
      .def_ro("has_stopped", &Failure::has_stopped);
  m.def("introduce", introduce, "function"_a, "can_raise"_a, "saved_bytes"_a, "handler"_a.none());
  m.def("last_failure", [] { return debugger().last_failure(); }, nb::call_guard<nb::gil_scoped_release>());
  m.def("replay", replay, "function"_a, "only_block_of"_a.none(), "only_raise_of"_a.none(), "handler"_a);
}

}  // namespace cupola::python
