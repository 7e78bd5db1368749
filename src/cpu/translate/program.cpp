// Linking, and the layout of variables.
#include "cpu/translate/program.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/runtime/abi.hpp"
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::Linkage;
using ptx::Space;

constexpr std::uint64_t gap_bytes = 256;
constexpr std::uint64_t largest_static_shared = 227 * 1024;
constexpr std::uint64_t largest_local = 512 * 1024;

std::string_view find_service(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> services[] = {
      {"vprintf", "vprintf"},
      {"malloc", "malloc"},
      {"free", "free"},
      {"__assertfail", "assertfail"},
      {"__cuda_syscall_aligned_malloc", "aligned_malloc"},
  };
  for (const auto& [symbol, service] : services) {
    if (symbol == name) return service;
  }
  return {};
}

/// Whether some of the routines call themselves: taking away those that nobody calls leaves a rest.
bool has_cycle(const std::vector<const Routine*>& routines) {
  std::unordered_map<const Routine*, std::size_t> callers;
  for (const Routine* routine : routines) {
    for (const Routine* callee : routine->callees) ++callers[callee];
  }
  std::vector<const Routine*> removed{routines[0]};
  for (std::size_t i = 0; i < removed.size(); ++i) {
    for (const Routine* callee : removed[i]->callees) {
      if (--callers[callee] == 0) removed.push_back(callee);
    }
  }
  return removed.size() != routines.size();
}

void lay_out_shared(Layout& layout) {
  std::uint64_t end = reserved_shared_bytes + gap_bytes;
  std::uint64_t dynamic_alignment = 1024;
  for (const Routine* routine : layout.routines) {
    for (const ptx::Variable* variable : routine->shared_variables) {
      if (is_dynamic_shared(*variable)) {
        layout.uses_dynamic_shared = true;
        dynamic_alignment = std::max(dynamic_alignment, variable->alignment);
      } else if (std::none_of(layout.shared.begin(), layout.shared.end(),
                              [&](const Extent& extent) { return extent.variable == variable; })) {
        layout.shared.push_back(
            {variable, align_up(end, std::max<std::uint64_t>(variable->alignment, 64)), variable->size});
        const std::uint64_t gap = std::max(layout.traits.has_descriptors ? 0 : variable->size, 4 * gap_bytes);
        end = layout.shared.back().offset + variable->size + gap;
        layout.info.shared_bytes = align_up(layout.info.shared_bytes, variable->alignment) + variable->size;
      }
    }
  }
  layout.dynamic_shared_offset = align_up(end, dynamic_alignment);
}

}  // namespace

void Traits::merge(const Traits& other) {
  for (bool Traits::* trait :
       {&Traits::waits, &Traits::converges, &Traits::swaps_words, &Traits::reserved_shared, &Traits::has_descriptors,
        &Traits::calls_indirectly, &Traits::unbounded_stack, &Traits::impure}) {
    this->*trait |= other.*trait;
  }
}

Program::Program(std::span<const Unit> units, HostFunction (*find_host_function)(std::string_view)) {
  for (const Unit& unit : units) units_.push_back(ptx::parse(unit.ptx, unit.name));
  resolve_symbols(define_symbols(), find_host_function);
  lay_out_variables();
  for (Routine& routine : routines_) survey(*this, routine);
}

Program::Exports Program::define_symbols() {
  Exports exports;
  for (const auto& unit : units_) {
    std::vector<Routine*> bodies;
    for (const ptx::Function& function : unit->functions) {
      const auto number = static_cast<std::uint32_t>(routines_.size());
      bodies.push_back(function.defined ? &routines_.emplace_back(Routine{unit.get(), &function, number}) : nullptr);
    }
    std::vector<Entity>& entities = entities_[unit.get()];
    for (const ptx::Symbol& symbol : unit->symbols) {
      Entity& entity = entities.emplace_back();
      const auto offer = [&](const auto& item, bool defined) {
        entity.name = item.name;
        if (!defined || item.linkage == Linkage::internal) return;
        const auto [entry, fresh] = exports.try_emplace(item.name, entity, item.linkage);
        const Entity& earlier = entry->second.first;
        if (item.linkage == Linkage::weak || (earlier.routine == entity.routine && earlier.variable == entity.variable))
          return;
        if (entry->second.second != Linkage::weak) unit->fail(item.line, concat("'", item.name, "' is defined twice"));
        entry->second = {entity, item.linkage};
      };
      if (symbol.is_function) {
        entity.routine = bodies[symbol.index];
        offer(unit->functions[symbol.index], entity.routine != nullptr);
      } else {
        const ptx::Variable& variable = unit->variables[symbol.index];
        const bool defined = variable.linkage != Linkage::external;
        if (defined || variable.space == Space::shared) entity.variable = &variable;
        offer(variable, defined);
      }
    }
  }
  return exports;
}

