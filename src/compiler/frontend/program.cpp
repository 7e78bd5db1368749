#include "compiler/frontend/program.hpp"

#include <pthread.h>

#include <algorithm>

#include "compiler/frontend/types/promotion.hpp"
#include "compiler/ptx/architectures.hpp"

namespace cupola::compiler {
namespace {

/// A tile kernel's functions may recur only on constants, and so every level is one more instance.
constexpr std::size_t deepest_tile_calls = 200;

std::string instance_key(const Function& function, const Options& options, const Values& arguments,
                         const std::optional<Type>& result) {
  std::string key =
      concat(reinterpret_cast<std::uintptr_t>(&function), " ", options.fastmath, options.debug, options.lineinfo,
             options.boundscheck, options.weak_scalars, options.numpy_rules, result ? (*result)->key : "");
  for (const Value& argument : arguments) key += key_of(argument);
  return key;
}

std::uintptr_t stack_limit() {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  std::size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(lowest) + std::min<std::size_t>(size / 2, 512 << 10);
}

/// A kernel has no result; the error points at the line that returns one.
void require_no_result(const Instance& instance) {
  for (const int block : instance.graph->order) {
    const auto& returned = instance.blocks[block].returned;
    if (!returned || returned->is(Kind::none)) continue;
    const Node& node = instance.graph->nodes[instance.graph->blocks[block].nodes.back()];
    CompileError error(concat("a kernel must have void return type, but this returns ", returned->type,
                              "; store the result in an array"),
                       CompileError::Cause::kernel_result);
    error.frames.push_back(
        {instance.function->file, instance.function->name, instance.graph->code[node.source].position});
    throw error;
  }
}

/// Gives the entry function the arguments of a request.
class Caller final : public Scope {
 public:
  using Scope::Scope;
  Value apply(const Value&, Arguments) override { fail("an argument of a kernel cannot depend on the thread"); }
  std::optional<Value> find_attribute(const Value& owner, const std::string&) override { return apply(owner, {}); }
  Frame where() const override { return {}; }
  std::string shared_site() override { return {}; }
  void note_carving(const std::string&) override {}
  std::optional<Value> own_operation(std::string_view, const Values&) override { return std::nullopt; }
};

}  // namespace

Options options_in_force(Options given, const Function& function) {
  given.weak_scalars |= function.library || given.numpy_rules;
  given.numpy_rules &= !function.library;
  return given;
}

Instance& Program::instantiate(const Function& function, const Options& options, Values arguments,
                               const std::optional<Type>& declared_result, std::string caller) {
  std::string key = instance_key(function, options, arguments, declared_result) + caller;
  const auto found = by_key_.find(key);
  Instance& instance = found != by_key_.end() ? *found->second : instances_.emplace_back();
  if (found == by_key_.end()) {
    instance = {&function, options, std::move(arguments), declared_result, std::move(caller), instances_.size() - 1};
    by_key_.emplace(std::move(key), &instance);
    typing_.push_back(&function);
    try {
      if (module.lowered.is_tiled && typing_.size() > deepest_tile_calls) {
        fail_as(CompileError::Cause::recursion, "functions call one another more than ", deepest_tile_calls, " deep");
      }
      if (typing_.size() > 16) require_stack_room();
      infer_types(*this, instance);
    } catch (CompileError& error) {
      instance.error = std::move(error);
    }
    typing_.pop_back();
    instance.state = Instance::State::typed;
  } else if (instance.state == Instance::State::typing) {
    if (module.lowered.is_tiled) {
      fail_as(CompileError::Cause::recursion, function.name, "() calls itself, and no constant ends the recursion");
    }
    instance.recursive = true;
  }
  if (instance.error) throw CompileError(*instance.error);
  return instance;
}

void Program::forget_after(const Instance& instance) {
  std::erase_if(by_key_, [&](const auto& entry) { return entry.second->id > instance.id; });
}

bool Program::is_being_typed(const Function& function) const {
  return std::find(typing_.begin(), typing_.end(), &function) != typing_.end();
}

std::shared_ptr<const Graph> Program::graph_of(const Function& function) {
  auto& graph = graphs_[&function];
  if (!graph) graph = std::make_shared<const Graph>(build_graph(function, function.code));
  return graph;
}

std::string key_of(const Value& value) {
  std::string key = concat("|", value.type->key);
  for (const Reg& part : value.parts) key += concat(" ", static_cast<int>(part.form), part.whole, part.bits);
  return key;
}

Value anonymous(const Value& value, bool keep_constants) {
  Value result{value.type, value.parts};
  for (Reg& part : result.parts) {
    if (!keep_constants || part.form == Reg::Form::dynamic)
      part = {.repr = part.repr, .whole = keep_constants && part.whole};
  }
  return result;
}

Regs varying_parts(const Value& shape, const Regs& actual) {
  Regs varying;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (shape.parts[i].form == Reg::Form::dynamic) varying.push_back(actual[i]);
  }
  return varying;
}

