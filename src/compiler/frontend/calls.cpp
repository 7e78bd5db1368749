// The interpreter's calls: of builtins, overloads, closures and other Python functions.
#include <algorithm>
#include <functional>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/formatting.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/emit/conventions.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/interpreter.hpp"
#include "compiler/frontend/tiles/language.hpp"
#include "compiler/frontend/types/signatures.hpp"

namespace cupola::compiler {
namespace {

Options inherit(const Options& caller, const Function& callee) {
  const Options& own = callee.options;
  const bool checked = !callee.library;
  return {.fastmath = caller.fastmath || own.fastmath,
          .debug = checked && (caller.debug || own.debug),
          .lineinfo = caller.lineinfo,
          .boundscheck = caller.boundscheck || own.boundscheck,
          .weak_scalars = caller.weak_scalars || own.weak_scalars,
          .numpy_rules = caller.numpy_rules || own.numpy_rules};
}

/// Among equals, the first. A launch refuses to choose.
const Signature& best_signature(const Function& function, const Values& arguments) {
  std::vector<std::vector<Type>> lists;
  for (const Signature& signature : function.declared) lists.push_back(signature.parameters);
  if (const auto best = best_signatures(types_of(arguments), lists); !best.empty()) return function.declared[best[0]];
  const auto show = [](const Signature& signature) { return concat("(", join(signature.parameters, ", "), ")"); };
  fail("no signature of ", function.name, "() takes ", describe(arguments), "; it is declared for ",
       join(function.declared, " and ", show));
}

bool has_constants(const Value& value) {
  return std::any_of(value.parts.begin(), value.parts.end(),
                     [](const Reg& part) { return part.form != Reg::Form::dynamic || part.whole; });
}

}  // namespace

Value Interpreter::apply(const Value& callee, Arguments arguments) {
  const Type& type = callee.type;
  if (type.is(Kind::closure)) return call_closure(callee, arguments);
  if (type.is(Kind::method)) {
    arguments.values.insert(arguments.values.begin(), callee.member(1));
    return apply(callee.member(0), std::move(arguments));
  }
  if (const auto method = type.has_class() ? host.member(type, "__call__") : std::nullopt) {
    arguments.values.insert(arguments.values.begin(), callee);
    return apply(static_value(method->callee), std::move(arguments));
  }
  if (!type.is(Kind::object)) fail("a value of type ", type, " cannot be called");
  switch (type->role) {
    case Role::builtin:
      return call_builtin(callee, arguments);
    case Role::type:
      arguments.values.insert(arguments.values.begin(), callee);
      return apply(builtin_value("cast"), std::move(arguments));
    case Role::function:
      return call_function(host.function(type->object), arguments);
    case Role::overloaded:
      if (auto result = call_overload(type, arguments)) return *std::move(result);
      fail("no implementation of ", type, " takes ", describe(arguments.values),
           arguments.keywords.empty() ? "" : " with the keywords ", join(arguments.keywords, ", "));
    case Role::external:
      if (!arguments.keywords.empty()) fail(type, " takes no keyword arguments");
      if (!muted) module.externals.push_back(type->object);
      return compiler::call_external(*this, host.external(type->object), arguments.values);
    case Role::named_tuple:
    case Role::frozen_class:
    case Role::mutable_class:
      return construct(type, arguments);
    case Role::exception:
      if (std::all_of(arguments.values.begin(), arguments.values.end(), std::mem_fn(&Value::fixed))) {
        return call_in_host(callee, arguments);
      }
      if (!arguments.keywords.empty()) fail_not_constant("an argument of an exception with keywords");
      return formatted_exception(*this, callee, arguments.values);
    case Role::other:
      if (is_tiled() && host.attribute(type->object, "__members__")) return call_in_host(callee, arguments);
      return call_other(callee, arguments);
    default:
      fail(type, " cannot be called in a kernel");
  }
}

Value Interpreter::call_in_host(const Value& callee, const Arguments& arguments) {
  std::vector<Object> objects;
  for (const Value& argument : arguments.values) objects.push_back(to_host(argument));
  return from_host(host.evaluate(to_host(callee), objects, arguments.keywords));
}

Value Interpreter::call_builtin(const Value& callee, const Arguments& arguments) {
  const std::string& name = callee.type->label;
  if (concerns_class(arguments.values)) {
    if (auto result = call_own(callee.type, arguments)) return *std::move(result);
  }
  if (auto result = call_on_instance(name, arguments)) return *std::move(result);
  if (is_tiled()) {
    auto result = tiles::call_builtin(*this, name, arguments);
    return result ? *std::move(result) : call_in_host(callee, arguments);
  }
  if (options.numpy_rules && has_own_numpy_form(name, arguments.values)) {
    if (auto result = call_overload(builtin_type("numpy_rules:" + name), arguments)) return *std::move(result);
  }
  const Value result = lower_builtin_or_overload(callee, arguments);
  if (!muted && name.ends_with(".matmul") && result.is(Kind::array) && result.type.rank() == 2)
    products.insert(result.parts[0].bits);
  return options.numpy_rules ? as_python_gives(*this, name, arguments.values, result) : result;
}

Value Interpreter::lower_builtin_or_overload(const Value& callee, const Arguments& arguments) {
  const std::string& name = callee.type->label;
  const Builtin* builtin = find_builtin(name, arguments.values);
  const std::size_t start = mark();
  try {
    if (!builtin) {
      fail(name, " is not supported in kernels for the arguments ", describe(arguments.values),
           arguments.keywords.empty() ? "" : " with the keywords ", join(arguments.keywords, ", "));
    }
    return lower_builtin(*this, *builtin, arguments);
  } catch (const CompileError& error) {
    if (!error.frames.empty()) throw;
    rewind(start);
    // A function of NumPy that has no form for vectors takes them as arrays.
    const auto is_vector = [](const Value& each) { return each.is(Kind::vector); };
    if (name.starts_with("numpy.") && !name.starts_with("numpy.linalg.") && builtin == find_builtin(name) &&
        std::ranges::any_of(arguments.values, is_vector)) {
      Arguments arrays = arguments;
      for (Value& each : arrays.values) each = is_vector(each) ? vector_to_array(*this, each) : each;
      return lower_builtin_or_overload(callee, arrays);
    }
    if (auto result = call_overload(callee.type, arguments)) return *std::move(result);
    throw;
  }
}

std::optional<Value> Interpreter::call_overload(const Type& callee, const Arguments& arguments, bool own_only) {
  std::vector<Constant> described;
  for (const Value& argument : arguments.values) described.push_back(to_constant(argument));
  const auto found = host.overload(callee, described, arguments.keywords, own_only);
  if (const auto* function = std::get_if<Object>(&found)) return call_function(host.function(*function), arguments);
  if (const auto* snippet = std::get_if<Snippet>(&found)) return call_snippet(*this, *snippet, arguments.values);
  const auto is_optional = [](const Value& argument) { return argument.is(Kind::optional); };
  if (own_only || std::ranges::none_of(arguments.values, is_optional)) return std::nullopt;
  Arguments unwrapped = arguments;
  for (Value& argument : unwrapped.values) argument = present(*this, argument);
  return call_overload(callee, unwrapped);
}

Value Interpreter::call_closure(const Value& closure, const Arguments& arguments) {
  const Function& function = host.function(closure.type->object);
  if (function.generator && closure.type.element()->members.size() < function.captures) {
    return compose({.kind = Kind::iterator, .label = "generator"},
                   {closure, make_iterator(*this, arguments.values.at(0))});
  }
  return call_function(function, arguments, closure.member(0).members(), closure.member(1).members());
}

Value Interpreter::call_function(const Function& function, const Arguments& given, const Values& captures,
                                 const Values& defaults) {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : function.parameters) names.push_back(parameter.name);
  const bool takes_keywords = !names.empty() && names.back().starts_with("**");
  names.resize(names.size() - function.variadic - takes_keywords);
  Arguments arguments = given;
  const Value keywords = takes_keywords ? tiles::take_keywords(arguments, names) : Value();
  Values surplus;
  const auto bound =
      bind_arguments(function.name, names, function.positional, arguments, function.variadic ? &surplus : nullptr);
  Values values;
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const bool in_closure = i < function.positional && i + defaults.size() >= function.positional;
    if (!bound[i] && !in_closure && !parameter.default_value) {
      fail(function.name, "() is missing the argument '", parameter.name, "'");
    }
    values.push_back(bound[i]     ? *bound[i]
                     : in_closure ? defaults[i + defaults.size() - function.positional]
                                  : from_host(parameter.default_value));
  }
  if (function.variadic) values.push_back(tuple_value(surplus));
  if (takes_keywords) values.push_back(keywords);
  std::optional<Type> result;
  if (!function.declared.empty()) {
    const Signature& signature = best_signature(function, values);
    result = signature.result;
    for (std::size_t i = 0; i < values.size(); ++i) {
      // An array keeps its own layout, which can only make the callee faster.
      const Type& wanted = signature.parameters[i];
      if (!values[i].is(Kind::array) || wanted.is(Kind::pointer)) values[i] = convert(*this, values[i], wanted);
    }
    if (program_.is_survey && result && function.host != &host) return anonymous(zero_value(*result), false);
  }
  values.insert(values.end(), captures.begin(), captures.end());
  return call_instance(instantiate(function, values, result), values);
}