void Program::resolve_symbols(const Exports& exports, HostFunction (*find_host_function)(std::string_view)) {
  for (const auto& unit : units_) {
    for (std::size_t i = 0; i < unit->symbols.size(); ++i) {
      const ptx::Symbol symbol = unit->symbols[i];
      Entity& entity = entities_[unit.get()][i];
      const Linkage linkage =
          symbol.is_function ? unit->functions[symbol.index].linkage : unit->variables[symbol.index].linkage;
      if (linkage == Linkage::internal && (entity.routine || entity.variable)) continue;
      if (const auto found = exports.find(entity.name); found != exports.end()) {
        entity = found->second.first;
      } else if (symbol.is_function) {
        entity.service = find_service(entity.name);
        entity.host_function = find_host_function(entity.name);
      }
    }
  }
}

void Program::lay_out_variables() {
  for (const Space space : {Space::constant, Space::global}) {
    for (const auto& unit : units_) {
      const auto add = [&](const ptx::Variable* variable) {
        if (!variable || variable->space != space) return;
        const std::uint64_t offset = align_up(storage_bytes_ + gap_bytes, std::max(variable->alignment, gap_bytes));
        homes_[variable] = {unit.get(), offset};
        variables_.push_back({variable, offset, variable->size});
        storage_bytes_ = offset + variable->size;
        if (space == Space::constant) const_bytes_ += variable->size;
        check_initializer(*unit, *variable);
      };
      for (std::uint32_t i = 0; i < unit->symbols.size(); ++i) {
        const ptx::Symbol symbol = unit->symbols[i];
        const ptx::Variable* variable = entity(*unit, i).variable;
        if (!symbol.is_function && variable == &unit->variables[symbol.index]) add(variable);
      }
      for (const ptx::Function& function : unit->functions) {
        for (const ptx::Variable& variable : function.variables) add(&variable);
      }
    }
    if (space == Space::constant) const_storage_bytes_ = storage_bytes_;
  }
}

void Program::check_initializer(const ptx::Unit& unit, const ptx::Variable& variable) {
  for (const ptx::Datum& datum : variable.data) {
    if (datum.symbol == ptx::none) continue;
    const Entity& target = entity(unit, datum.symbol);
    if (target.routine) {
      target.routine->address_taken = true;
    } else if (!target.variable) {
      unit.fail(variable.line, concat("'", target.name, "' is not defined"), LoadError::Kind::unresolved_symbol);
    } else if (target.variable->space == Space::shared) {
      unit.fail(variable.line, "an initialiser cannot hold a shared address");
    }
  }
}

std::uint64_t Program::address(const ptx::Variable& variable) const {
  return homes_.at(&variable).second + (variable.space == Space::global ? storage_address_ : 0);
}

void Program::place(std::byte* storage) {
  storage_address_ = reinterpret_cast<std::uintptr_t>(storage);
  for (const Extent& extent : variables_) {
    const ptx::Unit& unit = *homes_.at(extent.variable).first;
    for (const ptx::Datum& datum : extent.variable->data) {
      std::uint64_t value = datum.value;
      if (datum.symbol != ptx::none) {
        const Entity& target = entity(unit, datum.symbol);
        value += target.routine ? target.routine->token() : address(*target.variable);
        if (datum.generic && target.variable && target.variable->space == Space::constant) value += storage_address_;
      }
      value >>= datum.shift;
      std::memcpy(storage + extent.offset + datum.offset, &value, datum.size);
    }
  }
}

Layout Program::layout(const Routine& kernel) const {
  Layout layout;
  KernelInfo& info = layout.info;
  std::vector<bool> reached(routines_.size());
  const auto reach = [&](const Routine* routine) {
    if (!reached[routine->number]) layout.routines.push_back(routine);
    reached[routine->number] = true;
  };
  reach(&kernel);
  for (std::size_t i = 0; i < layout.routines.size(); ++i) {
    const Routine& routine = *layout.routines[i];
    layout.traits.merge(routine.traits);
    info.local_bytes += routine.frame_bytes;
    for (const Routine* callee : routine.callees) reach(callee);
    if (!routine.traits.calls_indirectly) continue;
    for (const Routine& other : routines_) {
      if (other.address_taken && !other.function->is_kernel) reach(&other);
    }
  }
  layout.traits.unbounded_stack |= layout.traits.calls_indirectly || has_cycle(layout.routines);
  lay_out_shared(layout);

  const ptx::Function& function = *kernel.function;
  if (info.shared_bytes > largest_static_shared || kernel.frame_bytes > largest_local) {
    kernel.unit->fail(function.line, concat("'", function.name, "' uses too much ",
                                            info.shared_bytes > largest_static_shared ? "shared" : "local", " memory"));
  }
  info.name = function.name;
  info.parameters = lay_out_parameters(function);
  if (!info.parameters.empty()) info.parameter_bytes = info.parameters.back().offset + info.parameters.back().size;
  info.const_bytes = const_bytes_;
  info.registers = static_cast<int>(std::min<std::size_t>(
      8 + function.registers.size() / 4, function.max_registers == 0 ? 32 : std::min(function.max_registers, 32U)));
  info.ptx_target = kernel.unit->target;
  info.max_threads = function.max_threads;
  info.required_threads = function.required_threads;
  info.required_cluster = function.required_cluster;
  info.explicit_cluster = function.explicit_cluster;
  return layout;
}

}  // namespace cupola::cpu::translate
