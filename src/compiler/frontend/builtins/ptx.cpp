// Inline PTX, and the instructions of clusters, mbarriers and bulk copies.
#include <algorithm>
#include <array>

#include "compiler/foreign_code.hpp"
#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/tracing.hpp"

namespace cupola::compiler {
namespace {

bool is_address(const Value& value) {
  return value.is(Kind::array) || value.is(Kind::pointer) || value.is(Kind::record) || value.is(Kind::tensor_map);
}

const Type& constraint_type(char letter) {
  switch (letter) {
    case 'b':
      return boolean;
    case 'h':
      return int16;
    case 'r':
      return int32;
    case 'l':
    case 'n':
      return int64;
    case 'f':
      return float32;
    case 'd':
      return float64;
    default:
      fail("unknown constraint '", letter, "' in inline_ptx(); use one of b, h, r, l, f, d and n");
  }
}

Reg input_operand(Scope& e, char letter, const Value& given) {
  const Type& type = constraint_type(letter);
  if (letter == 'n') return i64(constant_integer(e, given, "an operand with the constraint 'n'"));
  if (is_address(given) && letter == 'l') return e.reinterpret(given.reg(), Repr::i64);
  if (is_address(given) && letter == 'r') return e.address_in(Space::shared, given.reg());
  const Value value = operand(e, given);
  // A 16-bit float has no letter of its own, and travels as its bits.
  if (letter == 'h' && value.is(Kind::real) && bit_width(value.reg().repr) == 16)
    return e.reinterpret(value.reg(), Repr::i16);
  return convert(e, value, type).reg();
}

/// From CUDA C++'s "%0" and "%%" to LLVM's notation, in which the results are numbered first.
std::string translate_format(std::string_view text, const std::vector<std::size_t>& numbers) {
  std::string out;
  const auto is_digit = [&](std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && is_digit(i + 1)) {
      std::size_t index = 0;
      while (is_digit(i + 1) && index < numbers.size()) index = index * 10 + (text[++i] - '0');
      if (index >= numbers.size()) fail("inline_ptx() has no operand %", index);
      out += concat("${", numbers[index], "}");
    } else {
      out += text[i] == '$' ? "$$" : std::string(1, text[i]);
      if (text.substr(i).starts_with("%%")) ++i;
    }
  }
  return out;
}

Value inline_ptx(Call& c) {
  const Values pairs = c[1].members();
  if (!c[0].is(Kind::text)) fail_not_constant("the text of inline_ptx()");
  if (pairs.size() % 2 != 0) fail("inline_ptx() takes its operands in pairs: a constraint, then a value or a type");
  if (!c.e.muted) c.e.module.add_foreign_code(ptx_instructions(c[0].type->label));
  const auto is_result = [](const Value& v) {
    return v.type->label.starts_with('=') || v.type->label.starts_with('+');
  };
  std::size_t result_count = 0;
  for (std::size_t i = 0; i < pairs.size(); i += 2) result_count += is_result(pairs[i]);
  std::vector<std::string> outputs, inputs;
  std::vector<std::size_t> numbers;
  std::vector<Type> results;
  Regs arguments;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    const std::string& constraint = pairs[i].type->label;
    if (!pairs[i].is(Kind::text) || constraint.size() != 1U + is_result(pairs[i])) {
      fail("a constraint of inline_ptx() is a constant such as \"r\", \"=f\" or \"+l\", not ", pairs[i].type);
    }
    numbers.push_back(is_result(pairs[i]) ? outputs.size() : result_count + inputs.size());
    if (constraint[0] != '=') {
      inputs.push_back(constraint[0] == '+' ? concat(outputs.size()) : constraint);
      arguments.push_back(input_operand(c.e, constraint.back(), pairs[i + 1]));
    }
    if (!is_result(pairs[i])) continue;
    outputs.push_back(concat("=", constraint.back()));
    results.push_back(constraint_type(constraint.back()));
  }
  outputs.insert(outputs.end(), inputs.begin(), inputs.end());
  const Type all = tuple_type(results);
  Values values =
      Value{all, c.e.assembly(translate_format(c[0].type->label, numbers), join(outputs, ","), all->parts, arguments)}
          .members();
  // A result takes the type of the class or value given for it, when that has the register's width.
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    const Type wanted = plain(pairs[i + 1].type.is(Role::type) ? pairs[i + 1].type.element() : pairs[i + 1].type);
    if (!is_result(pairs[i]) || !wanted.is_ordered()) continue;
    Value& value = values[numbers[i / 2]];
    const bool fits = bit_width(wanted.repr()) == bit_width(value.reg().repr);
    const bool same_sort = wanted.is(Kind::real) == value.is(Kind::real) || value.reg().repr == Repr::i16;
    if (fits && same_sort) value = scalar(wanted, c.e.reinterpret(value.reg(), wanted.repr()));
  }
  return values.empty() ? Value() : values.size() == 1 ? values[0] : tuple_value(values);
}

struct Instruction {
  std::string_view name, parameters;
  /// A letter for each parameter: s for a shared address, g for a global one, l for a generic one, r for an int32.
  std::string_view operands;
  std::string_view text;
  unsigned capability = 90;
  char result = 0;  ///< b for a boolean and r for an int32. The result is $0.
};

