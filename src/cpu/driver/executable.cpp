// Executable graphs. A launch is one task, which runs the nodes one after another in an order that the edges allow.
#include "cpu/driver/executable.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "cpu/driver/event.hpp"
#include "cpu/driver/graph_memory.hpp"
#include "cpu/driver/interruption.hpp"
#include "cpu/driver/shuffle.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {
namespace {

/// A graph as it was when it was instantiated.
struct Plan {
  struct Step {
    std::uint64_t node;
    OperationPtr operation;
    std::vector<std::size_t> dependencies;  ///< Positions of earlier steps.
    std::vector<Plan> bodies;
    bool is_enabled = true;
  };

  /// Calls `visit` for each step at any depth, in the order of a run.
  void for_each(const std::function<void(const Step&)>& visit) const {
    for (const Step& step : steps) {
      visit(step);
      for (const Plan& body : step.bodies) body.for_each(visit);
    }
  }

  std::vector<Step> steps;
  std::vector<std::shared_ptr<Condition>> conditions;
  std::map<std::shared_ptr<UserObject>, unsigned> user_objects;
};

struct Executable : Object {
  using Object::Object;

  std::shared_ptr<Plan> plan;  ///< Launches share it, so an edit makes a copy.
  std::uint64_t flags = 0;
  TaskPtr last_launch;
};

/// A GPU's driver lets any node into a body, and objects only when the graph is instantiated.
void check_bodies(const Plan::Step& holder) {
  if (holder.operation->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  for (const Plan& body : holder.bodies) {
    body.for_each([](const Plan::Step& step) {
      const CUgraphNodeType type = step.operation->type;
      require(type == CU_GRAPH_NODE_TYPE_CONDITIONAL ||
                  (type <= CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_HOST),
              "the body of a conditional node holds only kernels, copies, fills, empty nodes and other graphs");
    });
  }
}

std::vector<Plan> plans_of(const Operation& operation);

Plan plan_of(const Graph& graph) {
  Plan plan{.conditions = graph.conditions, .user_objects = graph.user_objects};
  std::unordered_map<const Node*, std::size_t> unmet, position;
  const auto is_newer = [](const Node* a, const Node* b) { return a->id() > b->id(); };
  std::priority_queue<const Node*, std::vector<const Node*>, decltype(is_newer)> ready;
  for (const auto& node : graph.nodes) {
    if ((unmet[node.get()] = node->dependencies.size()) == 0) ready.push(node.get());
  }
  while (!ready.empty()) {
    const Node& node = *ready.top();
    ready.pop();
    position[&node] = plan.steps.size();
    Plan::Step& step = plan.steps.emplace_back(Plan::Step{node.id(), node.operation, {}, plans_of(*node.operation)});
    for (const Node::Edge& edge : node.dependencies) step.dependencies.push_back(position[edge.node]);
    for (const Node::Edge& edge : node.dependents) {
      if (--unmet[edge.node] == 0) ready.push(edge.node);
    }
  }
  require(plan.steps.size() == graph.nodes.size(), "the graph has a cycle");
  return plan;
}

std::vector<Plan> plans_of(const Operation& operation) {
  std::vector<Plan> plans;
  for (const auto& body : bodies_of(operation)) plans.push_back(plan_of(*body));
  return plans;
}

/// Calls `visit` for each condition at any depth.
void for_each_condition(const Plan& plan, void (*visit)(Condition&)) {
  for (const auto& condition : plan.conditions) visit(*condition);
  for (const Plan::Step& step : plan.steps) {
    for (const Plan& body : step.bodies) for_each_condition(body, visit);
  }
}

/// One launch. Event nodes take effect when it is queued, so their tasks are made then.
struct Run {
  void execute(const Plan& body) {
    if (shuffle() != nullptr && !waits) return execute_shuffled(body);
    for (const Plan::Step& step : body.steps) execute(step);
  }

  void execute_shuffled(const Plan& body) {
    std::vector<std::size_t> unmet, ready;
    std::vector<std::vector<std::size_t>> dependents(body.steps.size());
    for (std::size_t i = 0; i < body.steps.size(); ++i) {
      if (unmet.emplace_back(body.steps[i].dependencies.size()) == 0) ready.push_back(i);
      for (const std::size_t earlier : body.steps[i].dependencies) dependents[earlier].push_back(i);
    }
    while (!ready.empty()) {
      std::swap(ready[shuffle()->draw(ready.size())], ready.back());
      const std::size_t drawn = ready.back();
      ready.pop_back();
      execute(body.steps[drawn]);
      for (const std::size_t later : dependents[drawn]) {
        if (--unmet[later] == 0) ready.push_back(later);
      }
    }
  }

  void execute(const Plan::Step& step) {
    if (!step.is_enabled) return;
    const CUgraphNodeType type = step.operation->type;
    if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) return wait_for({awaited[&step]});
    if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) return release(recorded.extract(&step).mapped());
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) return execute(step.bodies[0]);
    if (type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return step.operation->run(*cancelled);
    const auto& node = static_cast<const Nested&>(*step.operation);
    const unsigned& value = node.condition->value;
    if (node.kind == CU_GRAPH_COND_TYPE_WHILE) {
      while (value != 0 && !*cancelled) {
        execute(step.bodies[0]);
        const Unlocked for_others;
      }
    } else if (const unsigned chosen = node.kind == CU_GRAPH_COND_TYPE_IF ? value == 0 : value;
               chosen < step.bodies.size()) {
      execute(step.bodies[chosen]);
    }
  }

