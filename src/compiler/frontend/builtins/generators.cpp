#include "compiler/frontend/builtins/generators.hpp"

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"

namespace cupola::compiler {
namespace {

Value fold(Scope& e, const Value& closure, const Value& source, std::string_view step, const Value& start) {
  Values captures = closure.member(0).members();
  captures.insert(captures.end(), {static_value(text_type(step)), start});
  return e.apply(compose(*closure.type, {tuple_value(captures), closure.member(1)}), {{source}});
}

Value fold(Call& c, const Value& start) { return fold(c.e, c[0].member(0), c[0].member(1), c.details.target, start); }

template <std::int64_t neutral>
Value total(Call& c) {
  Value result = fold(c, c.has(1) ? c[1] : scalar(weak(int64), i64(neutral)));
  result.type = c.e.adopt(result.type);
  return result;
}

Value extreme(Call& c) {
  const Value best = fold(c, Value());
  const Reg is_empty = best.is(Kind::optional) ? c.e.bit_not(best.reg()) : bit(best.is(Kind::none));
  if (is_empty.is(1)) fail("an empty sequence has no least or greatest item");
  c.e.raise_if(is_empty, "ValueError", "an empty sequence has no least or greatest item");
  return present(c.e, best);
}

Value step(Call& c) {
  Scope& e = c.e;
  const std::string& name = c[1].type->label;
  const Value &item = c[0], &so_far = c[2];
  if (gathers_items(c[1])) return e.apply("tuple.join", {so_far, tuple_value({item})});
  if (name == "any" || name == "all") return truth_value(truth(e, item));
  if (name != "min" && name != "max") return e.apply(name, {so_far, item});
  if (so_far.is(Kind::none)) return item;
  if (!so_far.is(Kind::optional)) return e.apply(name, {tuple_value({so_far, item})});
  const Value held{so_far.type.element(), Regs(so_far.parts.begin() + 1, so_far.parts.end())};
  return e.apply(name, {tuple_value({e.apply("cuda.selp", {truth_value(so_far.reg()), held, item}), item})});
}

Value done(Call& c) {
  const std::string& name = c[0].type->label;
  return truth_value(name == "any" ? c[1].reg() : name == "all" ? c.e.bit_not(c[1].reg()) : bit(false));
}

constexpr Builtin table[] = {
    {"generator.step", "item step total", step},
    {"generator.done", "step total", done},
    {"generator:sum", "iterable start?", total<0>, {.target = "operator.add"}},
    {"generator:math.prod", "iterable start?", total<1>, {.target = "operator.mul"}},
    {"generator:any", "iterable", [](Call& c) { return fold(c, truth_value(bit(false))); }, {.target = "any"}},
    {"generator:all", "iterable", [](Call& c) { return fold(c, truth_value(bit(true))); }, {.target = "all"}},
    {"generator:min", "iterable", extreme, {.target = "min"}},
    {"generator:max", "iterable", extreme, {.target = "max"}},
};

}  // namespace

constexpr std::span<const Builtin> generator_builtins = table;

bool gathers_items(const Value& step) { return step.type->label == "gather"; }

Value generated_items(Scope& e, const Value& closure, const Value& source) {
  return fold(e, closure, source, "gather", tuple_value({}));
}

}  // namespace cupola::compiler