constexpr Instruction instructions[] = {
    {"cuda.intrin.elect_sync", "", "", "{ .reg .b32 lane; elect.sync lane|$0, 0xffffffff; }", 90, 'b'},
    {"cuda.intrin.elect_sync_mask", "mask", "r", "{ .reg .b32 lane; elect.sync lane|$0, $1; }", 90, 'b'},
    {"cuda.intrin.block_idx_in_cluster", "", "", "mov.u32 $0, %clusterid.x;", 90, 'r'},
    {"cuda.intrin.cluster_ctarank", "", "", "mov.u32 $0, %cluster_ctarank;", 90, 'r'},
    {"cuda.intrin.cluster_arrive", "", "", "barrier.cluster.arrive;"},
    {"cuda.intrin.cluster_arrive_relaxed", "", "", "barrier.cluster.arrive.relaxed;"},
    {"cuda.intrin.cluster_wait", "", "", "barrier.cluster.wait;"},
    {"cuda.intrin.mbarrier_init", "mbarrier count", "sr", "mbarrier.init.shared.b64 [$0], $1;", 80},
    {"cuda.intrin.fence_mbarrier_init", "", "", "fence.mbarrier_init.release.cluster;\n\tfence.proxy.async;"},
    {"cuda.intrin.fence_proxy_async", "", "", "fence.proxy.async;"},
    {"cuda.intrin.mbarrier_arrive", "mbarrier", "s", "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [$0]; }",
     80},
    {"cuda.intrin.mbarrier_arrive_expect_tx", "mbarrier size", "sr",
     "{ .reg .b64 state; mbarrier.arrive.expect_tx.shared.b64 state, [$0], $1; }"},
    {"cuda.intrin.mbarrier_test_phase", "mbarrier phase", "sr", "mbarrier.try_wait.parity.shared.b64 $0, [$1], $2;", 90,
     'b'},
    {"cuda.intrin.cp_async_bulk_load", "destination source mbarrier size", "sgsr",
     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], $3, [$2];"},
    {"cuda.intrin.cp_async_bulk_store", "destination source size", "gsr",
     "fence.proxy.async;\n\tcp.async.bulk.global.shared::cta.bulk_group [$0], [$1], $2;\n\t"
     "cp.async.bulk.commit_group;\n\tcp.async.bulk.wait_group 0;"},
    {"cuda.intrin.cp_async_bulk_tensor_2d", "destination tensor_map x y mbarrier", "slrrs",
     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {$2, $3}], [$4];"},
    {"cuda.intrin.breakpoint", "", "", "brkpt;", 0},
};

Value instruction(Call& c) {
  Scope& e = c.e;
  const Instruction& found = instructions[c.details.row];
  e.require_capability(found.capability, c.name);
  std::vector<std::string> constraints;
  if (found.result) constraints.push_back(concat("=", found.result));
  Regs arguments;
  for (std::size_t i = 0; i < found.operands.size(); ++i) {
    const char letter = found.operands[i];
    if (is_address(c[i]) == (letter == 'r')) c.refuse();
    arguments.push_back(letter == 'g' ? e.address_in(Space::global, c[i].reg())
                                      : input_operand(e, letter == 'l' ? 'l' : 'r', c[i]));
    constraints.emplace_back(letter == 'g' || letter == 'l' ? "l" : "r");
  }
  const Type result = found.result ? constraint_type(found.result) : Type();
  return {result, e.assembly(found.text, join(constraints, ","), result->parts, arguments)};
}

Value wait_for_phase(Call& c) {
  c.e.loop_while(
      {}, [&](const Regs&) { return c.e.bit_not(c.e.apply("cuda.intrin.mbarrier_test_phase", c.arguments).reg()); },
      [](const Regs&) { return Regs(); });
  return {};
}

/// The same place in the shared memory of another block of the cluster.
Value map_to_block(Call& c) {
  Scope& e = c.e;
  e.require_capability(90, c.name);
  if (!is_address(c[0])) c.refuse();
  Value mapped{c[0].type, c[0].parts};
  const Reg rank = input_operand(e, 'r', c[1]);
  const Reg address =
      e.assembly("mapa.u64 $0, $1, $2;", "=l,l,r", {Repr::i64}, {input_operand(e, 'l', c[0]), rank}, true)[0];
  mapped.parts[0] = e.reinterpret(address, Repr::ptr);
  return mapped;
}

Value stop_thread(Call& c) {
  lower_breakpoint(c.e);
  return {};
}

constexpr Builtin others[] = {
    {"breakpoint", "", stop_thread},
    {"cuda.inline_ptx", "format_string *args", inline_ptx},
    {"cuda.intrin.mbarrier_try_wait", "mbarrier phase", wait_for_phase},
    {"cuda.intrin.mapa", "array block", map_to_block},
};

constexpr auto table = [] {
  std::array<Builtin, std::size(instructions) + std::size(others)> all{};
  std::ranges::copy(others, all.begin() + std::size(instructions));
  for (std::size_t row = 0; row < std::size(instructions); ++row) {
    all[row] = {instructions[row].name, instructions[row].parameters, instruction, {.row = row}};
  }
  return all;
}();

}  // namespace

constexpr std::span<const Builtin> ptx_builtins = table;

}  // namespace cupola::compiler