  /// After a fault, nothing may wait for ever for the nodes that were not reached.
  ~Run() {
    for (const auto& [step, task] : recorded) release(task);
  }

  std::shared_ptr<const Plan> plan;
  Cancellation cancelled = current_cancellation();
  std::unordered_map<const Plan::Step*, TaskPtr> awaited, recorded;
  bool waits = false;  ///< Some node waits for an event or a word, perhaps on another node, so the order must stay.
};

/// Checks that the launch may allocate and free what its nodes name, and notes that it will.
void claim_memory(const Executable& executable) {
  const bool frees_itself = (executable.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  std::unordered_map<Allocation*, bool> claimed;
  const auto change = [&](const AllocationPtr& memory, bool to) {
    return std::exchange(claimed.try_emplace(memory.get(), memory->claimed).first->second, to);
  };
  executable.plan->for_each([&](const Plan::Step& step) {
    if (step.operation->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      require(!change(static_cast<const GraphAllocation&>(*step.operation).memory, true) || frees_itself,
              "what the graph's last launch allocated has not been freed");
    } else if (step.operation->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      require(change(static_cast<const GraphFree&>(*step.operation).memory, false),
              "the graph frees memory that is not allocated");
    }
  });
  for (const auto& [memory, is_claimed] : claimed) memory->claimed = is_claimed;
}

Executable& executable_of(CUgraphExec handle) { return find<Executable>(handle, CUDA_ERROR_INVALID_VALUE); }

Plan::Step* search(Plan& plan, std::uint64_t node) {
  for (Plan::Step& step : plan.steps) {
    if (step.node == node) return &step;
    for (Plan& body : step.bodies) {
      if (Plan::Step* found = search(body, node)) return found;
    }
  }
  return nullptr;
}

/// The step of `node`, in a plan that no launch shares.
Plan::Step& step_of(CUgraphExec handle, CUgraphNode node) {
  std::shared_ptr<Plan>& plan = executable_of(handle).plan;
  if (plan.use_count() > 1) plan = std::make_shared<Plan>(*plan);
  Plan::Step* step = search(*plan, node_of(node).id());
  require(step != nullptr, "the node was not in the graph when it was instantiated");
  return *step;
}

Plan::Step& switchable_step(CUgraphExec executable, CUgraphNode node) {
  Plan::Step& step = step_of(executable, node);
  require(step.operation->type <= CU_GRAPH_NODE_TYPE_MEMSET, "only kernel, copy and fill nodes can be disabled");
  return step;
}

/// Gives `fresh` the nodes of `old` and their being enabled, or says how the two differ.
CUgraphExecUpdateResultInfo adopt(Plan& fresh, const Plan& old) {
  if (fresh.steps.size() != old.steps.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  for (std::size_t i = 0; i < old.steps.size(); ++i) {
    Plan::Step& step = fresh.steps[i];
    const Plan::Step& before = old.steps[i];
    const Object::Handle node{step.node};
    if (step.dependencies != before.dependencies) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node};
    if (step.operation->type != before.operation->type) return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node};
    if (step.bodies.size() != before.bodies.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, node};
    for (std::size_t body = 0; body < step.bodies.size(); ++body) {
      const CUgraphExecUpdateResultInfo outcome = adopt(step.bodies[body], before.bodies[body]);
      if (outcome.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return outcome;
    }
    step.node = before.node;
    step.is_enabled = before.is_enabled;
  }
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

std::uint64_t set_conditional(const std::uint64_t* arguments) {
  const Locked lock;
  if (auto* condition = dynamic_cast<Condition*>(Object::lookup(arguments[0]))) {
    condition->value = static_cast<unsigned>(arguments[1]);
  }
  return 0;
}

}  // namespace

const Operation& instantiated_operation(CUgraphExec executable, CUgraphNode node) {
  return *step_of(executable, node).operation;
}

void replace_operation(CUgraphExec executable, CUgraphNode node, OperationPtr operation) {
  Plan::Step& step = step_of(executable, node);
  std::vector<Plan> bodies = plans_of(*operation);
  require(bodies.empty() || adopt(bodies[0], step.bodies[0]).result == CU_GRAPH_EXEC_UPDATE_SUCCESS,
          "the child graph has another topology");
  step.operation = std::move(operation);
  step.bodies = std::move(bodies);
}

void define_graph_functions() { define_host_function("cudaGraphSetConditional", set_conditional); }

CUPOLA_API(cuGraphInstantiateWithParams, 12000, CUgraphExec* handle, CUgraph source,
           CUDA_GRAPH_INSTANTIATE_PARAMS* options) {
  at(options).hErrNode_out = nullptr;
  options->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  Graph& graph = graph_of(source);
  require(handle != nullptr && options->flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  require(!graph.is_body, "the body of a conditional node cannot be instantiated alone");
  if (graph.is_stateful() && Object::lookup(graph.executable) != nullptr) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "a graph with memory or conditional nodes has one executable at a time");
  }
  if ((options->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0) stream_of(options->hUploadStream);
  const auto executable = std::make_shared<Executable>(current_context().root);
  options->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
  executable->plan = std::make_shared<Plan>(plan_of(graph));
  options->result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
  executable->plan->for_each(check_bodies);
  options->result_out = CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED;
  for_each_condition(*executable->plan, [](Condition& condition) {
    require(condition.is_used, "a condition of the graph decides no node");
  });
  options->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
  executable->flags = options->flags & ~std::uint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
  graph.executable = executable->id();
  *handle = executable->publish();
}

CUPOLA_API(cuGraphInstantiateWithFlags, 11040, CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0);
  CUDA_GRAPH_INSTANTIATE_PARAMS options{.flags = flags};
  cuGraphInstantiateWithParams_12000(executable, graph, &options);
}

