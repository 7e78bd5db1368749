// The checks of accesses, as far as translated code makes them itself. What it cannot clear goes to the runtime.
#include <algorithm>
#include <bit>

#include "cpu/ptx/swaps.hpp"
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

/// Each check in line is a branch, and allocating registers costs about the square of a function's branches.
constexpr std::size_t most_inlined_checks = 128;

bool accesses_memory(const ptx::Instruction& instruction) {
  const auto is_address = [](const Operand& operand) { return operand.kind == Operand::Kind::address; };
  return !instruction.has("param") && std::ranges::any_of(instruction.operands, is_address);
}

std::array<std::uint32_t, 3> place_in_source(const ptx::Unit& unit, const ptx::Instruction& instruction) {
  if (instruction.location == ptx::none) return {};
  const ptx::Location& location = unit.locations[instruction.location];
  return {location.file, location.line, location.column};
}

}  // namespace

void Emitter::plan_access_checks() {
  if (seeks_races()) {
    harmless_races_ = ptx::harmless_races(function());
    for (const std::uint32_t load : awaited_loads_) {
      if (const auto place = place_in_source(unit(), function().body[load]); place[1] != 0)
        awaited_places_.insert(place);
    }
  }
  if (compilation_.options.checks == Checks::strict) taints_.emplace(*this);
  if (compilation_.options.inlines_every_check) return;
  std::size_t all = 0, in_loops = 0;
  for (std::uint32_t i = 0; i < function().body.size(); ++i) {
    if (!accesses_memory(function().body[i])) continue;
    ++all;
    in_loops += flow_->in_loop(i);
  }
  if (all > most_inlined_checks) inlined_ = in_loops > most_inlined_checks ? Inlined::none : Inlined::in_loops;
}

/// The host address of the shared or local array that `base` points into, and its size. Notes the array in `site`.
std::optional<std::pair<Value, Value>> Emitter::bounds(const Operand& base, Site& site) {
  const std::optional<ptx::Origin> origin = origins_->find(base);
  if (!origin) return std::nullopt;
  const Operand name{.kind = origin->kind, .index = origin->index, .value = origin->offset};
  const Space space = space_of(name, Space::generic);
  if ((space != Space::shared && space != Space::local) || (site.space != space && site.space != Space::generic))
    return std::nullopt;
  site.origin = name.kind == Operand::Kind::variable ? &variable(name) : entity(name).variable;
  const Value size = space == Space::shared && is_dynamic_shared(*site.origin)
                         ? resize(block_field(i32, offsetof(BlockState, dynamic_shared_size)), 64)
                         : word(origin->size != 0 ? origin->size : site.origin->size);
  return std::pair(offset(window(space), address_of(name)), size);
}

bool Emitter::is_part_of_wait() const {
  return is_awaited_load() || awaited_places_.contains(place_in_source(unit(), *instruction_));
}

void Emitter::check(Value host, const Operand& base, Site site, Value stored) {
  if (compilation_.options.checks == Checks::off) return;
  site.may_race = harmless_races_.contains(position());
  site.may_race_in_global |= unit().is_remapped;
  const auto array = bounds(base, site);
  const Value number = add_site(site);
  const Value address = as_bits(host);
  effects().accesses = true;
  effects().stores |= site.writes;
  check_bounds(address, number, site, array);
  const bool is_own = site.space == Space::local && !taints_;
  if (!seeks_races() || is_own || site.space == Space::constant || site.space == Space::param) return;
  watched_ = {number, service(i64, "watch", number, {address, stored ? stored : word(0)})};
}

void Emitter::check_bounds(Value address, Value number, const Site& site,
                           const std::optional<std::pair<Value, Value>>& array) {
  const Options& options = compilation_.options;
  const auto ask_runtime = [&] {
    if (form_ == Form::eager) return give_up();
    if (!array) return void(service(nothing, "check_access", number, {address}));
    service(nothing, "check_within", number, {address, array->first, array->second});
  };
  if (!options.optimized || seeks_races()) return ask_runtime();
  if (inlined_ == Inlined::none || (inlined_ == Inlined::in_loops && !flow_->in_loop(position()))) {
    ++compilation_.result.called_checks;
    return ask_runtime();
  }

  if (array) {
    const Value distance = op("sub", address, as_bits(array->first));
    const Value starts = intrinsic("usub.sat", {array->second, word(site.size - 1)});
    // A shared array is more aligned than any access.
    const Value low_bits = op("and", site.origin->space == Space::shared ? distance : address, site.alignment - 1);
    return rarely(op("or", icmp("uge", distance, starts), icmp("ne", low_bits, 0)), ask_runtime);
  }
  const Value table = form_ == Form::eager ? arguments_[6] : block_field(pointer, offsetof(BlockState, known));
  const auto known = [&](std::size_t field) {
    return load(i64, offset(table, number.payload * sizeof(KnownRange) + field));
  };
  const Value distance = op("sub", address, known(offsetof(KnownRange, first)));
  const Value steps = intrinsic("fshr", {distance, distance, word(std::countr_zero(site.alignment))});
  rarely(icmp("uge", steps, known(offsetof(KnownRange, count))), ask_runtime);
}

void Emitter::give_up() {
  line("ret i32 1");
  start(block());
}

}  // namespace cupola::cpu::translate
