// What cupola.cuda._profile shows, and how Python code has its compilations timed.
#include "cupola/profile.hpp"

#include <nanobind/stl/optional.h>

#include "python/core/module.hpp"

namespace cupola::python {
namespace {

using Kind = Activity::Kind;

/// A `with` block of the host's work.
struct TimedBlock {
  Activity activity;
  std::optional<Timed> timed;
};

nb::tuple sizes(Dim3 size) { return nb::make_tuple(size.x, size.y, size.z); }

nb::list totals(const Timeline& timeline) {
  nb::list all;
  for (const auto& [activity, count, time, shortest, longest] : timeline.totals) {
    all.append(nb::make_tuple(activity.kind, text_object(activity.name), activity.is_tuned, count, time.count(),
                              shortest.count(), longest.count(), activity.bytes));
  }
  return all;
}

nb::list tracks(const Timeline& timeline) {
  nb::list all;
  for (const auto& [device, stream] : timeline.tracks) {
    all.append(nb::make_tuple(device, stream == CU_STREAM_LEGACY ? 0 : reinterpret_cast<std::uintptr_t>(stream)));
  }
  return all;
}

nb::tuple label(const Timeline& timeline, std::size_t index) {
  const auto& [activity, thread, track] = timeline.labels.at(index);
  const bool is_kernel = activity.kind == Kind::kernel;
  return nb::make_tuple(activity.kind, text_object(activity.name), activity.is_tuned, activity.bytes,
                        is_kernel ? std::optional(sizes(activity.grid)) : std::nullopt,
                        is_kernel ? std::optional(sizes(activity.block)) : std::nullopt, thread,
                        activity.is_on_device() ? std::optional(track) : std::nullopt);
}

nb::tuple record(const Timeline& timeline, std::size_t index) {
  const auto& [label, call, run] = timeline.records.at(index);
  return nb::make_tuple(label, call.start.count(), call.duration.count(), run.start.count(), run.duration.count());
}

void bind_timed_block(nb::module_& m) {
  nb::class_<TimedBlock>(m, "_Timed", "A `with` block that an open profile times.")
      .def("__init__",
           [](TimedBlock* self, Kind kind, nb::handle name) {
             const nb::bytes text = nb::borrow<nb::bytes>(nb::str(name).attr("encode")("utf-8", "replace"));
             new (self) TimedBlock{{kind, {text.c_str(), text.size()}}};
           })
      .def(
          "__enter__",
          [](TimedBlock& self) -> TimedBlock& {
            self.timed.emplace([&] { return self.activity; });
            return self;
          },
          nb::rv_policy::none)
      .def("__exit__", [](TimedBlock& self, const nb::args&) { self.timed.reset(); })
      .def("note_cache_hit", [](TimedBlock& self) {
        if (self.timed) self.timed->note_cache_hit();
      });
}

}  // namespace

void bind_profile(nb::module_& m) {
  nb::enum_<Kind>(m, "_Kind")
      .value("kernel", Kind::kernel)
      .value("graph", Kind::graph)
      .value("copy", Kind::copy)
      .value("fill", Kind::fill)
      .value("typing", Kind::typing)
      .value("compile", Kind::compile)
      .value("cache_hit", Kind::cache_hit);
  bind_timed_block(m);
  nb::class_<Timeline>(m, "_Timeline", "Times are in nanoseconds.")
      .def_prop_ro("duration", [](const Timeline& self) { return self.duration.count(); })
      .def_ro("dropped", &Timeline::dropped)
      .def_ro("untimed", &Timeline::untimed)
      .def("totals", totals)
      .def("tracks", tracks)
      .def("label", label)
      .def("record", record)
      .def("__len__", [](const Timeline& self) { return self.records.size(); });
  nb::class_<Profile>(m, "_Profile").def(nb::init<std::size_t>()).def("finish", &Profile::finish, "wait"_a);
}

}  // namespace cupola::python
