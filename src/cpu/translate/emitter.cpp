// A function as a whole: its frame, its blocks and loops, and its calls to the runtime.
#include "cpu/translate/emitter.hpp"

#include <algorithm>

namespace cupola::cpu::translate {
namespace {

constexpr std::uint64_t largest_parameters = 32764;

struct Rules {
  void (*for_floats)(Emitter&) = nullptr;
  void (*otherwise)(Emitter&) = nullptr;
};

const Rules* find_rules(std::string_view opcode) {
  static const auto& table = *[] {
    auto* rules = new std::unordered_map<std::string_view, Rules>;
    for (const Rule& rule : float_rules()) (*rules)[rule.opcode] = {rule.emit, rule.emit};
    for (const auto group : {integer_rules(), movement_rules(), memory_rules(), address_rules(), control_rules(),
                             sync_rules(), copy_rules(), video_rules(), matrix_rules(), texture_rules()}) {
      for (const Rule& rule : group) (*rules)[rule.opcode].otherwise = rule.emit;
    }
    return rules;
  }();
  const auto found = table.find(opcode);
  return found == table.end() ? nullptr : &found->second;
}

bool is_refused(std::string_view opcode) {
  constexpr std::string_view opcodes = " clusterlaunchcontrol istypep multimem suq sured tcgen05 tensormap txq vmad ";
  return opcodes.find(concat(' ', opcode, ' ')) != std::string_view::npos;
}

bool ends_in_float(const ptx::Instruction& instruction) {
  for (auto modifier = instruction.modifiers.rbegin(); modifier != instruction.modifiers.rend(); ++modifier) {
    if (const auto type = ptx::find_type(*modifier)) return type->is_float();
  }
  return false;
}

bool has_place(const ptx::Instruction& instruction) {
  const std::string_view op = instruction.opcode;
  return op == "call" || op == "activemask" || instruction.has("volatile") ||
         ((op == "shfl" || op == "vote") && !instruction.has("sync"));
}

}  // namespace

std::vector<Parameter> lay_out_parameters(const ptx::Function& kernel) {
  std::vector<Parameter> parameters;
  std::size_t end = 0;
  for (const ptx::Variable& variable : std::span(kernel.variables).first(kernel.parameter_count)) {
    parameters.push_back({align_up(end, variable.alignment), variable.size});
    end = parameters.back().offset + variable.size;
  }
  return parameters;
}

void survey(const Program& program, Routine& routine) {
  Compilation compilation{program};
  Emitter emitter(compilation, routine);
  emitter.emit();
  routine.traits = emitter.traits;
  routine.callees = std::move(emitter.callees);
  routine.shared_variables = std::move(emitter.shared_variables);
  routine.frame_bytes = emitter.frame_bytes;
}

std::string function_name(const Routine& routine, Form form) {
  return concat("@f", routine.number, form == Form::phased ? ".phased" : form == Form::eager ? ".eager" : "");
}

Emitter::Emitter(Compilation& compilation, const Routine& routine, Form form, const Phases* phases)
    : compilation_(compilation),
      routine_(routine),
      form_(form),
      phases_(phases),
      uses_(ptx::register_uses(function())),
      effects_(compilation.options.optimized ? function().body.size() : 1),
      instruction_(function().body.data()),
      arguments_{fresh(pointer), fresh(pointer)},
      thread_(arguments_[0]),
      block_(arguments_[1]),
      assigned_once_(function().registers.size()),
      values_(function().registers.size()),
      registers_(function().registers.size()),
      parameters_(function().variables.size()) {
  if (function().is_kernel) {
    kernel_parameters_ = lay_out_parameters(function());
    arguments_.insert(arguments_.end(), {fresh(pointer), fresh(i32), fresh(i32), fresh(i32)});
    if (form == Form::eager) arguments_.push_back(fresh(pointer));                              // The known ranges.
    if (phases) arguments_.insert(arguments_.end(), {fresh(pointer), fresh(i64), fresh(i32)});  // Columns, rank, phase.
    if (!kernel_parameters_.empty() &&
        kernel_parameters_.back().offset + kernel_parameters_.back().size > largest_parameters) {
      routine.unit->fail(function().line, concat("the parameters take more than ", largest_parameters, " bytes"));
    }
  } else {
    for (std::uint32_t i = 0; i < function().result_count + function().parameter_count; ++i) {
      arguments_.push_back(parameters_[i] = fresh(pointer));
    }
  }
  for (const ptx::Label& label : function().labels) {
    if (label.instruction != ptx::none) blocks_.try_emplace(label.instruction, block());
  }
  lay_out_frame();
  if (!compilation.layout) {
    mute();
    return;
  }
  flow_.emplace(*routine.unit, function());
  assigned_once_ = ptx::single_assignments(function(), *flow_);
  if (phases) {
    for (const auto& [reg, column] : phases->columns) assigned_once_[reg] = false;
  }
  places_ = flow_->places(has_place);
  awaited_loads_ = ptx::awaited_loads(function(), *flow_);
  awaited_tests_ = ptx::awaited_tests(function(), *flow_);
  if (compilation.options.checks == Checks::off) return;
  origins_.emplace(function());
  plan_barrier_checks();
  plan_access_checks();
}

void Emitter::lay_out_frame() {
  const auto add = [&](std::uint32_t index) {
    const ptx::Variable& variable = function().variables[index];
    const std::uint64_t start = align_up(frame_bytes, variable.alignment);
    if (!frame_offsets_.emplace(index, start).second) return;
    frame_bytes = start + variable.size;
    frame_alignment_ = std::max(frame_alignment_, variable.alignment);
  };
  for (std::uint32_t i = 0; i < function().variables.size(); ++i) {
    if (function().variables[i].space == Space::local) add(i);
  }
  for (const ptx::Instruction& instruction : function().body) {
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == Operand::Kind::variable && parameters_[operand.index]) add(operand.index);
    }
  }
  if (frame_alignment_ > first_local_address && !frame_offsets_.empty()) frame_bytes += frame_alignment_;
}

