// SMResource and WorkqueueResource.
#include "cupola/green_context.hpp"
#include "python/core/module.hpp"

namespace cupola::python {
namespace {

/// Each field of the options holds one value for all groups, or a sequence with one each.
std::vector<SmGroupOptions> to_groups(nb::handle given) {
  static const Lazy dataclass("_options", "SMResourceOptions");
  const nb::object options = as_options(given, dataclass);
  const nb::object counts = options.attr("count");
  std::vector<SmGroupOptions> groups(PySequence_Check(counts.ptr()) ? nb::len(counts) : 1);
  const auto field = [&](const char* name, std::size_t index) -> unsigned {
    nb::object value = options.attr(name);
    if (PySequence_Check(value.ptr())) {
      if (nb::len(value) != groups.size()) {
        throw std::invalid_argument(
            concat(name, " has length ", nb::len(value), ", but count makes ", groups.size(), " groups"));
      }
      value = value[index];
    }
    return value.is_none() ? 0 : to_unsigned(value, name, INT32_MAX);
  };
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] = {field("count", i), field("coscheduled_sm_count", i), field("preferred_coscheduled_sm_count", i),
                 field("backfill", i) != 0};
  }
  return groups;
}

template <class Resource>
Resource resource_of(nb::handle source) {
  return nb::isinstance<Context>(source) ? Resource(nb::cast<const Context&>(source)) : Resource(to_device(source));
}

void configure(WorkqueueResource& self, nb::handle given) {
  static const Lazy dataclass("_options", "WorkqueueResourceOptions");
  const nb::object options = as_options(given, dataclass);
  if (const nb::object scope = options.attr("sharing_scope"); !scope.is_none()) {
    self.set_sharing_scope(
        static_cast<WorkqueueScope>(choose(scope, "sharing_scope", {"device_ctx", "green_ctx_balanced"})));
  }
  if (const nb::object limit = options.attr("concurrency_limit"); !limit.is_none()) {
    self.set_concurrency_limit(to_unsigned(limit, "concurrency_limit", INT32_MAX));
  }
}

Context create_context(nb::handle device, nb::handle resources) {
  std::vector<SmResource> multiprocessors;
  std::vector<WorkqueueResource> workqueues;
  for (const nb::handle resource : resources) {
    if (nb::isinstance<SmResource>(resource)) {
      multiprocessors.push_back(nb::cast<SmResource>(resource));
    } else if (nb::isinstance<WorkqueueResource>(resource)) {
      workqueues.push_back(nb::cast<WorkqueueResource>(resource));
    } else {
      nb::raise_type_error("expected an SMResource or a WorkqueueResource, got %s", nb::repr(resource).c_str());
    }
  }
  return create_green_context(to_device(device), multiprocessors, workqueues);
}

}  // namespace

void bind_green_contexts(nb::module_& m) {
  static const Lazy scope_type("typing", "WorkqueueSharingScopeType");
  nb::class_<SmResource> multiprocessors(m, "SMResource", "A set of streaming multiprocessors.");
  refuse_construction(multiprocessors, "use Device.resources.sm");
  multiprocessors.def_static("_of", resource_of<SmResource>)
      .def_prop_ro("sm_count", &SmResource::sm_count, "How many there are.")
      .def_prop_ro("min_partition_size", &SmResource::min_partition_size, "The fewest that a group can have.")
      .def_prop_ro("coscheduled_alignment", &SmResource::coscheduled_alignment, "How many are scheduled together.")
      .def_prop_ro("flags", &SmResource::flags, "The driver's flags for the split that made this set.")
      .def_prop_ro(
          "handle", [](const SmResource& self) { return reinterpret_cast<std::uintptr_t>(self.parts().data()); },
          "The address of the set's first CUdevResource.")
      .def(
          "split",
          [](const SmResource& self, nb::handle options, bool dry_run)->Typed<"tuple[list[SMResource], SMResource]"> {
            SmSplit split = self.split(to_groups(options), dry_run);
            nb::list groups;
            for (SmResource& group : split.groups) groups.append(std::move(group));
            return nb::make_tuple(groups, std::move(split.remainder));
          },
          "options"_a, nb::kw_only(), "dry_run"_a = false,
          "A list of disjoint groups, and the remainder. Those of a dry run cannot make a context.")
      .def("__repr__", [](const SmResource& self) { return concat("<SMResource sm_count=", self.sm_count(), ">"); });

  nb::class_<WorkqueueResource> queues(m, "WorkqueueResource",
                                       "How a context shares the hardware's work queues. It needs a CUDA 13.1 driver.");
  refuse_construction(queues, "use Device.resources.workqueue");
  queues.def_static("_of", resource_of<WorkqueueResource>)
      .def_prop_ro("concurrency_limit", &WorkqueueResource::concurrency_limit, "How many streams may run at once.")
      .def_prop_ro(
          "sharing_scope", [](const WorkqueueResource& self)->Typed<"str"> {
            return scope_type(self.sharing_scope() == WorkqueueScope::device_ctx ? "device_ctx" : "green_ctx_balanced");
          },
          "Which contexts share the queues.")
      .def_prop_ro(
          "device", [](const WorkqueueResource& self)->Typed<"Device"> { return device_object(self.device()); },
          "The queues' device.")
      .def_prop_ro(
          "handle", [](const WorkqueueResource& self) { return reinterpret_cast<std::uintptr_t>(&self.native()); },
          "The address of the CUdevResource.")
      .def("configure", configure, "options"_a, "Apply those of the options that are set.");

  m.def("_create_green_context", create_context);
}

}  // namespace cupola::python
