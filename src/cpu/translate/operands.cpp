// The emitter's view of one instruction: its modifiers, operands and addresses.
#include <algorithm>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {

using Kind = Operand::Kind;

void Emitter::fail(std::string_view what, LoadError::Kind kind) const {
  routine_.unit->fail(instruction_->line, concat(instruction_->spelling(), ": ", what), kind);
}

void Emitter::refuse(std::string_view what) const {
  routine_.unit->fail(
      instruction_->line,
      concat("the CPU device does not support ", what, what.empty() ? "" : " in ", instruction_->spelling()),
      LoadError::Kind::unsupported);
}

bool Emitter::take(std::string_view modifier) {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    if (!taken_[i] && instruction_->modifiers[i] == modifier) return taken_[i] = true;
  }
  return false;
}

int Emitter::choose(Words modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (take(modifier)) return static_cast<int>(&modifier - modifiers.begin());
  }
  return -1;
}

int Emitter::require(Words modifiers) {
  const int index = choose(modifiers);
  if (index < 0) fail(concat("expected one of .", join(modifiers, " .")));
  return index;
}

void Emitter::ignore(Words prefixes) {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    for (const std::string_view prefix : prefixes) {
      if (instruction_->modifiers[i].starts_with(prefix)) taken_[i] = true;
    }
  }
}

void Emitter::ignore_rest() {
  taken_.assign(taken_.size(), true);
  operands_seen_ = operand_count();
}

Type Emitter::take_type(std::string_view allowed) {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    const std::string_view name = instruction_->modifiers[i];
    const auto type = taken_[i] ? std::nullopt : ptx::find_type(name);
    if (!type) continue;
    if (!allowed.empty() && concat(' ', allowed, ' ').find(concat(' ', name, ' ')) == std::string::npos) {
      fail(concat("the type must be one of ", allowed));
    }
    taken_[i] = true;
    return *type;
  }
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    const std::string_view name = instruction_->modifiers[i];
    if (!taken_[i] && (name.ends_with("x2") || name.ends_with("x4"))) refuse(concat('.', name));
  }
  fail("a type is missing");
}

Space Emitter::take_space() {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    const auto space = taken_[i] ? std::nullopt : ptx::find_space(instruction_->modifiers[i]);
    if (!space || space == Space::reg) continue;
    taken_[i] = true;
    return *space;
  }
  return Space::generic;
}

const Operand& Emitter::operand(std::size_t index) {
  if (index >= operand_count()) fail("too few operands");
  operands_seen_ = std::max(operands_seen_, index + 1);
  return instruction_->operands[index];
}

std::span<const Operand> Emitter::elements(const Operand& operand, std::size_t count) {
  const std::span<const Operand> items = operand.kind == Kind::vector ? operand.items : std::span(&operand, 1);
  if (items.size() != count) fail(concat("expected ", count, " elements, not ", items.size()));
  return items;
}

const ptx::RegisterUse& Emitter::use(const Operand& operand) const {
  static constexpr ptx::RegisterUse unused;
  return operand.kind == Kind::reg ? uses_[operand.index] : unused;
}

const Entity& Emitter::entity(const Operand& symbol) const {
  const Entity& found = program().entity(*routine_.unit, symbol.index);
  if (!found.routine && !found.variable && !found.host_function && found.service.empty()) {
    fail(concat("'", found.name, "' is not defined"), LoadError::Kind::unresolved_symbol);
  }
  return found;
}

Value Emitter::register_slot(std::uint32_t index) {
  if (!registers_[index]) {
    // A register starts as zero, so that reading it too early gives the optimiser no licence.
    const IrType type = integer(function().registers[index]);
    registers_[index] = slot(type);
    at_entry([&] { return store(constant(type, 0), registers_[index]), Value{}; });
  }
  return registers_[index];
}

Value Emitter::read_register(std::uint32_t index) {
  if (compilation_.options.optimized) effects().reads.push_back(index);
  return values_[index] ? values_[index] : load(integer(function().registers[index]), register_slot(index));
}