void Emitter::plan_barrier_checks() {
  for (std::uint32_t i = 0; i < function().body.size(); ++i) {
    if (compilation_.next_skip_bit == one_rejoin || !function().body[i].is_block_barrier()) continue;
    const std::uint32_t rejoin = flow_->rejoin_after(i);
    if (rejoin == ptx::none) continue;
    rejoined_bits_[rejoin] |= skip_bits_[i] = compilation_.next_skip_bit;
    compilation_.next_skip_bit <<= 1;
  }
}

std::uint64_t Emitter::skip_bit() const {
  const auto found = skip_bits_.find(position());
  return found == skip_bits_.end() ? 0 : found->second;
}

void Emitter::forget_skipped_barriers() {
  if (compilation_.options.checks != Checks::off && form_ != Form::eager) store(word(0), skipped(), plain_access);
}

void Emitter::enter() {
  const Traits kernel = compilation_.layout ? compilation_.layout->traits : Traits{};
  const bool is_kernel = function().is_kernel;
  if (!frame_offsets_.empty() || kernel.unbounded_stack || (is_kernel && !routine_.callees.empty())) {
    const Value top = thread_field(offsetof(ThreadState, local_top));
    caller_top_ = is_kernel ? word(first_local_address) : load(i64, top);
    frame_ = op("and", op("add", caller_top_, frame_alignment_ - 1), ~(frame_alignment_ - 1));
    store(op("add", frame_, frame_bytes), top, plain_access);
  }
  if (kernel.unbounded_stack) {
    check_stack();
    poll_interrupt();
  }
  for (const auto& [index, start] : frame_offsets_) {
    if (!taints_) break;
    const ptx::Variable& variable = function().variables[index];
    service(nothing, "renew_unset", add_site(),
            {parameter(index), word(variable.size), word(variable.space == Space::local ? 0 : fresh_parameter)});
  }
  first_place_ = word(0);
  place_step_ = word(~Word{0} / (places_.count + 1));
  if (kernel.converges && !is_kernel) {
    first_place_ = load(i64, thread_field(offsetof(ThreadState, place)));
    place_step_ = op("udiv", load(i64, thread_field(offsetof(ThreadState, span))), places_.count + 1);
  }
  for (std::uint32_t i = 0; i < function().parameter_count && !is_kernel; ++i) {
    const std::uint32_t index = function().result_count + i;
    const ptx::Variable& variable = function().variables[index];
    if (variable.reg != ptx::none) {
      store(load(integer(function().registers[variable.reg]), parameters_[index]), register_slot(variable.reg));
    } else if (frame_offsets_.contains(index)) {
      line("call void @llvm.memcpy(", parameter(index), ", ", parameters_[index], ", ", word(variable.size), ", i1 0)");
    }
  }
}

void Emitter::leave() {
  for (std::uint32_t i = 0; i < function().result_count; ++i) {
    const ptx::Variable& variable = function().variables[i];
    if (variable.reg != ptx::none) {
      store(load(integer(function().registers[variable.reg]), register_slot(variable.reg)), parameters_[i]);
    } else if (frame_offsets_.contains(i)) {
      line("call void @llvm.memcpy(", parameters_[i], ", ", parameter(i), ", ", word(variable.size), ", i1 0)");
    }
  }
  if (caller_top_ && !function().is_kernel) store(caller_top_, thread_field(offsetof(ThreadState, local_top)));
  if (form_ == Form::phased) return end_phase(no_phase);
  line(form_ == Form::eager ? "ret i32 0" : "ret void");
}

