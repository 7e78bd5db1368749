// The emitter's text, memory, calls and control flow. Its arithmetic is in scalars.cpp.
#include "compiler/frontend/emit/emitter.hpp"

#include <utility>

namespace cupola::compiler {
namespace {

std::string pointer_spelling(Space space) { return concat("!llvm.ptr<", static_cast<int>(space), ">"); }

}  // namespace

std::string_view spelling(Repr repr) {
  constexpr std::string_view names[] = {"i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "!llvm.ptr"};
  if (!is_tile(repr)) return names[static_cast<int>(repr)];
  static const auto tiles = [&] {
    std::vector<std::string> all;
    for (unsigned bits = 0; bits <= max_tile_bits; ++bits) {
      for (const std::string_view name : names) all.push_back(concat("vector<", 1 << bits, "x", name, ">"));
    }
    return all;
  }();
  return tiles[tile_bits(repr) * std::size(names) + static_cast<unsigned>(element_of(repr))];
}

std::vector<Repr> reprs_of(const Regs& regs) {
  std::vector<Repr> reprs;
  reprs.reserve(regs.size());
  for (const Reg& reg : regs) reprs.push_back(reg.repr);
  return reprs;
}

std::string result_spelling(const std::vector<Repr>& results) {
  return results.size() > 1 ? concat("!llvm.struct<(", join(results, ", "), ")>") : join(results, "");
}

void Emitter::define_early(const std::string& operation) {
  prologue_ += concat("  ", operation, location_.empty() ? "" : " loc(unknown)", "\n");
}

std::string Emitter::materialise(const Reg& reg) {
  std::string id = concat("%c", next_id_++);
  const auto define = [&](std::string_view suffix, const std::string& text) {
    define_early(concat(id, suffix, " = ", text));
  };
  const auto constant = [&](const auto& number, Repr repr) {
    return is_tile(repr) ? concat("arith.constant dense<", number, "> : ", repr)
                         : concat("arith.constant ", number, " : ", repr);
  };
  if (reg.form == Reg::Form::global) {
    const std::string type = pointer_spelling(module.global(reg.bits).space);
    define("_", concat("llvm.mlir.addressof @", module.use_global(reg.bits), " : ", type));
    define("", concat("llvm.addrspacecast ", id, "_ : ", type, " to !llvm.ptr"));
  } else if (reg.repr == Repr::ptr && reg.bits == 0) {
    define("", "llvm.mlir.zero : !llvm.ptr");
  } else if (reg.repr == Repr::ptr) {
    define("_", concat("arith.constant ", reg.bits, " : i64"));
    define("", concat("llvm.inttoptr ", id, "_ : i64 to !llvm.ptr"));
  } else if (element_of(reg.repr) == Repr::f64) {
    define("", constant(hex(reg.bits), reg.repr));
  } else if (is_float(reg.repr)) {
    const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(reg.real()));
    const Repr wide = with_element(reg.repr, Repr::f32);
    define(reg.repr == wide ? "" : "_", constant(hex(single), wide));
    if (reg.repr != wide) define("", concat("arith.truncf ", id, "_ : ", wide, " to ", reg.repr));
  } else {
    define("", constant(reg.bits, reg.repr));
  }
  return id;
}

std::string Emitter::name(const Reg& reg) {
  if (muted) return {};
  if (reg.form == Reg::Form::dynamic) return concat("%", reg.bits);
  std::string& id = constants_[{reg.repr, reg.form, reg.bits}];
  if (id.empty()) id = materialise(reg);
  return id;
}

std::string Emitter::names(const Regs& regs) {
  return join(regs, ", ", [&](const Reg& reg) { return name(reg); });
}

void Emitter::write(std::string& out, std::initializer_list<Piece> text) {
  for (const Piece& piece : text) {
    if (piece.reg) {
      out += name(*piece.reg);
    } else {
      out += piece.text;
    }
  }
  out += location_;
  out += '\n';
}

Reg Emitter::op(Repr result, std::initializer_list<Piece> text) {
  const Reg reg = fresh(result);
  if (muted) return reg;
  body_ += concat("  %", reg.bits, " = ");
  write(body_, text);
  return reg;
}

void Emitter::statement(std::initializer_list<Piece> text) {
  if (muted) return;
  body_ += "  ";
  write(body_, text);
}

std::string Emitter::aggregate(std::initializer_list<Piece> text) { return name(op(Repr::ptr, text)); }

Regs Emitter::unpack(const std::string& value, const std::vector<Repr>& members) {
  const std::string type = result_spelling(members);
  Regs regs;
  for (const Repr member : members) {
    regs.push_back(op(member, {"llvm.extractvalue ", value, concat("[", regs.size(), "] : "), type}));
  }
  return regs;
}

std::string Emitter::pack(const Regs& members) {
  const std::string type = result_spelling(reprs_of(members));
  std::string value = aggregate({"llvm.mlir.poison : ", type});
  for (std::size_t i = 0; i < members.size(); ++i) {
    value = aggregate({"llvm.insertvalue ", members[i], ", ", value, concat("[", i, "] : "), type});
  }
  return value;
}

Reg Emitter::offset(Reg pointer, Reg index, std::int64_t item_size) {
  if (index.is(0)) return pointer;
  const std::string item = item_size == 1 ? "i8" : concat("!llvm.array<", item_size, " x i8>");
  return op(Repr::ptr, {"llvm.getelementptr inbounds ", pointer, "[", index, "] : (!llvm.ptr, ", index.repr,
                        ") -> !llvm.ptr, ", item});
}

Reg Emitter::load(Reg pointer, Repr repr, std::int64_t alignment) {
  if (repr == Repr::i1) return compare(Test::ne, load(pointer, Repr::i8, 1), zero(Repr::i8));
  return op(repr, {"llvm.load ", pointer, concat(" {alignment = ", alignment, " : i64} : !llvm.ptr -> "), repr});
}

void Emitter::store(Reg pointer, Reg value, std::int64_t alignment) {
  if (value.repr == Repr::i1) value = resize(value, Repr::i8, false);
  statement({"llvm.store ", value, ", ", pointer, concat(" {alignment = ", alignment, " : i64} : "), value.repr,
             ", !llvm.ptr"});
}

Reg Emitter::stack_memory(std::int64_t size, std::int64_t alignment) {
  const Reg pointer = fresh(Repr::ptr);
  if (muted) return pointer;
  const std::string one = name(i32(1));
  define_early(concat(name(pointer), " = llvm.alloca ", one, " x !llvm.array<", size, " x i8> {alignment = ", alignment,
                      " : i64} : (i32) -> !llvm.ptr"));
  return pointer;
}

Reg Emitter::address_in(Space space, Reg pointer) {
  const std::string type = pointer_spelling(space);
  const std::string specific = aggregate({"llvm.addrspacecast ", pointer, " : !llvm.ptr to ", type});
  const Repr repr = space == Space::shared ? Repr::i32 : Repr::i64;
  return op(repr, {"llvm.ptrtoint ", specific, " : ", type, " to ", repr});
}

Regs Emitter::invoke(const std::string& head, const std::vector<Repr>& results, const Regs& arguments) {
  const std::string type =
      concat(" : (", join(reprs_of(arguments), ", "), ") -> ", results.empty() ? "()" : result_spelling(results));
  if (results.size() == 1) return {op(results[0], {head, type})};
  if (results.size() > 1) return unpack(aggregate({head, type}), results);
  statement({head, type});
  return {};
}

Regs Emitter::call(std::string_view symbol, const std::vector<Repr>& results, const Regs& arguments) {
  return invoke(concat("llvm.call @", quoted(symbol), "(", names(arguments), ")"), results, arguments);
}

Regs Emitter::call_external(std::string_view symbol, const std::vector<Repr>& results, const Regs& arguments) {
  if (!muted) {
    module.declare(symbol, concat("(", join(reprs_of(arguments), ", "), ")", results.empty() ? "" : " -> ",
                                  result_spelling(results)));
  }
  return call(symbol, results, arguments);
}

Regs Emitter::intrinsic(std::string_view name, const std::vector<Repr>& results, const Regs& arguments) {
  return invoke(concat("llvm.call_intrinsic \"llvm.", name, "\"(", names(arguments), ")"), results, arguments);
}

Regs Emitter::assembly(std::string_view text, std::string_view constraints, const std::vector<Repr>& results,
                       const Regs& arguments, bool pure) {
  const std::string all = concat(constraints, pure || constraints.empty() ? "" : ",", pure ? "" : "~{memory}");
  return invoke(concat("llvm.inline_asm ", pure ? "" : "has_side_effects ", quoted(text), ", ", quoted(all), " ",
                       names(arguments)),
                results, arguments);
}

std::vector<Repr> Emitter::outline(const std::string& symbol, const Frame& where, const std::vector<Repr>& parameters,
                                   Callback<Regs(const Regs&)> body) {
  auto outer = std::tuple(std::exchange(prologue_, {}), std::exchange(body_, {}), std::exchange(constants_, {}));
  const Regs received = label(parameters).parameters, results = body(received);
  give_back(results);
  if (!muted && module.lacks(symbol)) {
    const auto declare = [&](const Reg& reg) { return concat(name(reg), ": ", reg.repr); };
    module.add_definition(concat("llvm.func internal @", quoted(symbol), "(", join(received, ", ", declare), ") -> ",
                                 result_spelling(reprs_of(results)), " {\n", prologue_, body_, "} loc(", quoted(symbol),
                                 "(", quoted(where.file), ":", where.position.line, ":0))\n"));
  }
  std::tie(prologue_, body_, constants_) = std::move(outer);
  return reprs_of(results);
}

Label Emitter::label(const std::vector<Repr>& parameters) {
  Label made{next_id_++};
  for (const Repr repr : parameters) made.parameters.push_back(fresh(repr));
  return made;
}

void Emitter::place(const Label& label) {
  if (muted) return;
  const auto declare = [&](const Reg& reg) { return concat(name(reg), ": ", reg.repr); };
  body_ += concat("^b", label.id);
  if (!label.parameters.empty()) body_ += concat("(", join(label.parameters, ", ", declare), ")");
  body_ += ":\n";
}

std::string Emitter::successor(const Label& target, const Regs& arguments) {
  if (muted || arguments.empty()) return concat("^b", target.id);
  return concat("^b", target.id, "(", names(arguments), " : ", join(reprs_of(arguments), ", "), ")");
}

void Emitter::jump(const Label& target, const Regs& arguments) { statement({"cf.br ", successor(target, arguments)}); }

void Emitter::branch(Reg condition, const Label& yes, const Regs& yes_arguments, const Label& no,
                     const Regs& no_arguments) {
  statement({"cf.cond_br ", condition, ", ", successor(yes, yes_arguments), ", ", successor(no, no_arguments)});
}

void Emitter::give_back(const Regs& results) {
  if (results.empty()) return statement({"llvm.return"});
  const std::string value = results.size() == 1 ? name(results[0]) : pack(results);
  statement({"llvm.return ", value, " : ", result_spelling(reprs_of(results))});
}

Regs Emitter::choose(Reg condition, Callback<Regs()> yes, Callback<Regs()> no) {
  if (condition.known()) return condition.bits ? yes() : no();
  const Label first = label(), second = label();
  branch(condition, first, {}, second, {});
  place(first);
  const Regs results = yes();
  const Label after = label(reprs_of(results));
  jump(after, results);
  place(second);
  jump(after, no());
  place(after);
  return after.parameters;
}

void Emitter::when(Reg condition, Callback<void()> body) {
  if (condition.is(0)) return;
  if (condition.is(1)) return body();
  const Label inside = label(), after = label();
  branch(condition, inside, {}, after, {});
  place(inside);
  body();
  jump(after);
  place(after);
}

Regs Emitter::loop_while(const Regs& initial, Callback<Reg(const Regs&)> condition, Callback<Regs(const Regs&)> body) {
  const Label head = label(reprs_of(initial)), inside = label(), after = label();
  jump(head, initial);
  place(head);
  branch(condition(head.parameters), inside, {}, after, {});
  place(inside);
  jump(head, body(head.parameters));
  place(after);
  return head.parameters;
}

Reg Emitter::range_continues(Reg current, Reg stop, Reg step) {
  if (current.known() && stop.known() && (step.known() || current.bits == stop.bits)) {
    return compare(step.bits > 0 ? Test::lt : Test::gt, current, stop);
  }
  return op(Repr::i1, {"kernel.range_continues ", current, " to ", stop, " step ", step});
}

Reg Emitter::range_next(Reg current, Reg stop, Reg step) {
  if (std::int64_t sum = 0; current.known() && step.known()) {
    return __builtin_add_overflow(current.bits, step.bits, &sum) ? stop : i64(sum);
  }
  return op(Repr::i64, {"kernel.range_next ", current, " to ", stop, " step ", step});
}

void Emitter::loop(Reg count, Callback<void(Reg)> body) {
  if (count.is(1)) return body(i64(0));
  loop_while(
      {i64(0)}, [&](const Regs& state) { return range_continues(state[0], count, i64(1)); },
      [&](const Regs& state) {
        body(state[0]);
        return Regs{range_next(state[0], count, i64(1))};
      });
}

}  // namespace cupola::compiler
