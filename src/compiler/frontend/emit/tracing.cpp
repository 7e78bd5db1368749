#include "compiler/frontend/emit/tracing.hpp"

#include <algorithm>
#include <utility>

#include "support/trace.hpp"

namespace cupola::compiler {
namespace {

using Event = TraceEvent::Kind;

/// The function has a body, so that the assembler and a GPU take the code too.
void report(Scope& e, TraceEvent event, Regs words = {}) {
  words.resize(trace_words, i64(0));
  words.insert(words.begin(), i64(static_cast<std::int64_t>(event.pack())));
  if (e.module.lacks(trace_symbol)) {
    std::vector<std::string> parameters;
    while (parameters.size() < words.size()) parameters.push_back(concat("%word", parameters.size(), ": i64"));
    e.module.add_definition(concat("llvm.func internal @", trace_symbol, "(", join(parameters, ", "),
                                   R"() attributes {convergent, no_inline} {
  llvm.inline_asm has_side_effects "", "~{memory}" : () -> ()
  llvm.return
}
)"));
  }
  e.call(trace_symbol, {}, words);
}

Reg as_word(Scope& e, Reg part) {
  const Repr bits = integer_repr(bit_width(in_memory(part.repr)));
  // The mark lets a product be fused with its sums, as it is where nobody watches.
  if (is_float(part.repr)) part = e.op(bits, {"llvm.bitcast ", part, " {kernel.watches} : ", part.repr, " to ", bits});
  return part.repr == Repr::ptr ? e.reinterpret(part, Repr::i64) : e.resize(part, Repr::i64, false);
}

template <class Item, class Key, class Projection = std::identity>
std::uint32_t number_in(std::vector<Item>& items, const Key& key, Projection projection = {}) {
  const auto number = std::ranges::find(items, key, projection) - items.begin();
  if (number == std::ssize(items)) items.push_back(Item{key});
  return static_cast<std::uint32_t>(number);
}

bool is_traced(const Scope& e) { return e.module.trace != nullptr && e.module.trace->is_on; }

}  // namespace

Tracer::Tracer(Scope& e, const Function& function)
    : e_(e), function_(function), trace_(is_traced(e) && !function.library ? e.module.trace : nullptr) {}

void Tracer::enter() {
  if (!trace_) return;
  routine_ = number_in(trace_->routines, &function_, &Trace::Routine::function);
  report(e_, {Event::enter, routine_});
}

void Tracer::reach(int line) {
  if (!trace_ || std::exchange(line_, line) == line) return;
  trace_->routines[routine_].lines.insert(line);
  report(e_, {Event::line, static_cast<std::uint32_t>(line)});
}

void Tracer::assign(int variable, const Value& value) {
  if (!trace_) return;
  TraceEvent event{Event::assign, number_in(trace_->types, value.type), static_cast<std::uint32_t>(variable)};
  auto next = value.parts.begin();
  do {
    Regs words;
    while (next != value.parts.end() && words.size() < trace_words) words.push_back(as_word(e_, *next++));
    report(e_, event, std::move(words));
    event.kind = Event::extend;
  } while (next != value.parts.end());
}

void Tracer::leave(const Value& result) {
  if (!trace_) return;
  assign(static_cast<int>(function_.variables.size()), result);
  report(e_, {Event::leave});
}

void lower_breakpoint(Scope& e) {
  if (e.muted) return;
  Trace& trace = *e.module.trace;
  trace.has_breakpoint = true;
  if (trace.breakpoints == Breakpoints::trap) e.apply("cuda.intrin.breakpoint", {});
  if (trace.breakpoints != Breakpoints::prompt || !trace.is_on) return;
  // That the user asks for a way to fail also makes each launch wait for its end, and a wait is what shows the prompt.
  if (trace.quit_site == 0) trace.quit_site = e.module.add_error({nullptr, "BdbQuit", true}, {""}, e.where());
  report(e, {Event::breakpoint});
}

void trace_raise(Scope& e) {
  if (is_traced(e)) report(e, {Event::raise});
}

}  // namespace cupola::compiler