std::string Emitter::emit() {
  enter();
  if (phases_) enter_phase();
  for (const ptx::Instruction& instruction : function().body) {
    instruction_ = &instruction;
    emit_instruction();
  }
  line("unreachable");
  if (frame_bytes != 0) traits.impure = true;
  for (const ptx::Variable& variable : function().variables) {
    if (variable.space == Space::param) compilation_.result.stack_bytes += align_up(variable.size, 16);
  }
  compilation_.result.stack_bytes += 16 * value_count();
  compilation_.result.traits.merge(traits);
  return concat("define internal ", form_ == Form::plain ? nothing : i32, ' ', function_name(routine_, form_), '(',
                join(arguments_, ", "), ") ", function().is_kernel ? "alwaysinline " : "", "#0 {\n", text(), "}\n");
}

void Emitter::emit_instruction() {
  const std::uint32_t here = position();
  if (const auto labelled = blocks_.find(here); labelled != blocks_.end()) {
    if (here > 0 && flow_ && flow_->is_back_edge(here - 1, here)) emit_back_edge(here);
    jump(labelled->second);
    start(labelled->second);
  }
  if (const auto rejoined = rejoined_bits_.find(here); rejoined != rejoined_bits_.end()) {
    store(op("add", op("or", load(i64, skipped()), rejoined->second), one_rejoin), skipped());
  }
  if (phases_) cut_before_instruction();

  const Block after = block();
  const bool guarded = instruction_->guard != ptx::none;
  if (guarded) {
    if (taints_) taints_->check_guard();
    const Block body = block();
    const Value guard = read_register(instruction_->guard);
    branch(guard, instruction_->guard_negated ? after : body, instruction_->guard_negated ? body : after);
    start(body);
  }
  watched_ = {};
  if (taints_) taints_->propagate();
  apply_rule();
  const std::string_view opcode = instruction_->opcode;
  const bool terminated = opcode == "bra" || opcode == "brx" || opcode == "ret" || opcode == "exit" || opcode == "trap";
  if (guarded && !terminated) jump(after);
  for (const auto& [edge, target] : back_edges_) {
    start(edge);
    emit_back_edge(target);
    jump(blocks_.at(target));
  }
  back_edges_.clear();
  if (guarded || terminated) start(after);
}

void Emitter::apply_rule() {
  const Rules* rules = find_rules(instruction_->opcode);
  if (!rules && is_refused(instruction_->opcode)) refuse();
  if (!rules) fail("unknown instruction");
  taken_.assign(instruction_->modifiers.size(), false);
  operands_seen_ = 0;
  (rules->for_floats && ends_in_float(*instruction_) ? rules->for_floats : rules->otherwise)(*this);
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    if (!taken_[i]) refuse(concat('.', instruction_->modifiers[i]));
  }
  if (operands_seen_ < operand_count()) fail("too many operands");
}

Block Emitter::edge(const Operand& label) {
  if (label.kind != Operand::Kind::label) fail("expected a label");
  return edge(label.index);
}

Block Emitter::edge(std::uint32_t label) {
  const std::uint32_t target = function().labels[label].instruction;
  if (target == ptx::none) fail("the label marks no instruction");
  if (!flow_ || !flow_->is_back_edge(position(), target)) return blocks_.at(target);
  return back_edges_.emplace_back(block(), target).first;
}

void Emitter::emit_back_edge(std::uint32_t header) {
  if (!phases_ || phases_->inner_loops.contains(header)) {
    poll_interrupt();
  } else {
    add_site();  // The runtime looks between phases, but all forms number their sites alike.
  }
  const auto end = places_.loop_ends.find(header);
  if (routine_.traits.converges || (compilation_.layout->traits.converges && !routine_.callees.empty())) {
    if (end != places_.loop_ends.end()) service(i64, "converge", add_site(), {place(end->second)});
  }
}

void Emitter::poll_interrupt() {
  const auto flag = [&](std::size_t field) {
    return define(integer(8), "load volatile i8, ", block_field(pointer, field));
  };
  const Value cancelled = flag(offsetof(BlockState, cancelled));
  rarely(icmp("ne", op("or", cancelled, flag(offsetof(BlockState, faulted))), 0), [&] { stop(Stop::interrupted); });
}

