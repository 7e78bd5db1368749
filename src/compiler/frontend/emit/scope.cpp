#include "compiler/frontend/emit/scope.hpp"

#include "compiler/frontend/emit/tracing.hpp"

namespace cupola::compiler {

void fail_not_constant(std::string_view what) { fail(what, " must be known at compile time"); }

Value Scope::attribute(const Value& owner, const std::string& name) {
  if (auto found = find_attribute(owner, name)) return *std::move(found);
  fail("Unknown attribute '", name, "' of ", owner.is(Kind::optional) ? owner.type.element() : owner.type);
}

void Scope::raise_if(Reg condition, const char* class_name, std::string_view message, Regs details) {
  if (muted) return;
  std::vector<std::string> pieces;
  while (pieces.size() < details.size()) {
    const std::size_t gap = message.find("{}");
    pieces.emplace_back(message.substr(0, gap));
    message.remove_prefix(gap + 2);
  }
  pieces.emplace_back(message);
  raise_if(condition, Raised{nullptr, class_name}, std::move(pieces), std::move(details));
}

void Scope::raise_if(Reg condition, Raised exception, std::vector<std::string> message, Regs details) {
  if (muted || condition.is(0)) return;
  const Label failing = label(), fine = label();
  branch(condition, failing, {}, fine, {});
  place(failing);
  const Frame frame = where();
  if (returns_status) {
    give_back({i32(1)});
  } else if (module.lowered.convention == Convention::launch) {
    trace_raise(*this);
    details.resize(2, i64(0));
    const std::uint32_t site = module.add_error(std::move(exception), std::move(message), frame);
    statement({concat("kernel.raise ", site, "("), names(details), ") to ", error_record});
    statement({"llvm.unreachable"});
  } else {
    // Another launcher would not read the record, so this fails as an `assert` of CUDA C++ does.
    call_external("__assertfail", {},
                  {c_string(concat(exception.class_name, exception.class_name.empty() ? "" : ": ", join(message, "?"))),
                   c_string(frame.file), i32(frame.position.line), c_string(frame.function), i64(1)});
    statement({"llvm.unreachable"});
  }
  place(fine);
}

void Scope::require_capability(unsigned least, std::string_view what) const {
  const unsigned actual = module.compute_capability;
  if (actual >= least) return;
  fail(what, " needs compute capability ", least / 10, ".", least % 10, "; the target is ", actual / 10, ".",
       actual % 10);
}

void Scope::note_widening(const Value& value, const Type& to, std::string_view cause) {
  if (muted || !value.type.is_number() || !to.is_number() || value.known()) return;
  if (value.type.repr() != Repr::f32 || to.repr() != Repr::f64) return;
  module.widenings.push_back({where(), concat(value.type, " becomes ", to, " ", cause)});
}

Reg Scope::local_memory(std::int64_t size, std::int64_t alignment) {
  has_allocated = true;
  return op(Repr::ptr, {"kernel.allocate ", i64(size), concat(" align ", alignment)});
}

Reg Scope::temporary_memory(Reg size) {
  constexpr std::int64_t alignment = 16;
  if (size.known() && size.bits <= largest_on_stack) return local_memory(size.bits, alignment);
  has_allocated = true;
  const Reg memory = op(Repr::ptr, {"kernel.allocate ", size, concat(" align ", alignment, " heap")});
  raise_if(compare(Test::eq, memory, zero(Repr::ptr)), "MemoryError",
           "the device's heap has no room for an array of {} bytes; use cuda.local.array or pass an array in", {size});
  return memory;
}

Reg Scope::c_string(std::string_view text) {
  return address_of(module.constant_data(concat(text, '\0'), Space::global, 1));
}

Type Scope::adopt(const Type& type) const {
  const bool is_literal = (type.is_number() && !type.is(Kind::boolean)) || type.is(Kind::closure);
  return options.numpy_rules || is_tiled() || (options.weak_scalars && is_literal) ? type : strong(type);
}

Value Scope::with_literals(const Value& argument) {
  if (argument.type.is(Role::literal)) return from_host(host.attribute(argument.type->object, "value"));
  if (!argument.is(Kind::tuple) && !argument.is(Kind::structure) && !argument.is(Kind::closure)) return argument;
  Values members = argument.members();
  for (Value& member : members) member = with_literals(member);
  return compose(*argument.type, members);
}

Value Scope::from_host(const Constant& constant) {
  Value value{adopt(constant.type)};
  for (std::size_t i = 0; i < constant.parts.size(); ++i) {
    const Repr repr = constant.type->parts[i];
    if (const auto* data = std::get_if<Bytes>(&constant.parts[i])) {
      value.parts.push_back(address_of(module.constant_data(*data)));
    } else if (const auto* number = std::get_if<double>(&constant.parts[i])) {
      value.parts.push_back(real(repr, *number));
    } else {
      value.parts.push_back(integer(repr, std::get<std::int64_t>(constant.parts[i])));
    }
  }
  return value;
}

Value Scope::from_host(const Object& object) {
  Value value = from_host(host.constant(object));
  if (value.type.is(Role::reading)) return apply(value.type->label, {});
  value.origin = object;
  return value;
}

Constant Scope::to_constant(const Value& value) const {
  Constant constant{value.type};
  if (!value.known()) return constant;
  for (const Reg& part : value.parts) {
    if (is_float(part.repr)) {
      constant.parts.emplace_back(part.real());
    } else {
      constant.parts.emplace_back(part.bits);
    }
  }
  return constant;
}

Object Scope::to_host(const Value& value) {
  if (value.origin) return value.origin;
  if (!value.known()) fail_not_constant(concat("this value of type ", value.type));
  return host.object(to_constant(value));
}

Value Scope::describe_type(const Type& type) {
  return from_host(host.object({Type({.kind = Kind::object, .members = {plain(type)}, .label = "typeof"})}));
}

Value Scope::evaluate(std::string_view builtin, const Values& arguments) {
  std::vector<Object> objects;
  for (const Value& argument : arguments) objects.push_back(to_host(argument));
  return from_host(host.evaluate(to_host(builtin_value(builtin)), objects, {}));
}

}  // namespace cupola::compiler
