// Branches, calls and the ends of threads.
#include <algorithm>

#include "cpu/translate/emitter.hpp"
#include "support/trace.hpp"

namespace cupola::cpu::translate {
namespace {

using Kind = Operand::Kind;

void branch_by_index(Emitter& e) {
  e.require({"idx"});
  e.take("uni");
  const Operand& list = e.operand(1);
  if (list.kind != Kind::label || e.function().labels[list.index].targets.empty()) e.fail("expected .branchtargets");
  std::string cases;
  std::uint32_t index = 0;
  for (const std::uint32_t target : e.function().labels[list.index].targets) {
    cases += concat(constant(i32, index++), ", ", e.edge(target), ' ');
  }
  const Block outside = e.block();
  e.line("switch ", e.read(0, ptx::b32), ", ", outside, " [", cases, ']');
  e.start(outside);
  e.stop(Stop::bad_branch);
  e.line("unreachable");
}

/// A call passes a pointer to each result and argument.
class Call {
 public:
  explicit Call(Emitter& e) : e_(e) {
    e.take("uni");
    std::size_t next = 0;
    const auto list = [&] {
      const bool present = next < e.operand_count() && e.operand(next).kind == Kind::list;
      return present ? std::span(e.operand(next++).items) : std::span<const Operand>();
    };
    results_ = list();
    target_ = &e.operand(next++);
    const std::span<const Operand> arguments = list();
    if (target_->kind == Kind::reg) e.operand(next);
    for (const Operand& result : results_) add(result, false);
    for (const Operand& argument : arguments) add(argument, true);
  }

  void emit() {
    if (target_->kind == Kind::reg) {
      indirect();
    } else if (target_->kind != Kind::symbol || e_.entity(*target_).variable) {
      e_.fail("expected a function");
    } else if (const Entity& callee = e_.entity(*target_); callee.name == trace_symbol) {
      if (!results_.empty() || sizes_.size() != 1 + trace_words) e_.fail(concat("'", trace_symbol, "' is reserved"));
      e_.needs_fiber();
      external({.name = callee.name, .service = "trace"});
    } else if (callee.routine) {
      if (!suits(*callee.routine)) e_.fail(concat("the arguments do not match the parameters of '", callee.name, "'"));
      e_.callees.push_back(callee.routine);
      e_.call_routine(*callee.routine, pointers_);
    } else {
      external(callee);
    }
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (results_[i].kind == Kind::variable) continue;
      e_.write(results_[i], e_.load(integer(width(results_[i])), pointers_[i]));
    }
  }

 private:
  unsigned width(const Operand& operand) const {
    return operand.kind == Kind::reg ? e_.function().registers[operand.index] : operand.kind == Kind::single ? 32 : 64;
  }

  void add(const Operand& operand, bool is_argument) {
    if (operand.kind == Kind::variable && e_.variable(operand).space == Space::param) {
      pointers_.push_back(e_.parameter(operand.index));
      sizes_.push_back(e_.variable(operand).size);
      return;
    }
    if (operand.kind == Kind::variable && !is_argument) e_.fail("a result must be a .param or a register");
    pointers_.push_back(e_.slot(16));
    sizes_.push_back((width(operand) + 7) / 8);
    if (is_argument) e_.store(e_.read(operand, {.width = width(operand)}), pointers_.back());
  }

  bool suits(const Routine& callee) const {
    const ptx::Function& function = *callee.function;
    if (function.is_kernel || function.result_count != results_.size()) return false;
    if (function.result_count + function.parameter_count != sizes_.size()) return false;
    return std::equal(sizes_.begin(), sizes_.end(), function.variables.begin(),
                      [](std::uint64_t size, const ptx::Variable& parameter) { return size >= parameter.size; });
  }

  void indirect() {
    e_.traits.calls_indirectly = true;
    const Value token = e_.read(*target_, ptx::b64);
    const Block done = e_.block();
    for (const Routine& callee : e_.program().routines()) {
      if (!callee.address_taken || !suits(callee)) continue;
      const Block match = e_.block();
      const Block other = e_.block();
      e_.branch(e_.icmp("eq", token, callee.token()), match, other);
      e_.start(match);
      e_.call_routine(callee, pointers_);
      e_.jump(done);
      e_.start(other);
    }
    e_.stop(Stop::bad_call);
    e_.jump(done);
    e_.start(done);
  }

  void external(const Entity& callee) {
    constexpr std::size_t most = 16;
    const auto is_scalar = [](std::uint64_t size) { return size > 0 && size <= 8; };
    if (results_.size() > 1 || sizes_.size() > most || !std::all_of(sizes_.begin(), sizes_.end(), is_scalar)) {
      e_.fail(concat("'", callee.name, "' takes and returns only scalars"));
    }
    const Value words = e_.slot(most * sizeof(Word));
    e_.line("store [", most, " x i64] zeroinitializer, ", words);
    for (std::size_t i = results_.size(); i < sizes_.size(); ++i) {
      const Value argument = e_.resize(e_.load(integer(8 * sizes_[i]), pointers_[i], ", align 1"), 64);
      e_.store(argument, e_.offset(words, (i - results_.size()) * sizeof(Word)));
    }
    e_.traits.impure = true;
    const Value host_function = constant(pointer, reinterpret_cast<std::uintptr_t>(callee.host_function));
    const Value result = callee.host_function ? e_.call(i64, concat(Untyped{host_function}), {&words, 1})
                                              : e_.service(i64, callee.service, e_.add_site(), {words});
    if (!results_.empty()) e_.store(e_.resize(result, 8 * sizes_[0]), pointers_[0], ", align 1");
  }

  Emitter& e_;
  const Operand* target_ = nullptr;
  std::span<const Operand> results_;
  std::vector<Value> pointers_;
  std::vector<std::uint64_t> sizes_;
};

/// A thread that exits on purpose, as one that raises does, has skipped no barrier.
void exit_thread(Emitter& e) {
  if (e.function().is_kernel) {
    e.forget_skipped_barriers();
    return e.leave();
  }
  e.needs_fiber();
  e.service(nothing, "exit_thread", e.add_site());
  e.line("unreachable");
}

void no_effect(Emitter& e) { e.ignore_rest(); }

constexpr Rule rules[] = {
    {"bra", [](Emitter& e) { e.take("uni"), e.jump(e.edge(e.operand(0))); }},
    {"brx", branch_by_index},
    {"call", [](Emitter& e) { Call(e).emit(); }},
    {"ret", [](Emitter& e) { e.take("uni"), e.leave(); }},
    {"exit", exit_thread},
    {"trap", [](Emitter& e) { e.stop(Stop::trap), e.line("unreachable"); }},
    {"brkpt", [](Emitter& e) { e.stop(Stop::breakpoint); }},
    {"pmevent", no_effect},
    {"setmaxnreg", no_effect},
    {"griddepcontrol", no_effect},
    {"prefetch", no_effect},
    {"prefetchu", no_effect},
    {"applypriority", no_effect},
    {"discard", no_effect},
    {"createpolicy", [](Emitter& e) { no_effect(e), e.write(word(0)); }},
};

}  // namespace

std::span<const Rule> control_rules() { return rules; }

}  // namespace cupola::cpu::translate
