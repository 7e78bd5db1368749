// GraphCondition, GraphDefinition, and the methods that add nodes, which nodes have too.
#include "python/graph/binding.hpp"

namespace cupola::python {
namespace {

using Position = const GraphPosition&;

nb::object launch(Position self, const LaunchConfig& config, nb::handle kernel, const nb::args& arguments) {
  nb::object node;
  with_call(config, kernel, arguments,
            [&](const LaunchConfig& shape, const KernelCall& call) { node = node_object(self.launch(shape, call)); });
  return node;
}

nb::object allocate(Position self, nb::handle size, nb::handle device, nb::handle type, nb::handle peers) {
  GraphAllocOptions options{to_device(device)};
  if (!type.is_none()) {
    options.memory_type = static_cast<GraphMemoryType>(choose(type, "memory_type", {"device", "host", "managed"}));
  }
  if (!peers.is_none()) {
    for (const nb::handle peer : peers) options.peer_access.push_back(to_device(peer));
  }
  return node_object(self.allocate(to_unsigned(size, "size"), options));
}

nb::object allocate_with_options(Position self, nb::handle size, nb::handle given) {
  static const Lazy dataclass("graph._options", "GraphAllocOptions");
  const nb::object options = given.is_none() ? dataclass() : as_options(given, dataclass);
  return allocate(self, size, options.attr("device"), options.attr("memory_type"), options.attr("peer_access"));
}

nb::object join(Position self, const nb::args& given) {
  std::vector<GraphNode> nodes;
  for (const nb::handle node : given) {
    if (!nb::isinstance<GraphNode>(node))
      nb::raise_type_error("expected a GraphNode, got %s", Py_TYPE(node.ptr())->tp_name);
    nodes.push_back(nb::cast<const GraphNode&>(node));
  }
  return node_object(self.join(nodes));
}

void bind_condition(nb::module_& m) {
  nb::class_<GraphCondition> type(
      m, "GraphCondition",
      "What decides a conditional node. Pass it to a kernel, which sets it with `cuda.set_conditional` in Python or "
      "`cudaGraphSetConditional` in C++.",
      nb::is_weak_referenceable());
  refuse_construction(type, "use create_condition() of a GraphBuilder or a GraphDefinition");
  const auto number = [](GraphCondition self) { return self.handle; };
  type.def_prop_ro("handle",
                   [](GraphCondition self) {
                     return handle_object(HandleKind::graph_condition, reinterpret_cast<void*>(self.handle));
                   })
      .def_prop_ro("__cuda_graph_condition__", number)
      .def("__int__", number)
      .def("__hash__", number)
      .def(
          "__eq__", [](GraphCondition a, GraphCondition b) { return a == b; }, nb::is_operator())
      .def("__repr__", [](GraphCondition self) { return concat("<GraphCondition handle=", hex(self.handle), ">"); });
}

void bind_position(nb::module_& m) {
  nb::class_<GraphPosition> type(m, "_GraphPosition", "Where nodes are added: at a graph's start, or after a node.",
                                 nb::is_weak_referenceable());
  type.def_prop_ro("is_valid", &GraphPosition::is_valid,
                   "False once it, or the node that held its graph, is destroyed.")
      .def("launch", launch, "config"_a, "kernel"_a, "args"_a,
           "Add a launch of a Kernel or of a `@cuda.jit` kernel. The graph keeps both it and the arguments alive.")
      .def("allocate", allocate, "size"_a, nb::kw_only(), "device"_a = nb::none(), "memory_type"_a.none() = "device",
           "peer_access"_a = nb::none(), "Add an allocation. Its address, `dptr`, is the same at every launch.")
      .def("alloc", allocate_with_options, "size"_a, "options"_a = nb::none(),
           "The former spelling of `allocate`, with GraphAllocOptions.")
      .def(
          "deallocate",
          [](Position self, nb::handle address) { return node_object(self.deallocate(to_unsigned(address, "dptr"))); },
          "dptr"_a, "Add the freeing of memory that a graph has allocated.")
      .def(
          "memset",
          [](Position self, nb::handle target, nb::handle value, nb::handle width, nb::handle height, nb::handle pitch,
             nb::handle owner) {
            return node_object(self.memset(to_operand(target, owner, "dst"), to_pattern(value, width, height, pitch)));
          },
          "dst"_a, "value"_a, "width"_a, "height"_a = 1, "pitch"_a = 0, nb::kw_only(), "dst_owner"_a = nb::none(),
          "Add a fill of `height` rows of `width` elements. `value` is a byte as an int, or has 1, 2 or 4 bytes.\n\n"
          "The graph keeps a Buffer or an array alive; for an address, it keeps `dst_owner`.")
      .def(
          "memcpy",
          [](Position self, nb::handle target, nb::handle source, nb::handle size, nb::handle target_owner,
             nb::handle source_owner) {
            return node_object(self.memcpy(to_operand(target, target_owner, "dst"),
                                           to_operand(source, source_owner, "src"), to_unsigned(size, "size")));
          },
          "dst"_a, "src"_a, "size"_a, nb::kw_only(), "dst_owner"_a = nb::none(), "src_owner"_a = nb::none(),
          "Add a copy of `size` bytes. The graph keeps a Buffer or an array alive; for an address, it keeps the owner.")
      .def(
          "callback",
          [](Position self, nb::handle function, nb::handle data) {
            return node_object(self.callback(to_host_function(function, data)));
          },
          "fn"_a, nb::kw_only(), "user_data"_a = nb::none(),
          "Add a call of `fn()` on a thread of the driver's. It must not use the device.\n\n"
          "A ctypes function of type `void (*)(void*)` gets `user_data`: an address, or bytes that are copied.")
      .def(
          "record", [](Position self, const Event& event) { return node_object(self.record(event)); }, "event"_a,
          "Add the recording of an event.")
      .def(
          "wait", [](Position self, const Event& event) { return node_object(self.wait(event)); }, "event"_a,
          "Add a wait for an event.")
      .def(
          "embed", [](Position self, const GraphDefinition& child) { return node_object(self.embed(child)); },
          "child"_a, "Add a copy of another graph, which may have no memory or conditional nodes.")
      .def("join", join, "nodes"_a, "Add a node that does nothing, after all of `nodes` too.")
      .def(
          "if_then", [](Position self, nb::handle c) { return node_object(self.if_then(to_condition(c))); },
          "condition"_a, "Add a node that runs its graph `then` if the condition is not zero.")
      .def(
          "if_else", [](Position self, nb::handle c) { return node_object(self.if_else(to_condition(c))); },
          "condition"_a, "Add a node that runs its graph `then` if the condition is not zero, and otherwise `else_`.")
      .def(
          "while_loop", [](Position self, nb::handle c) { return node_object(self.while_loop(to_condition(c))); },
          "condition"_a, "Add a node that runs its graph `body` for as long as the condition is not zero.")
      .def(
          "switch",
          [](Position self, nb::handle condition, nb::handle count) {
            return node_object(self.switch_on(to_condition(condition), to_unsigned(count, "count", INT32_MAX)));
          },
          "condition"_a, "count"_a, "Add a node that runs the one of its `count` branches that the condition names.");
  const std::pair<const char*, const char*> former_names[] = {
      {"free", "deallocate"}, {"record_event", "record"}, {"wait_event", "wait"}, {"if_cond", "if_then"}};
  for (const auto& [former, present] : former_names) type.attr(former) = type.attr(present);
}

}  // namespace

void bind_definition(nb::module_& m) {
  using Self = const GraphDefinition&;
  bind_condition(m);
  bind_position(m);
  nb::class_<GraphDefinition, GraphPosition> type(
      m, "GraphDefinition",
      "A graph that is built node by node. Its methods add nodes that depend on nothing; those of a node add "
      "successors. The graph keeps alive all that its nodes are given.");
  def_identity(type);
  type.def(nb::init<>())
      .def_prop_ro(
          "handle",
          [](Self self) { return handle_object(HandleKind::graph, self.is_valid() ? self.handle() : nullptr); })
      .def_prop_ro(
          "id", [](Self self) { return driver_id("cuGraphGetId", self.handle()); },
          "The driver's number for the graph, as drawings show it. It needs CUDA 13.1.")
      .def(
          "empty", [](Self self) { return node_object(self.join({})); }, "Add a node that does nothing.")
      .def(
          "create_condition",
          [](Self self, nb::handle value) { return self.create_condition(to_default_value(value)); },
          "default_value"_a = nb::none(), "A condition for one node. It takes its default at the start of each launch.")
      .def(
          "nodes",
          [](Self self) {
            nb::set nodes;
            for (const GraphNode& node : self.nodes()) nodes.add(node_object(node));
            return nodes;
          },
          "All nodes, without those of nested graphs.")
      .def(
          "edges",
          [](Self self) {
            nb::set edges;
            for (const auto& [from, to] : self.edges()) edges.add(nb::make_tuple(node_object(from), node_object(to)));
            return edges;
          },
          "All pairs of a node and a successor of it.")
      .def(
          "instantiate", [](Self self, nb::handle options) { return self.instantiate(to_complete_options(options)); },
          "options"_a = nb::none(), "An executable Graph. Later edits of this definition do not reach it.")
      .def(
          "debug_dot_print",
          [](Self self, nb::handle path, nb::handle options) {
            self.debug_dot_print(to_bytes(path, "path"), to_debug_flags(options));
          },
          "path"_a, "options"_a = nb::none(), "Write a drawing for Graphviz.")
      .def("__repr__", [](Self self) {
        if (!self.is_valid()) return concat("<GraphDefinition invalid>");
        return concat("<GraphDefinition handle=", hex(reinterpret_cast<std::uintptr_t>(self.handle())), ">");
      });
}

}  // namespace cupola::python