Instance& Interpreter::instantiate(const Function& function, const Values& arguments,
                                   const std::optional<Type>& result) {
  const auto attempt = [&](bool keep_constants) -> Instance& {
    Values shapes;
    for (const Value& argument : arguments) shapes.push_back(anonymous(argument, keep_constants));
    const Options inherited = inherit(instance_.options, function);
    if (!options_in_force(inherited, function).weak_scalars) {
      for (Value& shape : shapes) shape.type = strong(shape.type);
    }
    Instance& common = program_.instantiate(function, inherited, shapes, result);
    if (!function.expanded || !common.has_shared_arrays || common.recursive) return common;
    return program_.instantiate(function, inherited, std::move(shapes), result, shared_site());
  };
  // The library's shapes decide whether its temporaries fit on the stack.
  if (function.library || function.generator || is_tiled()) return attempt(true);
  // The function may need to know its constant arguments: as a shape, an index or a dead branch.
  const auto may_learn = [&] {
    return std::ranges::any_of(arguments, has_constants) && !program_.is_being_typed(function);
  };
  try {
    if (Instance& general = attempt(false); !general.carves || !may_learn()) return general;
  } catch (const CompileError&) {
    if (!may_learn()) throw;
  }
  return attempt(true);
}

Value Interpreter::call_instance(Instance& callee, const Values& arguments) {
  if (!muted) emit_function(program_, callee);
  Regs passed;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Regs parts = varying_parts(callee.arguments[i], arguments[i].parts);
    passed.insert(passed.end(), parts.begin(), parts.end());
  }
  if (module.lowered.convention == Convention::launch) passed.push_back(error_record);
  if (callee.carves) {
    if (!muted && (!instance_.carves || callee.recursive))
      fail("a recursive function's shared arrays need a constant shape");
    instance_.carves = true;
    for (const std::string& site : callee.carved_sites) carvings.push_back({node_, site, callee.may_skip_carving});
    passed.push_back(carving_state);
  }
  has_allocated |= callee.lends_memory;
  uses_block |= callee.uses_block;
  if (callee.gives_named) named_results_.insert(node_);
  const Regs results = call(callee.symbol, callee.result ? varying_reprs(*callee.result) : std::vector<Repr>(), passed);
  if (!callee.result) throw Diverges{};
  auto next = results.begin();
  Value result = with_parts(*callee.result, next);
  if (!options.weak_scalars) result.type = strong(result.type);
  return result;
}

}  // namespace cupola::compiler
