// Graph and GraphBuilder.
#include "python/graph/binding.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

template <class T>
std::string handle_repr(const T& self) {
  if (self.is_closed()) return concat("<", T::kind, " closed>");
  return concat("<", T::kind, " handle=", hex(reinterpret_cast<std::uintptr_t>(self.handle())), ">");
}

void update_from(const Graph& self, nb::handle source) {
  if (nb::isinstance<GraphDefinition>(source)) return self.update(nb::cast<const GraphDefinition&>(source));
  if (!nb::isinstance<GraphBuilder>(source)) {
    nb::raise_type_error("expected GraphBuilder or GraphDefinition, got %s", Py_TYPE(source.ptr())->tp_name);
  }
  const auto& builder = nb::cast<const GraphBuilder&>(source);
  if (builder.is_closed()) raise_error("ClosedArgumentError", "the source GraphBuilder has been closed");
  if (!builder.is_finished()) throw std::invalid_argument("Graph has not finished building.");
  self.update(builder.definition());
}

nb::tuple builder_tuple(std::span<GraphBuilder> builders, nb::handle first = {}) {
  nb::list objects;
  if (first.is_valid()) objects.append(first);
  for (GraphBuilder& builder : builders) objects.append(std::move(builder));
  return nb::tuple(objects);
}

nb::object join(const nb::args& given) {
  std::vector<GraphBuilder*> builders;
  for (const nb::handle builder : given) {
    if (!nb::isinstance<GraphBuilder>(builder)) nb::raise_type_error("All arguments must be GraphBuilder instances");
    builders.push_back(nb::cast<GraphBuilder*>(builder));
  }
  return given[GraphBuilder::join(builders)];
}

}  // namespace

void bind_executable(nb::module_& m) {
  using Self = const Graph&;
  static const Lazy view_of("graph._executable_nodes", "view_of");
  nb::class_<Graph> type(m, "Graph", "An executable graph. It keeps alive what it uses, and so does each launch.",
                         nb::is_weak_referenceable());
  refuse_construction(type, "use GraphBuilder.complete() or GraphDefinition.instantiate()");
  type.def(
          "launch", [](Self self, nb::handle stream) { self.launch(to_stream(stream)); }, "stream"_a.none(),
          "Queue one run of the graph.")
      .def(
          "upload", [](Self self, nb::handle stream) { self.upload(to_stream(stream)); }, "stream"_a.none(),
          "Prepare the first launch ahead of time.")
      .def("update", update_from, "source"_a.none(),
           "Take all parameters from a GraphBuilder or a GraphDefinition with the same topology.")
      .def(
          "__getitem__", [](nb::handle self, nb::handle node) { return view_of(self, node); }, "node"_a.none(),
          "A view for editing, in this graph alone, a node of the definition that it was instantiated from.")
      .def(
          "close", [](Graph& self) { self.close(); }, "Release the graph. Launches that are queued still run.")
      .def_prop_ro("is_closed", [](Self self) { return self.is_closed(); })
      .def_prop_ro("handle",
                   [](Self self) { return handle_object(HandleKind::graph_exec, self ? self.handle() : nullptr); })
      .def_prop_ro(
          "id", [](Self self) { return driver_id("cuGraphExecGetId", Graph(self).handle()); },
          "The driver's number for the graph. It needs CUDA 13.1.")
      .def("__repr__", handle_repr<Graph>)
      .def("_is_enabled", &Graph::is_enabled)
      .def("_set_enabled", &Graph::set_enabled)
      .def("_set_kernel",
           [](Self self, const KernelNode& node, const LaunchConfig& config, nb::handle kernel, nb::handle arguments) {
             with_call(config, kernel, arguments,
                       [&](const LaunchConfig& shape, const KernelCall& call) { self.update(node, shape, call); });
           })
      .def("_set_fill",
           [](Self self, const MemsetNode& node, nb::handle target, nb::handle value, nb::handle width,
              nb::handle height, nb::handle pitch) {
             self.update(node, to_operand(target, nb::none(), "dst"), to_pattern(value, width, height, pitch));
           })
      .def("_set_copy",
           [](Self self, const MemcpyNode& node, nb::handle target, nb::handle source, nb::handle size) {
             self.update(node, to_operand(target, nb::none(), "dst"), to_operand(source, nb::none(), "src"),
                         to_unsigned(size, "size"));
           })
      .def("_set_child",
           [](Self self, const ChildGraphNode& node, const GraphDefinition& child) { self.update(node, child); })
      .def("_set_event", [](Self self, const EventRecordNode& node, const Event& event) { self.update(node, event); })
      .def("_set_event", [](Self self, const EventWaitNode& node, const Event& event) { self.update(node, event); })
      .def(
          "_set_callback",
          [](Self self, const HostCallbackNode& node, nb::handle function, nb::handle data) {
            self.update(node, to_host_function(function, data));
          },
          "node"_a, "fn"_a, "user_data"_a.none());
}