Value Emitter::carry() {
  if (!carry_) {
    carry_ = slot(i1);
    at_entry([&] { return store(constant(i1, 0), carry_), Value{}; });
  }
  return carry_;
}

Value Emitter::canonical_nan(Value bits) {
  const Value number = as_real(bits);
  return select(fcmp("ord", number, number), bits, 0x7fffffff);
}

Value Emitter::read_number(const Operand& source, Type type) {
  const unsigned bits = type.bits();
  if (source.negated && bits != 1) fail("only a predicate can be negated");
  switch (source.kind) {
    case Kind::reg: {
      const unsigned width = function().registers[source.index];
      if (width != bits) fail(concat("a register of ", width, " bits stands where ", bits, " are needed"));
      if (!source.name.empty()) refuse(concat("the selector .", source.name));
      const Value value = read_register(source.index);
      return source.negated ? invert(value) : source.value != 0 ? op("add", value, source.value) : value;
    }
    case Kind::special: {
      const Value value = resize(read_special(*this, source), bits);
      return source.negated ? invert(value) : value;
    }
    case Kind::variable:
    case Kind::symbol:
      return resize(address_of(source), bits);
    default:
      const auto literal = ptx::literal_bits(source, type);
      if (!literal) fail("an operand does not suit the instruction's type");
      return constant(integer(bits), *literal);
  }
}

Value Emitter::read(const Operand& source, Type type) {
  const Value value = read_number(source, type);
  return use(source).computed_float ? canonical_nan(value) : value;
}

Value Emitter::read_low(const Operand& source, Type type) {
  if (source.kind != Kind::reg || function().registers[source.index] <= type.bits()) return read(source, type);
  return resize(read(source, {.width = function().registers[source.index]}), type.bits());
}

void Emitter::write(const Operand& destination, Value value) {
  if (destination.kind == Kind::sink) return;
  if (destination.kind == Kind::special) fail(concat("'", destination.name, "' is not a declared register"));
  if (destination.kind != Kind::reg || destination.negated || destination.value != 0)
    fail("the destination must be a register");
  if (!destination.name.empty()) refuse(concat("the selector .", destination.name));
  const unsigned width = function().registers[destination.index];
  if (width != value.bits()) fail(concat("a register of ", width, " bits cannot take a result of ", value.bits()));
  if (compilation_.options.optimized) effects().writes.push_back(destination.index);
  if (!assigned_once_[destination.index]) return store(as_bits(value), register_slot(destination.index));
  // Rules tell literals from registers, and must do so alike in every form of the function.
  if (!values_[destination.index])
    values_[destination.index] = value.is_constant ? cast("bitcast", value, integer(width)) : as_bits(value);
}

void Emitter::write_extended(const Operand& destination, Value value, Type type) {
  const unsigned width = destination.kind == Kind::reg ? function().registers[destination.index] : 0;
  write(destination, width > value.bits() ? resize(value, width, type.is_signed()) : value);
}

void Emitter::write_pair(Value value, Value predicate) {
  const Operand& destination = operand(0);
  if (destination.kind != Kind::pair) return write(destination, value);
  write(destination.items[0], value);
  write(destination.items[1], predicate);
}

Space Emitter::space_of(const Operand& operand, Space otherwise) const {
  if (operand.kind == Kind::variable)
    return frame_offsets_.contains(operand.index) ? Space::local : variable(operand).space;
  const ptx::Variable* global = operand.kind == Kind::symbol ? entity(operand).variable : nullptr;
  return global ? global->space : otherwise;
}