void Emitter::check_stack() {
  const auto field = [&](std::size_t offset) { return load(i64, thread_field(offset)); };
  const Value stack = as_bits(call(pointer, "@llvm.stacksave", {}));
  const Value stack_full = icmp("ult", stack, field(offsetof(ThreadState, stack_floor)));
  const Value top = field(offsetof(ThreadState, local_top));
  const Value local_full = icmp("ugt", top, field(offsetof(ThreadState, local_size)));
  rarely(op("or", stack_full, local_full), [&] { stop(Stop::stack_overflow); });
}

Value Emitter::place(std::uint32_t number) { return op("add", first_place_, op("mul", place_step_, number)); }

Value Emitter::converge() {
  needs_fiber();
  return resize(service(i64, "converge", add_site(), {place(places_.instructions[position()])}), 32);
}

void Emitter::poll(Value address, Value seen) {
  if (function().is_kernel && flow_ && !flow_->in_loop(position())) return;
  if (flow_) traits.waits = effects().polls = true;
  if (seen.bits() > 64) seen = op("xor", extract(seen, 0, 64), extract(seen, 64, 64));
  service(nothing, "poll", add_site(), {address, seen});
}

void Emitter::call_routine(const Routine& callee, std::vector<Value> parameters) {
  traits.impure = true;
  if (compilation_.layout && compilation_.layout->traits.converges) {
    store(place(places_.instructions[position()]), thread_field(offsetof(ThreadState, place)));
    store(place_step_, thread_field(offsetof(ThreadState, span)));
  }
  parameters.insert(parameters.begin(), {thread_, block_});
  if (compilation_.options.checks == Checks::off) return void(call(nothing, function_name(callee), parameters));
  call_traced(function_name(callee), parameters);
}

void Emitter::call_traced(std::string_view callee, const std::vector<Value>& arguments) {
  if (!call_) call_ = slot(sizeof(Call));
  const Value innermost = thread_field(offsetof(ThreadState, call));
  const Value outer = function().is_kernel ? constant(pointer, 0) : load(pointer, innermost);
  store(outer, offset(call_, offsetof(Call, outer)));
  store(function().is_kernel ? call_ : load(pointer, offset(outer, offsetof(Call, outermost))),
        offset(call_, offsetof(Call, outermost)));
  store(add_site(), offset(call_, offsetof(Call, site)));
  store(call_, innermost);
  call(nothing, callee, arguments);
  store(outer, innermost);
}

Value Emitter::block_field(IrType type, std::size_t field) {
  Value& value = block_fields_[field];
  if (!value) value = at_entry([&] { return load(type, offset(block_, field), invariant); });
  return value;
}

Value Emitter::thread_index(unsigned axis) {
  if (function().is_kernel) return arguments_[3 + axis];
  return load(i32, thread_field(offsetof(ThreadState, tid) + 4 * axis));
}

Value Emitter::block_extent(unsigned axis) {
  const Options& options = compilation_.options;
  return options.optimized ? constant(i32, options.block[axis])
                           : block_field(i32, offsetof(BlockState, ntid) + 4 * axis);
}

Value Emitter::shared_origin() {
  const Options& options = compilation_.options;
  if (options.optimized && !options.clustered) return constant(i32, 0);
  return block_field(i32, offsetof(BlockState, shared_origin));
}

Value Emitter::add_site(Site site) {
  site.routine = &routine_;
  site.instruction = instruction_;
  compilation_.result.sites.push_back(site);
  return word(compilation_.result.sites.size() - 1);
}

Value Emitter::call_runtime(IrType result, std::string_view name, const std::vector<Value>& arguments,
                            std::string_view attributes) {
  std::string& declaration = compilation_.declarations[name];
  if (declaration.empty()) {
    const std::string types = join(arguments, ", ", [](Value argument) { return argument.type; });
    declaration = concat("declare ", result, " @cupola.", name, '(', types, ") nounwind ", attributes, '\n');
  }
  return call(result, concat("@cupola.", name), arguments);
}

Value Emitter::service(IrType result, std::string_view name, Value site, std::initializer_list<Value> arguments) {
  traits.impure = true;
  std::vector<Value> words{thread_, site};
  for (const Value argument : arguments) words.push_back(resize(as_bits(argument), 64));
  return call_runtime(result, name, words, name == "stop" || name == "exit_thread" ? "noreturn" : "");
}

Value Emitter::helper(std::string_view name, std::initializer_list<Value> arguments, bool pure) {
  traits.impure |= !pure;
  std::vector<Value> words;
  for (const Value argument : arguments) words.push_back(resize(as_bits(argument), 64));
  return call_runtime(i64, name, words, pure ? "willreturn memory(none)" : "");
}

}  // namespace cupola::cpu::translate
