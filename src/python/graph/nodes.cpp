// GraphNode and its subclasses.
#include "python/graph/binding.hpp"

namespace cupola::python {
namespace {

nb::object conditional_object(const ConditionalNode& node) {
  if (!node.kind()) return nb::cast(node, nb::rv_policy::copy);
  if (node.kind() == CU_GRAPH_COND_TYPE_WHILE) return nb::cast(node.as<WhileNode>());
  if (node.kind() == CU_GRAPH_COND_TYPE_SWITCH) return nb::cast(node.as<SwitchNode>());
  return node.branches().size() == 1 ? nb::cast(node.as<IfNode>()) : nb::cast(node.as<IfElseNode>());
}

template <class Node, class... Others>
nb::object new_object(const GraphNode& node) {
  if (node.type() == Node::node_type) return nb::cast(node.as<Node>());
  if constexpr (sizeof...(Others) != 0) return new_object<Others...>(node);
  if (node.type() == ConditionalNode::node_type) return conditional_object(node.as<ConditionalNode>());
  return nb::cast(node, nb::rv_policy::copy);
}

nb::list node_list(const std::vector<GraphNode>& nodes) {
  nb::list objects;
  for (const GraphNode& node : nodes) objects.append(node_object(node));
  return objects;
}

nb::object dim3_object(Dim3 size) { return nb::make_tuple(size.x, size.y, size.z); }

/// `given` with its owner, or else what the node has now.
GraphOperand operand_or(const GraphOperand& present, nb::handle given, nb::handle owner, const char* what) {
  if (!given.is_none()) return to_operand(given, owner, what);
  if (!owner.is_none()) throw std::invalid_argument(concat(what, "_owner requires ", what));
  return present;
}

nb::object kernel_of(const KernelNode& node) {
  if (const nb::object call = python_call_of(node); !call.is_none()) return call[0];
  const nb::object overload = python_overload_of(node);
  return overload.is_none() ? nb::cast(node.kernel()) : overload.attr("_dispatcher")();
}

void update_kernel(const KernelNode& self, nb::handle config, nb::handle kernel, nb::handle arguments) {
  if (!kernel.is_none() && arguments.is_none()) throw std::invalid_argument("changing kernel requires args");
  if (!config.is_none() && !nb::isinstance<LaunchConfig>(config)) nb::raise_type_error("config must be a LaunchConfig");
  const LaunchConfig shape = config.is_none() ? written_config(self) : nb::cast<LaunchConfig>(config);
  // A Python kernel is compiled for facts about its launch, so a new shape may need another version of it.
  const nb::object former = python_call_of(self);
  if (former.is_none() && arguments.is_none()) {
    const nb::object overload = python_overload_of(self);
    return overload.is_none() ? self.update(shape) : reshape(self, overload, shape);
  }
  const nb::object callee = kernel.is_none() ? kernel_of(self) : nb::borrow(kernel);
  with_call(shape, callee, arguments.is_none() ? nb::object(former[1]) : arguments,
            [&](const LaunchConfig& final_shape, const KernelCall& call) { self.update(final_shape, call); });
}

void update_fill(const MemsetNode& self, nb::handle target, nb::handle value, nb::handle width, nb::handle height,
                 nb::handle pitch, nb::handle owner) {
  FillPattern pattern = self.pattern();
  if (!value.is_none()) set_fill_value(pattern, value);
  if (!width.is_none()) pattern.width = to_unsigned(width, "width");
  if (!height.is_none()) pattern.height = to_unsigned(height, "height");
  if (!pitch.is_none()) pattern.pitch = to_unsigned(pitch, "pitch");
  self.update(operand_or(self.destination(), target, owner, "dst"), pattern);
}

void update_copy(const MemcpyNode& self, nb::handle target, nb::handle source, nb::handle size, nb::handle target_owner,
                 nb::handle source_owner) {
  self.update(operand_or(self.destination(), target, target_owner, "dst"),
              operand_or(self.source(), source, source_owner, "src"),
              size.is_none() ? self.size() : to_unsigned(size, "size"));
}

void bind_base(nb::module_& m) {
  static const Lazy neighbours("graph._neighbours", "Neighbours"), describe("graph._describe", "describe"),
      type_member("graph._describe", "type_member");
  nb::class_<GraphNode, GraphPosition> type(m, "GraphNode", "A node. Its methods that add nodes add successors of it.");
  refuse_construction(type, "use the methods of a GraphDefinition or of another node");
  def_identity(type);
  type.def_prop_ro("graph", [](const GraphNode& self) { return self.graph(); })
      .def_prop_ro("type",
                   [](const GraphNode& self) {
                     return self.is_valid() ? type_member(static_cast<int>(self.type())) : nb::none();
                   })
      .def_prop_ro(
          "local_id", [](const GraphNode& self) { return driver_id("cuGraphNodeGetLocalId", self.handle()); },
          "The driver's number for the node within its graph. It needs CUDA 13.1.")
      .def_prop_ro(
          "tools_id", [](const GraphNode& self) { return driver_id("cuGraphNodeGetToolsId", self.handle()); },
          "The number by which profilers know the node. It needs CUDA 13.1.")
      .def_prop_ro("handle",
                   [](const GraphNode& self) {
                     return self.is_valid() ? handle_object(HandleKind::graph_node, self.handle()) : nb::none();
                   })
      .def("destroy", &GraphNode::destroy, "Remove the node and its edges, unless that has been done.")
      .def("_predecessors", [](const GraphNode& self) { return node_list(self.predecessors()); })
      .def("_successors", [](const GraphNode& self) { return node_list(self.successors()); })
      .def("_connect", &GraphNode::connect)
      .def("_disconnect", &GraphNode::disconnect)
      .def("__repr__", [](nb::handle self) { return describe(self); });
  for (const bool forward : {false, true}) {
    type.def_prop_rw(
        forward ? "succ" : "pred", [forward](nb::handle self) { return neighbours(self, forward); },
        [forward](nb::handle self, nb::handle nodes) { neighbours(self, forward).attr("_replace")(nodes); },
        forward ? "The nodes that wait for this one, as a set whose changes edit the graph."
                : "The nodes that this one waits for, as a set whose changes edit the graph.");
  }
}

void bind_work(nb::module_& m) {
  const auto none = nb::none();
  nb::class_<KernelNode, GraphNode>(m, "KernelNode", "Launches a kernel.")
      .def_prop_ro("config", written_config)
      .def_prop_ro("grid", [](const KernelNode& self) { return dim3_object(written_config(self).grid); })
      .def_prop_ro("block", [](const KernelNode& self) { return dim3_object(written_config(self).block); })
      .def_prop_ro("shmem_size", [](const KernelNode& self) { return self.config().shmem_size; })
      .def_prop_ro("kernel", kernel_of)
      .def("update", update_kernel, nb::kw_only(), "config"_a = none, "kernel"_a = none, "args"_a = none,
           "Replace what is given. A new `kernel` needs `args`.");

  nb::class_<MemsetNode, GraphNode>(m, "MemsetNode", "Fills memory.")
      .def_prop_ro("dptr", [](const MemsetNode& self) { return self.destination().address; })
      .def_prop_ro("value", [](const MemsetNode& self) { return self.pattern().value; })
      .def_prop_ro("element_size", [](const MemsetNode& self) { return self.pattern().element_size; })
      .def_prop_ro("width", [](const MemsetNode& self) { return self.pattern().width; })
      .def_prop_ro("height", [](const MemsetNode& self) { return self.pattern().height; })
      .def_prop_ro("pitch", [](const MemsetNode& self) { return self.pattern().pitch; })
      .def("update", update_fill, nb::kw_only(), "dst"_a = none, "value"_a = none, "width"_a = none, "height"_a = none,
           "pitch"_a = none, "dst_owner"_a = none, "Replace what is given.");

  nb::class_<MemcpyNode, GraphNode>(m, "MemcpyNode", "Copies memory.")
      .def_prop_ro("dst", [](const MemcpyNode& self) { return self.destination().address; })
      .def_prop_ro("src", [](const MemcpyNode& self) { return self.source().address; })
      .def_prop_ro("size", &MemcpyNode::size)
      .def("update", update_copy, nb::kw_only(), "dst"_a = none, "src"_a = none, "size"_a = none, "dst_owner"_a = none,
           "src_owner"_a = none, "Replace what is given.");

  nb::class_<HostCallbackNode, GraphNode> host(m, "HostCallbackNode", "Calls a function on the host.");
  host.def_prop_ro(
          "callback", [](const HostCallbackNode& self) { return callable_in(self.function()); },
          "The Python callable; None for a ctypes function. To add a callback after this node, use `join().callback`.")
      .def(
          "update",
          [](const HostCallbackNode& self, nb::handle function, nb::handle data) {
            self.update(to_host_function(function, data));
          },
          "fn"_a, nb::kw_only(), "user_data"_a = none, "Replace the function.");
  host.attr("callback_fn") = host.attr("callback");
}

void bind_memory(nb::module_& m) {
  static const Lazy memory_types("typing", "GraphMemoryType"), options_class("graph._options", "GraphAllocOptions");
  nb::class_<AllocNode, GraphNode>(m, "AllocNode", "Allocates memory, at the same address in every launch.")
      .def_prop_ro("dptr", &AllocNode::address)
      .def_prop_ro("bytesize", &AllocNode::size)
      .def_prop_ro("device_id", [](const AllocNode& self) { return self.options().device->id(); })
      .def_prop_ro("memory_type",
                   [](const AllocNode& self) {
                     const char* const names[] = {"device", "host", "managed"};
                     return memory_types(names[static_cast<int>(self.options().memory_type)]);
                   })
      .def_prop_ro("peer_access",
                   [](const AllocNode& self) {
                     nb::list peers;
                     for (const Device peer : self.options().peer_access) peers.append(peer.id());
                     return nb::tuple(peers);
                   })
      .def_prop_ro("options", [](nb::handle self) {
        const nb::list peers(self.attr("peer_access"));
        return options_class(self.attr("device_id"), self.attr("memory_type"),
                             peers.empty() ? nb::none() : nb::object(peers));
      });
  nb::class_<FreeNode, GraphNode>(m, "FreeNode", "Frees a graph's memory.").def_prop_ro("dptr", &FreeNode::address);
}

void bind_conditionals(nb::module_& m) {
  static const Lazy kinds("typing", "GraphConditionalType");
  nb::class_<ConditionalNode, GraphNode>(m, "ConditionalNode", "Runs nested graphs as its condition decides.")
      .def_prop_ro("condition",
                   [](const ConditionalNode& self) {
                     return self.condition() ? nb::cast(*self.condition(), nb::rv_policy::copy) : nb::none();
                   })
      .def_prop_ro("cond_type",
                   [](const ConditionalNode& self) {
                     const char* const names[] = {"if", "while", "switch"};
                     return self.kind() ? kinds(names[*self.kind()]) : nb::none();
                   })
      .def_prop_ro("branches", [](const ConditionalNode& self) {
        nb::list branches;
        for (GraphDefinition& branch : self.branches()) branches.append(std::move(branch));
        return nb::tuple(branches);
      });
  nb::class_<IfNode, ConditionalNode>(m, "IfNode", "Runs `then` if the condition is not zero.")
      .def_prop_ro("then", &IfNode::then);
  nb::class_<IfElseNode, ConditionalNode>(m, "IfElseNode", "Runs `then` if the condition is not zero, else `else_`.")
      .def_prop_ro("then", &IfElseNode::then)
      .def_prop_ro("else_", &IfElseNode::otherwise);
  nb::class_<WhileNode, ConditionalNode>(m, "WhileNode", "Runs `body` for as long as the condition is not zero.")
      .def_prop_ro("body", &WhileNode::body);
  nb::class_<SwitchNode, ConditionalNode>(m, "SwitchNode",
                                          "Runs the branch that the condition names, if there is one.");
}

}  // namespace

nb::object node_object(const GraphNode& node) {
  static const Lazy known("graph._describe", "known_nodes");
  const nb::int_ key(reinterpret_cast<std::uintptr_t>(node.identity()));
  nb::object object = known.get().attr("get")(key);
  if (!object.is_none()) return object;
  object = new_object<EmptyNode, KernelNode, AllocNode, FreeNode, MemsetNode, MemcpyNode, ChildGraphNode,
                      EventRecordNode, EventWaitNode, HostCallbackNode>(node);
  known.get()[key] = object;
  return object;
}

void bind_nodes(nb::module_& m) {
  bind_base(m);
  bind_work(m);
  bind_memory(m);
  bind_conditionals(m);
  const nb::class_<EmptyNode, GraphNode> empty(m, "EmptyNode", "Does nothing: it joins its predecessors.");
  nb::class_<ChildGraphNode, GraphNode>(m, "ChildGraphNode", "Runs a nested graph.")
      .def_prop_ro("child_graph", &ChildGraphNode::child_graph,
                   "The node's own copy of the graph, which may be edited.")
      .def("update", &ChildGraphNode::update, "child"_a, "Take a copy of `child`. The former one becomes invalid.");
  nb::class_<EventRecordNode, GraphNode>(m, "EventRecordNode", "Records an event.")
      .def_prop_ro("event", &EventRecordNode::event)
      .def("update", &EventRecordNode::update, "event"_a, "Replace the event.");
  nb::class_<EventWaitNode, GraphNode>(m, "EventWaitNode", "Waits for an event.")
      .def_prop_ro("event", &EventWaitNode::event)
      .def("update", &EventWaitNode::update, "event"_a, "Replace the event.");
}

}  // namespace cupola::python