void bind_builder(nb::module_& m) {
  using Self = const GraphBuilder&;
  nb::class_<GraphBuilder> type(
      m, "GraphBuilder",
      "Builds a graph by capture. Between `begin_building` and `end_building`, pass it "
      "wherever a stream goes. The graph keeps alive the kernels and the memory of that work.",
      nb::is_weak_referenceable());
  refuse_construction(type, "use create_graph_builder() of a Device or a Stream");
  type.def_static("_from_stream", [](const Stream& stream) { return GraphBuilder(stream); })
      .def_prop_ro("stream", [](Self self) { return self.stream(); })
      .def("__cuda_stream__",
           [](Self self) { return nb::make_tuple(0, reinterpret_cast<std::uintptr_t>(self.handle())); })
      .def(
          "begin_building",
          [](nb::handle_t<GraphBuilder> self, nb::handle mode) {
            const std::size_t chosen = choose(mode, "build mode", {"global", "thread_local", "relaxed"});
            nb::cast<Self>(self).begin_building(static_cast<CUstreamCaptureMode>(chosen));
            return nb::borrow(self);
          },
          "mode"_a.none() = "relaxed",
          "Start capturing, and return the builder. The modes 'thread_local' and 'global' forbid calls that cannot be "
          "captured, such as allocations outside streams, to this thread or to all.")
      .def(
          "end_building",
          [](nb::handle_t<GraphBuilder> self) {
            nb::cast<Self>(self).end_building();
            return nb::borrow(self);
          },
          "Stop capturing, and return the builder.")
      .def_prop_ro("is_building", &GraphBuilder::is_building)
      .def_prop_ro("is_join_required", &GraphBuilder::is_join_required, "Whether this is a branch from `split`.")
      .def_prop_ro("graph_definition", &GraphBuilder::definition,
                   "The built graph, to inspect or extend. A conditional body has one before its building begins too.")
      .def(
          "complete", [](Self self, nb::handle options) { return self.complete(to_complete_options(options)); },
          "options"_a = nb::none(), "An executable Graph of what has been built.")
      .def(
          "debug_dot_print",
          [](Self self, nb::handle path, nb::handle options) {
            self.debug_dot_print(to_bytes(path, "path"), to_debug_flags(options));
          },
          "path"_a, "options"_a = nb::none(), "Write a drawing for Graphviz.")
      .def(
          "split",
          [](nb::handle_t<GraphBuilder> self, nb::handle count) {
            auto builders = nb::cast<Self>(self).split(to_int(count, "count"));
            return builder_tuple(std::span(builders).subspan(1), self);
          },
          "count"_a, "`count` builders whose work may overlap, with this one first. Join them before the end.")
      .def_static("join", join, "graph_builders"_a,
                  "Make one builder wait for the others, close those, and return it: the one that was split, if given.")
      .def("embed", &GraphBuilder::embed, "child"_a, "Add a copy of what another builder has finished building.")
      .def(
          "callback",
          [](Self self, nb::handle function, nb::handle data) { self.callback(to_host_function(function, data)); },
          "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Add a call on the host, as `GraphNode.callback` does.")
      .def(
          "create_condition",
          [](Self self, nb::handle value) { return self.create_condition(to_default_value(value)); },
          "default_value"_a = nb::none(), "A condition for one node. It takes its default at the start of each launch.")
      .def(
          "if_then", [](Self self, nb::handle condition) { return self.if_then(to_condition(condition)); },
          "condition"_a, "A builder for work that runs if the condition is not zero.")
      .def(
          "if_else",
          [](Self self, nb::handle condition) {
            auto [then, otherwise] = self.if_else(to_condition(condition));
            return nb::make_tuple(std::move(then), std::move(otherwise));
          },
          "condition"_a, "Two builders: for work that runs if the condition is not zero, and if it is.")
      .def(
          "while_loop", [](Self self, nb::handle condition) { return self.while_loop(to_condition(condition)); },
          "condition"_a, "A builder for work that repeats for as long as the condition is not zero.")
      .def(
          "switch",
          [](Self self, nb::handle condition, nb::handle count) {
            auto builders = self.switch_on(to_condition(condition), to_unsigned(count, "count", INT32_MAX));
            return builder_tuple(builders);
          },
          "condition"_a, "count"_a, "A builder for each value of the condition from 0 to `count - 1`.")
      .def(
          "close", [](GraphBuilder& self) { self.close(); }, "Release the builder, ending a capture that it began.")
      .def_prop_ro("is_closed", [](Self self) { return self.is_closed(); })
      .def("__repr__", handle_repr<GraphBuilder>);
  const std::pair<const char*, const char*> former_names[] = {
      {"add_child", "embed"}, {"create_conditional_handle", "create_condition"}, {"if_cond", "if_then"}};
  for (const auto& [former, present] : former_names) type.attr(former) = type.attr(present);
}

}  // namespace cupola::python