CUPOLA_API(cuGraphExecDestroy, 10000, CUgraphExec executable) { executable_of(executable).retire(); }

CUPOLA_API(cuGraphExecGetFlags, 12000, CUgraphExec executable, cuuint64_t* flags) {
  at(flags) = executable_of(executable).flags;
}

CUPOLA_API(cuGraphUpload, 11010, CUgraphExec executable, CUstream stream) {
  stream_of(stream)->mark({}, Pace::instant, {executable_of(executable).last_launch});
}

CUPOLA_API(cuGraphLaunch, 10000, CUgraphExec handle, CUstream on) {
  const auto executable = share(executable_of(handle));
  const auto stream = stream_of(on);
  stream->predecessors();  // Fails, before anything has changed, if the stream may not be used now.
  claim_memory(*executable);
  const auto run = std::make_shared<Run>();
  run->plan = executable->plan;
  run->plan->for_each([&](const Plan::Step& step) {
    const CUgraphNodeType type = step.operation->type;
    run->waits |= type == CU_GRAPH_NODE_TYPE_WAIT_EVENT || type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    const auto* node = dynamic_cast<const EventOperation*>(step.operation.get());
    if (node == nullptr) return;
    if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
      run->awaited[&step] = node->event->completion();
    } else {
      node->event->record(run->recorded[&step] = held_task({}));
    }
  });
  const auto work = [run] {
    for_each_condition(*run->plan, [](Condition& condition) {
      if (condition.resets) condition.value = condition.default_value;
    });
    run->execute(*run->plan);
  };
  executable->last_launch = stream->enqueue(work, Pace::slow, {executable->last_launch});
  Tasks awaited;
  for (const auto& [step, task] : run->awaited) awaited.push_back(task);
  inherit_cut(*executable->last_launch, awaited);
  for (const auto& [step, task] : run->recorded) {
    add_need(*task, executable->last_launch);
    inherit_cut(*task, {executable->last_launch});
  }
}

CUPOLA_API(cuGraphExecUpdate, 12000, CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
  Executable& executable = executable_of(handle);
  at(outcome) = {CU_GRAPH_EXEC_UPDATE_ERROR};
  const auto fresh = std::make_shared<Plan>(plan_of(graph_of(graph)));
  *outcome = adopt(*fresh, *executable.plan);
  require(outcome->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  executable.plan = fresh;
}

CUPOLA_API(cuGraphNodeSetEnabled, 11060, CUgraphExec executable, CUgraphNode node, unsigned is_enabled) {
  switchable_step(executable, node).is_enabled = is_enabled != 0;
}

CUPOLA_API(cuGraphNodeGetEnabled, 11060, CUgraphExec executable, CUgraphNode node, unsigned* is_enabled) {
  at(is_enabled) = switchable_step(executable, node).is_enabled;
}

}  // namespace cupola::cpu::api
