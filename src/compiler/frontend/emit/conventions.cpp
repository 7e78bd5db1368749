#include "compiler/frontend/emit/conventions.hpp"

#include "compiler/foreign_code.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/types/abi.hpp"
#include "compiler/llvm/attached.hpp"

namespace cupola::compiler {
namespace {

Reg from_outside(Scope& e, Reg reg, Repr wanted) {
  return wanted == Repr::i1 ? e.compare(Test::ne, reg, zero(Repr::i8)) : reg;
}

std::string by_value(const EntryParameter& parameter) {
  return concat(" {llvm.align = ", parameter.alignment, " : i64, llvm.byval = !llvm.array<", parameter.size,
                " x i8>, nvvm.grid_constant}");
}

/// The scalars that stand for `value` in Numba-CUDA's conventions.
void flatten_for_numba(Scope& e, const Value& value, Regs& out) {
  if (value.type.is_aggregate()) {
    for (const Value& member : value.members()) flatten_for_numba(e, member, out);
  } else if (value.is(Kind::array)) {
    const ArrayView array = ArrayView(value).strided(e);
    out.insert(out.end(), {zero(Repr::ptr), zero(Repr::ptr), array.size(e), i64(size_of(array.element)), array.data});
    out.insert(out.end(), array.shape.begin(), array.shape.end());
    out.insert(out.end(), array.strides.begin(), array.strides.end());
  } else {
    for (const Reg& part : value.parts) out.push_back(e.resize(part, in_memory(part.repr), false));
  }
}

Values convert_arguments(Scope& e, std::string_view name, const Signature& signature, const Values& arguments) {
  if (arguments.size() != signature.parameters.size()) {
    fail(name, "() takes (", join(signature.parameters, ", "), "), not ", describe(arguments));
  }
  Values converted;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    converted.push_back(convert(e, arguments[i], signature.parameters[i]));
  return converted;
}

void end_thread_if(Scope& e, Reg condition) {
  if (e.muted) return;
  const Label ending = e.label(), fine = e.label();
  e.branch(condition, ending, {}, fine, {});
  e.place(ending);
  e.intrinsic("nvvm.exit", {}, {});
  e.statement({"llvm.unreachable"});
  e.place(fine);
}

Regs call_attached(Scope& e, const Snippet& callee, std::vector<Repr> results, const Regs& arguments) {
  results.insert(results.begin(), Repr::i32);
  if (!e.muted && e.module.lacks(callee.symbol)) {
    const std::string texts = join(callee.modules, ", ", [](const std::string& text) { return quoted(text); });
    e.module.add_definition(concat("llvm.func @", callee.symbol, "(", join(reprs_of(arguments), ", "), ") -> ",
                                   result_spelling(results), " attributes {", attached_attribute, " = [", texts,
                                   "]}\n"));
    for (const std::string& text : callee.modules) e.module.add_foreign_code(mlir_instructions(text));
  }
  Regs parts = e.call(callee.symbol, results, arguments);
  const Reg status = parts.front();
  parts.erase(parts.begin());
  // As with arrays, an index out of bounds is reported on request. Programs count on it to end their spare threads.
  if (callee.is_subscript && !callee.exceptions.empty() && !e.options.debug && !e.options.boundscheck) {
    end_thread_if(e, e.compare(Test::ne, status, i32(0)));
    return parts;
  }
  for (std::int64_t i = 0; const auto& [exception, message] : callee.exceptions) {
    e.raise_if(e.compare(Test::eq, status, i32(++i)), Raised{exception, "", true}, {message});
  }
  return parts;
}

}  // namespace

void ParameterList::add(Reg parameter, std::string_view attributes) {
  declarations_.push_back(concat(e_.name(parameter), ": ", parameter.repr, attributes));
}

Reg ParameterList::add(Repr repr, std::string_view attributes) {
  const Reg parameter = e_.fresh(repr);
  add(parameter, attributes);
  return parameter;
}

Value ParameterList::receive(const Type& type, Convention convention) {
  Lowered& lowered = e_.module.lowered;
  Value value{type};
  for (const EntryParameter& parameter : entry_parameters(type, convention)) {
    const auto index = static_cast<unsigned>(declarations_.size());
    if (convention == Convention::launch && parameter.array)
      lowered.arrays.emplace_back(*parameter.array).pointer = index;
    if (convention == Convention::launch && parameter.is_integer) lowered.integers.push_back({index, parameter.size});
    const bool is_flag = parameter.is_part && type->parts[value.parts.size()] == Repr::i1;
    if (convention == Convention::launch && is_flag) lowered.flags.push_back(index);
    const Reg received = add(parameter.repr, parameter.is_by_value ? by_value(parameter) : "");
    if (parameter.is_part) value.parts.push_back(from_outside(e_, received, type->parts[value.parts.size()]));
  }
  return value;
}

std::vector<Repr> entry_results(const Type& result, Convention convention) {
  if (convention == Convention::numba_device) return {Repr::i32};
  std::vector<Repr> results;
  for (const Repr part : result->parts) results.push_back(in_memory(part));
  return results;
}

void return_from_entry(Scope& e, const Value& value, Convention convention, Reg slot) {
  if (convention == Convention::numba_device) {
    if (!value.parts.empty()) {
      const Value inner = value.is(Kind::optional) ? present(e, value) : value;
      store(e, ArrayView(slot, inner.type, {}).first(), inner);
    }
    constexpr std::int64_t returned_none = -2;
    return e.give_back({value.is(Kind::optional) ? e.select(value.reg(), i32(0), i32(returned_none)) : i32(0)});
  }
  Regs results;
  for (const Reg& part : value.parts) results.push_back(e.resize(part, in_memory(part.repr), false));
  e.give_back(results);
}

Value call_external(Scope& e, const External& callee, const Values& arguments) {
  const Type result = callee.signature.result.value_or(Type());
  Regs flat;
  for (const Value& argument : convert_arguments(e, callee.symbol, callee.signature, arguments)) {
    flatten_for_numba(e, argument, flat);
  }
  if (!e.muted && callee.cooperative) e.module.lowered.cooperative = true;
  if (!callee.returns_status) {
    Value value{result, e.call_external(callee.symbol, entry_results(result, Convention::c_device), flat)};
    for (std::size_t i = 0; i < value.parts.size(); ++i)
      value.parts[i] = from_outside(e, value.parts[i], result->parts[i]);
    return value;
  }
  const bool returns = !result->parts.empty();
  flat.insert(flat.begin(), e.stack_memory(returns ? size_of(result) : 8, 16));
  const Reg status = e.call_external(callee.symbol, {Repr::i32}, flat)[0];
  if (e.options.debug) {
    e.raise_if(e.compare(Test::gt, status, i32(0)), "RuntimeError", concat(callee.symbol, "() failed with status {}"),
               {e.resize(status, Repr::i64, true)});
  }
  return returns ? load(e, ArrayView(flat[0], result, {}).first()) : static_value(result);
}

Value call_snippet(Scope& e, const Snippet& callee, const Values& arguments) {
  const Type result = callee.signature.result.value_or(Type());
  Regs flat;
  for (const Value& argument : convert_arguments(e, "the intrinsic", callee.signature, arguments)) {
    flat.insert(flat.end(), argument.parts.begin(), argument.parts.end());
  }
  if (!callee.modules.empty()) return {result, call_attached(e, callee, result->parts, flat)};
  if (!e.muted && e.module.lacks(callee.symbol)) {
    e.module.add_definition(callee.text + "\n");
    e.module.add_foreign_code(mlir_instructions(callee.text));
  }
  if (!callee.func_dialect) return {result, e.call(callee.symbol, result->parts, flat)};
  Value value{result};
  for (const Repr part : result->parts) value.parts.push_back(e.fresh(part));
  e.statement({e.names(value.parts), value.parts.empty() ? "" : " = ", "func.call @", callee.symbol, "(", e.names(flat),
               ") : (", join(reprs_of(flat), ", "), ") -> (", join(result->parts, ", "), ")"});
  return value;
}

}  // namespace cupola::compiler
