#include "cpu/translate/builder.hpp"

#include <bit>

namespace cupola::cpu::translate {

using cupola::append;

Value real_constant(unsigned bits, double number) {
  return constant(real(bits), bits == 64 ? std::bit_cast<std::uint64_t>(number)
                                         : std::bit_cast<std::uint32_t>(static_cast<float>(number)));
}

void append(std::string& out, IrType type) {
  switch (type.kind) {
    case IrType::Kind::nothing:
      return append(out, "void");
    case IrType::Kind::pointer:
      return append(out, "ptr");
    case IrType::Kind::real:
      return append(out, type.bits == 64 ? "double" : "float");
    case IrType::Kind::integer:
      out += 'i';
      return append(out, type.bits);
  }
}

void append(std::string& out, Untyped untyped) {
  const Value value = untyped.value;
  if (!value.is_constant) {
    out += "%v";
    append(out, value.payload);
  } else if (value.type.kind == IrType::Kind::integer) {
    append(out, value.payload);
  } else {
    const std::string_view cast = value.type.kind == IrType::Kind::real ? "bitcast (" : "inttoptr (";
    out += concat(cast, integer(value.bits()), ' ', value.payload, " to ", value.type, ')');
  }
}

void append(std::string& out, Value value) {
  append(out, value.type);
  out += ' ';
  append(out, Untyped{value});
}

void append(std::string& out, Block block) {
  out += "label %b";
  append(out, block.number);
}

Value Builder::op(std::string_view name, Value a, Term b) {
  return define(a.type, name, ' ', a, ", ", Untyped{b.like(a)});
}

Value Builder::icmp(std::string_view predicate, Value a, Term b) {
  return define(i1, "icmp ", predicate, ' ', a, ", ", Untyped{b.like(a)});
}

Value Builder::fcmp(std::string_view predicate, Value a, Term b) {
  return define(i1, "fcmp ", predicate, ' ', a, ", ", Untyped{b.like(a)});
}

Value Builder::select(Value condition, Value a, Term b) {
  return define(a.type, "select ", condition, ", ", a, ", ", b.like(a));
}

Value Builder::invert(Value a) { return define(a.type, "xor ", a, ", -1"); }

Value Builder::cast(std::string_view name, Value a, IrType to) { return define(to, name, ' ', a, " to ", to); }

Value Builder::resize(Value a, unsigned bits, bool is_signed) {
  if (a.bits() == bits) return a;
  if (a.is_constant && (!is_signed || bits < a.bits())) return constant(integer(bits), a.payload);
  return cast(bits < a.bits() ? "trunc" : is_signed ? "sext" : "zext", a, integer(bits));
}

Value Builder::as_bits(Value a) {
  if (a.type.kind == IrType::Kind::integer) return a;
  if (a.is_constant) return constant(integer(a.bits()), a.payload);
  return cast(a.type.kind == IrType::Kind::real ? "bitcast" : "ptrtoint", a, integer(a.bits()));
}

Value Builder::extract(Value a, unsigned first_bit, unsigned bits) {
  return resize(first_bit == 0 ? a : op("lshr", a, first_bit), bits);
}

Value Builder::pack(std::span<const Value> parts) {
  const unsigned width = parts[0].bits();
  const auto total = static_cast<unsigned>(width * parts.size());
  Value result = resize(parts[0], total);
  for (std::size_t i = 1; i < parts.size(); ++i)
    result = op("or", result, op("shl", resize(parts[i], total), i * width));
  return result;
}

Value Builder::call(IrType result, std::string_view callee, std::span<const Value> arguments) {
  const std::string text = concat("call ", result, ' ', callee, '(', join(arguments, ", "), ')');
  if (result.kind != IrType::Kind::nothing) return define(result, text);
  line(text);
  return {};
}

Value Builder::intrinsic(std::string_view name, std::initializer_list<Value> arguments) {
  return call(arguments.begin()->type, concat("@llvm.", name), arguments);
}

Value Builder::offset(Value base, Term bytes) {
  const Value distance = bytes.like(word(0));
  if (distance.is_constant && distance.payload == 0) return base;
  return define(pointer, "getelementptr i8, ", base, ", ", distance);
}

Value Builder::load(IrType type, Value address, std::string_view suffix) {
  return define(type, "load ", type, ", ", address, suffix);
}

void Builder::store(Value value, Value address, std::string_view suffix) {
  line("store ", value, ", ", address, suffix);
}

Value Builder::slot(IrType type) {
  return at_entry([&] { return define(pointer, "alloca ", type); });
}

Value Builder::slot(std::uint64_t bytes) {
  return at_entry([&] { return define(pointer, "alloca [", bytes, " x i8], align 16"); });
}

void Builder::start(Block block) { line('b', block.number, ':'); }

void Builder::jump(Block to) { line("br ", to); }

void Builder::branch(Value condition, Block yes, Block no, std::string_view suffix) {
  line("br ", condition, ", ", yes, ", ", no, suffix);
}

}  // namespace cupola::cpu::translate
