#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <set>
#include <stdexcept>

#include "core/graph/state.hpp"
#include "core/lock.hpp"
#include "core/release.hpp"
#include "core/work/watches.hpp"
#include "cupola/graph.hpp"
#include "cupola/profile.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

/// The driver keeps what the definition kept. What an edit brings in is kept here, for as long as a launch may use it.
struct detail::ExecutableState {
  ~ExecutableState() {
    if (context.is_lost()) return;
    const BlockingScope blocking;
    if (last_launch) release("a graph", [&] { last_launch.sync(); });
    if (raw != nullptr) CUPOLA_RELEASE(cuGraphExecDestroy, raw);
  }

  /// `node` is null for an update of all nodes.
  void note_edit(CUgraphNode node, Owner owner) {
    const Quietly quietly;
    std::vector<std::pair<Event, Owner>> examined;  // Owners are dropped after the lock.
    const BlockingLock lock(mutex);
    examined.swap(replaced);
    for (auto edit = edits.begin(); edit != edits.end();) {
      const bool is_replaced = node == nullptr || edit->first == node;
      if (is_replaced) examined.emplace_back(last_launch, std::move(edit->second));
      edit = is_replaced ? edits.erase(edit) : std::next(edit);
    }
    if (owner) edits.emplace(node, std::move(owner));
    has_edits = !edits.empty();
    is_last_launch_awaited = true;
    for (auto& item : examined) {
      if (item.first && !item.first.is_done()) replaced.push_back(std::move(item));
    }
  }

  /// Launches of one graph run one after another, so the last one stands for all.
  void note_launch(const Stream& stream) {
    const BlockingLock lock(mutex);
    if (std::exchange(is_last_launch_awaited, false) || last_launch.context() != stream.context()) {
      last_launch = Event(stream.context());
    }
    stream.record(last_launch);
  }

  /// Has launches report the kernel's failure, if it can fail.
  void watch(const CUDA_KERNEL_NODE_PARAMS& kernel) {
    if (!has_outcomes_in_graphs()) return;
    const auto arguments = arguments_of(kernel);
    CUdeviceptr address = 0;
    if (arguments.empty() || arguments.back().size() != sizeof address) return;
    std::memcpy(&address, arguments.back().data(), sizeof address);
    const auto outcome = outcome_in_graphs(address);
    if (!outcome) return;
    const std::lock_guard lock(outcomes_mutex);
    outcomes.insert(outcome);
  }

  /// Failures pass along the events that the graph records and awaits, as they do along a stream's.
  void note_event(std::vector<CUevent>& events, CUevent event) {
    const std::lock_guard lock(outcomes_mutex);
    if (std::ranges::count(events, event) == 0) events.push_back(event);
  }

  void watch(const GraphDefinition& graph) {
    for (const GraphNode& node : graph.nodes()) {
      CUDA_KERNEL_NODE_PARAMS kernel{};
      CUevent event = nullptr;
      if (node.type() == KernelNode::node_type) {
        if (!has_outcomes_in_graphs()) continue;
        if (CUPOLA_TRY(cuGraphKernelNodeGetParams, node.handle(), &kernel) == CUDA_SUCCESS) watch(kernel);
      } else if (node.type() == EventRecordNode::node_type) {
        CUPOLA_CALL(cuGraphEventRecordNodeGetEvent, node.handle(), &event);
        note_event(recorded, event);
      } else if (node.type() == EventWaitNode::node_type) {
        CUPOLA_CALL(cuGraphEventWaitNodeGetEvent, node.handle(), &event);
        note_event(awaited, event);
      } else if (node.type() == ChildGraphNode::node_type) {
        watch(node.as<ChildGraphNode>().child_graph());
      } else if (node.type() == ConditionalNode::node_type) {
        for (const GraphDefinition& branch : node.as<ConditionalNode>().branches()) watch(branch);
      }
    }
  }

  /// For a launch that has just been queued.
  void hand_outcomes_to(Work& work) {
    if (!has_outcomes_in_graphs() && !is_watching) return;
    Outcomes living;
    std::vector<CUevent> waits, records;
    {
      const std::lock_guard lock(outcomes_mutex);
      std::erase_if(outcomes, [](const auto& known) { return known.expired(); });
      for (const auto& known : outcomes) {
        if (auto outcome = known.lock()) living.push_back(std::move(outcome));
      }
      waits = awaited;
      records = recorded;
    }
    if (!work.is_captured()) {
      for (const CUevent event : waits) note_wait(work.stream(), event);
      watch_midway(work.stream(), living, records);
    }
    for (auto& outcome : living) work.watches(std::move(outcome));
  }

  CUgraphExec raw = nullptr;
  Context context;
  std::atomic<bool> has_edits = false;
  std::mutex mutex;
  std::unordered_map<CUgraphNode, Owner> edits;
  std::vector<std::pair<Event, Owner>> replaced;
  Event last_launch;
  bool is_last_launch_awaited = false;
  std::mutex outcomes_mutex;
  std::set<std::weak_ptr<Outcome>, std::owner_less<>> outcomes;
  std::vector<CUevent> recorded, awaited;
};

namespace {

std::string_view reason_for(CUgraphInstantiateResult result) {
  switch (result) {
    case CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE:
      return ": its structure is invalid, as with a cycle";
    case CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED:
      return ": it has a node that a graph launched by the device cannot have";
    case CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED:
      return ": its nodes belong to several contexts";
    case CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED:
      return ": one of its conditions decides no node";
    default:
      return "";
  }
}

std::string_view reason_for(CUgraphExecUpdateResult result) {
  switch (result) {
    case CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED:
      return "the topology changed (CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED)";
    case CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED:
      return "the type of a node changed (CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)";
    case CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED:
    case CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE:
      return "a kernel changed in a way that an update cannot follow";
    case CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED:
    case CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED:
      return "a node's parameters or attributes changed in a way that an update cannot follow";
    default:
      return "a node cannot be updated";
  }
}

}  // namespace