Value Emitter::address_of(const Operand& operand) {
  const ptx::Variable* named = operand.kind == Kind::variable ? &variable(operand) : entity(operand).variable;
  if (!named) {
    Routine* const routine = entity(operand).routine;
    if (!routine) refuse(concat("taking the address of ", entity(operand).name));
    if (!compilation_.layout) routine->address_taken = true;
    return word(routine->token());
  }
  switch (space_of(operand, Space::generic)) {
    case Space::local:
      traits.impure = true;
      return op("add", frame_, frame_offsets_.at(operand.index) + operand.value);
    case Space::param:
      if (operand.index >= kernel_parameters_.size()) fail(concat("'", named->name, "' has no address"));
      return word(kernel_parameters_[operand.index].offset + operand.value);
    case Space::shared: {
      if (std::find(shared_variables.begin(), shared_variables.end(), named) == shared_variables.end()) {
        shared_variables.push_back(named);
      }
      std::uint64_t offset = 0;
      if (const Layout* layout = compilation_.layout) {
        offset = layout->dynamic_shared_offset;
        for (const Extent& extent : layout->shared) offset = extent.variable == named ? extent.offset : offset;
      }
      return op("add", resize(shared_origin(), 64), offset + operand.value);
    }
    default:
      return word(program().address(*named) + operand.value);
  }
}

Value Emitter::window(Space space) {
  switch (space) {
    case Space::shared:
      return block_field(pointer, offsetof(BlockState, shared));
    case Space::constant:
      return constant(pointer, program().storage_address());
    case Space::param:
      if (function().is_kernel) return arguments_[2];
      return block_field(pointer, offsetof(BlockState, parameters));
    case Space::local:
      if (!local_)
        local_ = at_entry([&] { return load(pointer, thread_field(offsetof(ThreadState, local)), plain_access); });
      return local_;
    default:
      return {};
  }
}

Value Emitter::parameter(std::uint32_t index) {
  if (const auto found = frame_offsets_.find(index); found != frame_offsets_.end()) {
    return offset(window(Space::local), op("add", frame_, found->second));
  }
  if (index < kernel_parameters_.size()) return offset(window(Space::param), kernel_parameters_[index].offset);
  if (!parameters_[index]) parameters_[index] = slot(function().variables[index].size);
  return parameters_[index];
}

Value Emitter::host_pointer(const Operand& operand, Space space) {
  if (operand.kind != Kind::address || operand.items.size() != 1) fail("expected an address in brackets");
  const Operand& base = operand.items[0];
  if (base.kind == Kind::reg) {
    const unsigned width = function().registers[base.index];
    const Value start = window(space);
    if (width != 64 && (width != 32 || !start)) fail("the address register is too narrow");
    // An address in a window has 32 bits, and may lie below zero until its displacement is added.
    const Value address = resize(resize(read_register(base.index), start ? 32 : 64), 64, true);
    return offset(offset(start ? start : constant(pointer, 0), address), base.value);
  }
  const Space home = space_of(base, space);
  if (home != space && space != Space::generic) fail("the variable lies in another state space");
  const Value start = window(home);
  return offset(start ? start : constant(pointer, 0), read(base, ptx::b64));
}

Value Emitter::access(const Operand& operand, Site site, Value stored) {
  if (site.space == Space::param && operand.items.size() == 1 && operand.items[0].kind == Kind::variable) {
    const Operand& base = operand.items[0];
    const ptx::Variable& named = variable(base);
    if (named.space != Space::param) fail("the variable lies in another state space");
    if (site.writes && base.index < kernel_parameters_.size()) fail("a kernel's parameters are read-only");
    // A vector may end in padding, which the variable's alignment provides.
    const std::uint64_t size = site.writes ? named.size : align_up(named.size, named.alignment);
    if (base.value > size || site.size > size - base.value) fail(concat("the access lies outside '", named.name, "'"));
    return offset(parameter(base.index), base.value);
  }
  // The address of a function's parameter is that of a copy in its frame.
  if (site.space == Space::param && !function().is_kernel && !instruction_->has("param::entry"))
    site.space = Space::local;
  if (site.writes && (site.space == Space::param || site.space == Space::constant))
    fail("the state space is read-only");
  const Value host = host_pointer(operand, site.space);
  check(host, operand.items[0], site, stored);
  return host;
}

}  // namespace cupola::cpu::translate