std::vector<Repr> varying_reprs(const Value& shape) { return reprs_of(varying_parts(shape, shape.parts)); }

Value with_parts(const Value& shape, Regs::const_iterator& next) {
  Value value = shape;
  for (Reg& part : value.parts) {
    if (part.form != Reg::Form::dynamic) continue;
    const bool whole = part.whole;
    part = *next++;
    part.whole = whole;
  }
  return value;
}

void require_stack_room() {
  thread_local const std::uintptr_t limit = stack_limit();
  if (reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < limit) {
    fail("device functions call one another too deeply for this thread's stack");
  }
}

static Instance& type_entry(Program& program, Host& host, const Request& request) {
  const Function& function = host.function(request.function);
  if (request.arguments.size() != function.parameters.size()) {
    fail(function.name, "() has ", function.parameters.size(), " parameters, but ", request.arguments.size(),
         " types were given");
  }
  Caller caller(program.module, host, options_in_force(request.options, function), true);
  Values arguments(request.arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Constant& given = request.arguments[i];
    Value& argument = arguments[function.parameter_at(i)];
    argument = given.parts.empty() ? caller.with_literals(anonymous(zero_value(caller.adopt(given.type)), false))
                                   : caller.from_host(given);
  }
  const bool is_kernel = request.convention <= Convention::numba_kernel;
  if (is_kernel && request.result && !request.result->is(Kind::none)) {
    throw CompileError(concat("a kernel must have void return type, not ", *request.result),
                       CompileError::Cause::kernel_result);
  }
  Instance& entry =
      program.instantiate(function, request.options, std::move(arguments), is_kernel ? std::nullopt : request.result);
  if (is_kernel) require_no_result(entry);
  return entry;
}

static Compiled compile_into(Module& module, Host& host, const Request& request) {
  module.lowered.is_tiled = request.tiles.has_value();
  Program program(module, false);
  Instance& entry = type_entry(program, host, request);

  Compiled compiled{.trace = {.breakpoints = request.breakpoints, .is_on = request.traced}};
  module.trace = &compiled.trace;
  module.describes_variables = request.options.debug;
  compiled.annotations = emit_entry(program, entry, request);
  compiled.result = entry.result ? plain(entry.result->type) : request.result.value_or(Type());
  module.trace = nullptr;
  module.finish();
  module.lowered.symbol = request.symbol;
  compiled.lowered = std::move(module.lowered);
  compiled.exceptions = std::move(module.exceptions);
  compiled.externals = std::move(module.externals);
  compiled.widenings = std::move(module.widenings);
  return compiled;
}

void survey(Host& host, const Request& request) {
  Module module(request.convention, request.compute_capability, {});
  Program program(module, true);
  type_entry(program, host, request);
}

Compiled compile(Host& host, const Request& request) {
  Module module(request.convention, request.compute_capability, {});
  Compiled compiled = compile_into(module, host, request);
  if (compiled.trace.has_breakpoint && request.breakpoints == Breakpoints::prompt && !request.traced) {
    Request traced = request;
    traced.traced = true;
    return compile(host, traced);
  }
  if (module.bytes_in(Space::shared) <= static_shared_limit) return compiled;
  // The total is known only now, after the addresses were written.
  Module second(request.convention, request.compute_capability, module.move_shared());
  return compile_into(second, host, request);
}

}  // namespace cupola::compiler