Graph GraphDefinition::instantiate(const GraphCompleteOptions& options) const {
  CUDA_GRAPH_INSTANTIATE_PARAMS native{};
  if (options.auto_free_on_launch) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
  if (options.device_launch) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  if (options.use_node_priority) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
  if (options.upload_stream) {
    native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    native.hUploadStream = options.upload_stream.handle();
  }
  const auto state = make_state<detail::ExecutableState>();
  state->context = Context::require_current();
  const CUresult status = CUPOLA_TRY(cuGraphInstantiateWithParams, &state->raw, handle(), &native);
  if (status != CUDA_SUCCESS)
    throw_driver_error(status, concat("instantiating a graph", reason_for(native.result_out)));
  state->watch(*this);
  return {state->raw, state};
}

void Graph::launch(const Stream& stream) const {
  const Graph self = *this;  // Another thread may close either while this one waits.
  const Stream queue = stream;
  state().context.require_alive(kind);
  const ContextScope scope(queue.context_to_enter());
  Work work(queue);
  const BlockingScope blocking;
  {
    const auto address = reinterpret_cast<std::uintptr_t>(self.handle());
    const Timed timed([&] { return Activity{Activity::Kind::graph, concat("graph ", hex(address))}; }, queue.handle());
    CUPOLA_CALL(cuGraphLaunch, self.handle(), queue.handle());
  }
  self.state_->hand_outcomes_to(work);
  if (self.state_->has_edits) self.state_->note_launch(queue);
}

void Graph::upload(const Stream& stream) const {
  const Owner kept[] = {share(), stream.share()};
  CUPOLA_CALL(cuGraphUpload, handle(), stream.handle());
}

void Graph::update(const GraphDefinition& source) const {
  const Graph self = *this;
  CUgraphExecUpdateResultInfo outcome{};
  state().watch(source);
  const BlockingScope blocking;
  const CUresult status = CUPOLA_TRY(cuGraphExecUpdate, self.handle(), source.handle(), &outcome);
  if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
    throw_driver_error(status, concat("Graph update failed: ", reason_for(outcome.result)));
  }
  check(status, "cuGraphExecUpdate");
  self.state_->note_edit(nullptr, {});
}

void Graph::update(const KernelNode& node, const LaunchConfig& config, const KernelCall& call) const {
  const LaunchConfig original = node.config();
  if (config.cluster.value_or(Dim3()) != original.cluster.value_or(Dim3()) ||
      (config.is_cooperative && !original.is_cooperative)) {
    throw std::invalid_argument("an executable graph cannot change a node's cluster, or make it cooperative");
  }
  const ContextScope scope(state().context);
  const NativeKernelNode native(config, call);
  CUPOLA_CALL(cuGraphExecKernelNodeSetParams, raw_, node.handle(), native.get());
  state().watch(*native.get());
  state().note_edit(node.handle(), all_of({call.kernel.share(), all_of(call.owners)}));
}

void Graph::update(const MemsetNode& node, const GraphOperand& destination, const FillPattern& pattern) const {
  const CUDA_MEMSET_NODE_PARAMS native = native_fill(destination, pattern);
  CUPOLA_CALL(cuGraphExecMemsetNodeSetParams, raw_, node.handle(), &native, state().context.handle());
  state().note_edit(node.handle(), destination.owner);
}

void Graph::update(const MemcpyNode& node, const GraphOperand& destination, const GraphOperand& source,
                   std::size_t size) const {
  const CUDA_MEMCPY3D native = native_copy(destination, source, size);
  CUPOLA_CALL(cuGraphExecMemcpyNodeSetParams, raw_, node.handle(), &native, state().context.handle());
  state().note_edit(node.handle(), all_of({destination.owner, source.owner}));
}

void Graph::update(const ChildGraphNode& node, const GraphDefinition& child) const {
  CUPOLA_CALL(cuGraphExecChildGraphNodeSetParams, handle(), node.handle(), child.handle());
  state().watch(child);
}

void Graph::update(const EventRecordNode& node, const Event& event) const {
  CUPOLA_CALL(cuGraphExecEventRecordNodeSetEvent, handle(), node.handle(), event.handle());
  state().note_event(state().recorded, event.handle());
  state().note_edit(node.handle(), event.share());
}

void Graph::update(const EventWaitNode& node, const Event& event) const {
  CUPOLA_CALL(cuGraphExecEventWaitNodeSetEvent, handle(), node.handle(), event.handle());
  state().note_event(state().awaited, event.handle());
  state().note_edit(node.handle(), event.share());
}

void Graph::update(const HostCallbackNode& node, const HostFunction& function) const {
  const CUDA_HOST_NODE_PARAMS native{function.function, function.data};
  CUPOLA_CALL(cuGraphExecHostNodeSetParams, handle(), node.handle(), &native);
  state().note_edit(node.handle(), function.owner);
}

bool Graph::is_enabled(const GraphNode& node) const {
  unsigned enabled = 0;
  CUPOLA_CALL(cuGraphNodeGetEnabled, handle(), node.handle(), &enabled);
  return enabled != 0;
}

void Graph::set_enabled(const GraphNode& node, bool enabled) const {
  CUPOLA_CALL(cuGraphNodeSetEnabled, handle(), node.handle(), enabled);
}

}  // namespace cupola
