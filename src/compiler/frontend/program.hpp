// The functions of one compilation. Each is typed once, and emitted at most once, for each list of argument types.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/compiler.hpp"
#include "compiler/frontend/emit/scope.hpp"
#include "compiler/frontend/ssa.hpp"

namespace cupola::compiler {

/// The value of a node, or null. A variable shares it with what it was assigned, since a tuple can be long.
using NodeValue = std::shared_ptr<const Value>;
inline NodeValue node_value(Value value) { return std::make_shared<const Value>(std::move(value)); }

/// What inference last found out about a block.
struct BlockFacts {
  bool reached = false;
  std::vector<int> successors;  ///< Those that it can really go to.
  std::optional<Value> returned;
  std::optional<CompileError> error;
};

/// A function with its argument types. Values here keep their constant parts; the others are anonymous.
struct Instance {
  enum class State : std::uint8_t { typing, typed, emitting, emitted };
  /// What becomes of the test of a loop whose answer is known. It is trusted if the function fails with it hidden.
  enum class LoopTests : std::uint8_t { none_known, hidden, trusted };

  const Function* function = nullptr;
  Options options;
  Values arguments;  ///< The parameters, then any captures.
  std::optional<Type> declared_result;
  std::string caller;  ///< The call that it serves alone, if it is `expanded` and has shared arrays.
  std::size_t id = 0;  ///< 0 for the entry function.

  State state = State::typing;
  bool recursive = false;
  LoopTests loop_tests = LoopTests::none_known;
  std::optional<CompileError> error;
  std::shared_ptr<const Graph> graph;
  std::vector<NodeValue> values;  ///< By node. Null where nothing is ever assigned.
  std::vector<BlockFacts> blocks;
  std::vector<bool> evaluated_by_host;  ///< By bytecode: whether it lies within `consteval`.
  std::optional<Value> result;          ///< Empty for a function that never returns.

  std::string symbol;
  bool has_shared_arrays = false;
  bool carves = false;                 ///< It or a callee has a shared array whose shape is no constant.
  std::set<std::string> carved_sites;  ///< Those arrays, once it is emitted.
  bool may_skip_carving = false;       ///< Some path through it makes fewer of them than another.
  bool gives_named = false;            ///< Its result may be a mutable instance that has another name.
  bool lends_memory = false;           ///< Its result may point into memory that it has allocated.
  bool uses_block = false;             ///< As in `Scope`, once it is emitted.
};

class Program {
 public:
  Program(Module& target, bool only_asks) : module(target), is_survey(only_asks) {}

  /// Types the function if that has not been done, and throws its error if it has one.
  /// A recursive call gets the instance that is still being typed.
  Instance& instantiate(const Function& function, const Options& options, Values arguments,
                        const std::optional<Type>& declared_result, std::string caller = {});
  /// Forgets the instances made after `instance`, which may rest on an earlier guess at its result.
  void forget_after(const Instance& instance);
  bool is_being_typed(const Function& function) const;
  std::shared_ptr<const Graph> graph_of(const Function& function);

  Module& module;
  const bool is_survey;

 private:
  std::deque<Instance> instances_;
  std::unordered_map<std::string, Instance*> by_key_;
  std::unordered_map<const Function*, std::shared_ptr<const Graph>> graphs_;
  std::vector<const Function*> typing_;
};

/// The library has rules of its own. It hands the program's on to the functions that it calls back.
Options options_in_force(Options given, const Function& function);

/// Fills in the instance's values, blocks and result.
void infer_types(Program& program, Instance& instance);
/// Adds the instance to the module as an internal function, if it is not there yet.
void emit_function(Program& program, Instance& instance);
/// Adds it as the module's entry point. Returns the types of its variables.
std::vector<Annotation> emit_entry(Program& program, Instance& instance, const Request& request);

/// `value` with its run-time parts made anonymous, and its constant ones too unless they are to be kept.
Value anonymous(const Value& value, bool keep_constants);
/// Equal for two anonymous values exactly if their types and their constant parts are.
std::string key_of(const Value& value);
/// The parts of `actual` that are not constant in `shape`: what has to be passed at run time.
Regs varying_parts(const Value& shape, const Regs& actual);
std::vector<Repr> varying_reprs(const Value& shape);
/// The reverse: `shape` with its run-time parts replaced, in order, from `next` onwards.
Value with_parts(const Value& shape, Regs::const_iterator& next);

/// Throws when so many calls are being compiled inside one another that the thread's stack is nearly full.
void require_stack_room();

}  // namespace cupola::compiler
