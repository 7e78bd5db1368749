#include "cpu/translate/phases.hpp"

#include <algorithm>
#include <utility>

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::Instruction;
using ptx::none;
using ptx::Operand;

/// Phases may share code, of which each gets a copy. Beyond this, compiling them takes too long.
constexpr std::size_t most_copies = 4;
constexpr std::size_t spare_instructions = 2000;
/// Of one register that is recomputed.
constexpr std::uint32_t most_instructions = 24;

bool names(const Instruction& instruction, std::initializer_list<std::string_view> specials) {
  return std::ranges::any_of(instruction.operands, [&](const Operand& operand) {
    return operand.kind == Operand::Kind::special &&
           std::ranges::any_of(specials, [&](std::string_view prefix) { return operand.name.starts_with(prefix); });
  });
}

class Planner {
 public:
  Planner(const ptx::Function& kernel, const ptx::Flow& flow, std::span<const Effects> effects)
      : kernel_(kernel),
        body_(kernel.body),
        effects_(effects),
        loops_(flow.loops()),
        successors_(body_.size()),
        predecessors_(body_.size()),
        readers_(kernel.registers.size()),
        writers_(kernel.registers.size()),
        cuts_(body_.size()),
        seen_(body_.size()) {
    std::ranges::sort(loops_, {}, &Indices::size);
    for (std::uint32_t i = 0; i < body_.size(); ++i) {
      successors_[i] = flow.successors(i);
      for (const std::uint32_t next : successors_[i]) predecessors_[next].push_back(i);
      for (const std::uint32_t reg : effects[i].reads) readers_[reg].push_back(i);
      for (const std::uint32_t reg : effects[i].writes) writers_[reg].push_back(i);
      if (effects[i].meets) add_cut(i, false);
    }
  }

  std::optional<Phases> plan(bool turns) {
    if (turns) add_turns();
    if (plan_.cuts.empty() || !cut_before_other_waits() || !cuts_spare_hidden_state() || !is_small())
      return std::nullopt;
    find_recomputable();
    for (std::uint32_t reg = 0; reg < readers_.size(); ++reg) keep_across_cuts(reg);
    for (const Indices& loop : loops_) {
      if (can_turn_uncut(loop[0])) plan_.inner_loops.insert(loop[0]);
    }
    return std::move(plan_);
  }

 private:
  void add_cut(std::uint32_t instruction, bool is_before) {
    const auto phase = static_cast<std::uint32_t>(plan_.cuts.size() + 1);
    cuts_[instruction] = &(plan_.cuts[instruction] = {phase, is_before});
  }

  /// Whether every thread that comes to the instruction stops there.
  bool stops(std::uint32_t i) const { return cuts_[i] && (cuts_[i]->is_before || body_[i].guard == none); }

  /// Visits each instruction that `edges` lead to from those `pending`, and goes on from it if `visit` says so.
  template <class Visit>
  void walk(Indices pending, const std::vector<Indices>& edges, Visit visit) {
    ++walks_;
    while (!pending.empty()) {
      const std::uint32_t from = pending.back();
      pending.pop_back();
      for (const std::uint32_t to : edges[from]) {
        if (std::exchange(seen_[to], walks_) != walks_ && visit(to)) pending.push_back(to);
      }
    }
  }

  /// The registers whose values come in part from these special registers.
  std::vector<bool> derived_from(std::initializer_list<std::string_view> specials) const {
    std::vector<bool> derived(readers_.size());
    Indices pending;
    for (std::uint32_t i = 0; i < body_.size(); ++i) {
      if (names(body_[i], specials)) pending.push_back(i);
    }
    while (!pending.empty()) {
      const std::uint32_t i = pending.back();
      pending.pop_back();
      for (const std::uint32_t reg : effects_[i].writes) {
        if (!derived[reg]) pending.insert(pending.end(), readers_[reg].begin(), readers_[reg].end());
        derived[reg] = true;
      }
    }
    return derived;
  }

  void add_turns() {
    const std::vector<bool> sized = derived_from({"%ntid"});
    const std::vector<bool> placed = derived_from({"%tid", "%ctaid", "%laneid"});
    for (const Indices& loop : loops_) {  // Inner loops come first.
      if (std::ranges::any_of(loop, [&](std::uint32_t i) { return cuts_[i] != nullptr; })) continue;
      std::set<std::uint32_t> varying;
      for (const std::uint32_t i : loop) varying.insert(effects_[i].writes.begin(), effects_[i].writes.end());
      const auto steps = [&](std::uint32_t index, std::uint32_t step) {
        return placed[index] && varying.contains(index) && sized[step] && !placed[step] && !varying.contains(step);
      };
      const auto strides = [&](std::uint32_t i) {
        const Indices& terms = effects_[i].reads;
        return body_[i].opcode == "add" && terms.size() == 2 &&
               (steps(terms[0], terms[1]) || steps(terms[1], terms[0]));
      };
      if (std::ranges::any_of(loop, strides)) add_cut(loop[0], true);
    }
  }

  /// A thread that spins comes to a cut at each attempt. One that gets a fiber keeps it, so a loop would gain nothing.
  bool cut_before_other_waits() {
    for (const Indices& loop : loops_) {
      if (std::ranges::any_of(loop, [&](std::uint32_t i) { return effects_[i].needs_fiber; })) return false;
    }
    std::uint32_t start = 0;  // Of the straight piece of code.
    for (std::uint32_t i = 0; i < body_.size(); ++i) {
      if (!follows_on(i) || successors_[i - 1].size() != 1 || effects_[i - 1].meets || cuts_[i]) start = i;
      if (!effects_[i].polls && !effects_[i].needs_fiber) continue;
      if (!cuts_[start]) add_cut(start, true);
      cuts_[start]->needs_fiber |= effects_[i].needs_fiber;
    }
    return true;
  }

  bool follows_on(std::uint32_t i) const { return predecessors_[i].size() == 1 && predecessors_[i][0] == i - 1; }

  /// The carry flag and the parameters of calls have no columns.
  bool cuts_spare_hidden_state() const {
    std::map<std::uint32_t, std::uint32_t> cuts_before;  // By parameter, at its first mention.
    std::uint32_t cuts = 0;
    bool has_carry = false;
    for (std::uint32_t i = 0; i < body_.size(); ++i) {
      const Instruction& instruction = body_[i];
      cuts += cuts_[i] != nullptr;
      has_carry &= !cuts_[i] && follows_on(i);
      const std::string_view op = instruction.opcode;
      if (!has_carry && (op == "addc" || op == "subc" || op == "madc")) return false;
      has_carry |= instruction.has("cc") && instruction.guard == none;
      for (const Operand& operand : instruction.operands) {
        for (const Operand& item : operand.items) {
          const bool is_passed = item.kind == Operand::Kind::variable && item.index >= kernel_.parameter_count &&
                                 kernel_.variables[item.index].space == ptx::Space::param;
          if (is_passed && cuts_before.try_emplace(item.index, cuts).first->second != cuts) return false;
        }
      }
    }
    return true;
  }

  bool is_small() {
    std::size_t size = 0;
    for (const auto& [start, cut] : plan_.cuts) {
      walk({start}, successors_, [&](std::uint32_t i) { return ++size, !stops(i); });
      if (size > most_copies * body_.size() + spare_instructions) return false;
    }
    return true;
  }

  bool can_turn_uncut(std::uint32_t header) {
    if (stops(header)) return false;
    walk({header}, successors_, [&](std::uint32_t i) { return !stops(i); });
    return seen_[header] == walks_;
  }

  /// Whether its result depends on nothing but its operands, the launch and the thread's index.
  bool is_repeatable(const Instruction& instruction) const {
    if (instruction.guard != none || instruction.has("cc") || names(instruction, {"%clock", "%globaltimer"}))
      return false;
    if (instruction.opcode == "ld") {
      const Operand& base = instruction.operands[1].items[0];
      return base.kind == Operand::Kind::variable && base.index < kernel_.parameter_count && instruction.has("param");
    }
    constexpr std::string_view cheap[] = {"mov", "add", "sub", "mul", "mad", "shl",  "shr",  "and", "or",  "xor",
                                          "not", "neg", "cvt", "min", "max", "cvta", "selp", "bfe", "setp"};
    return std::ranges::find(cheap, instruction.opcode) != std::end(cheap);
  }

  /// LLVM knows much more about an address that is computed from the thread's index than about one that is loaded.
  void find_recomputable() {
    cost_.assign(readers_.size(), none);
    for (bool changed = true; changed;) {
      changed = false;
      for (std::uint32_t i = 0; i < body_.size(); ++i) {
        const Indices& results = effects_[i].writes;
        const auto is_new = [&](std::uint32_t reg) { return writers_[reg].size() == 1 && cost_[reg] == none; };
        if (results.empty() || !std::ranges::all_of(results, is_new) || !is_repeatable(body_[i])) continue;
        std::uint64_t cost = 1;
        for (const std::uint32_t reg : effects_[i].reads) cost += cost_[reg];
        if (cost > most_instructions) continue;
        for (const std::uint32_t reg : results) cost_[reg] = cost;
        changed = true;
      }
    }
  }

  void recompute(std::uint32_t reg) {
    const std::uint32_t i = writers_[reg][0];
    if (!repeated_.insert(i).second) return;
    for (const std::uint32_t source : effects_[i].reads) recompute(source);
    plan_.recomputed.push_back(i);
  }

  void keep_across_cuts(std::uint32_t reg) {
    const auto writes = [&](std::uint32_t i) { return std::ranges::count(effects_[i].writes, reg) != 0; };
    const auto overwrites = [&](std::uint32_t i) { return body_[i].guard == none && writes(i); };
    std::set<std::uint32_t> crossed;
    for (const std::uint32_t i : readers_[reg]) {
      if (cuts_[i] && cuts_[i]->is_before) crossed.insert(i);
    }
    walk(readers_[reg], predecessors_, [&](std::uint32_t i) {
      if (cuts_[i] && !(cuts_[i]->is_before ? overwrites(i) : writes(i))) crossed.insert(i);
      return !overwrites(i);
    });
    if (crossed.empty() || writers_[reg].empty()) return;
    if (cost_[reg] != none) return recompute(reg);

    plan_.columns[reg] = first_register_column + plan_.column_count;
    plan_.column_count += (kernel_.registers[reg] + 63) / 64;
    for (const std::uint32_t i : crossed) cuts_[i]->live.push_back(reg);
    walk(writers_[reg], successors_, [&](std::uint32_t i) {
      if (crossed.contains(i)) cuts_[i]->changed.push_back(reg);
      return !stops(i);
    });
  }

  const ptx::Function& kernel_;
  const std::vector<Instruction>& body_;
  const std::span<const Effects> effects_;
  std::vector<Indices> loops_;
  std::vector<Indices> successors_;
  std::vector<Indices> predecessors_;
  std::vector<Indices> readers_;  ///< By register, as are the next two.
  std::vector<Indices> writers_;
  Indices cost_;  ///< The instructions that it takes to recompute; none if that is not done.
  std::vector<Phases::Cut*> cuts_;
  std::set<std::uint32_t> repeated_;
  Indices seen_;  ///< The last walk that came to each instruction.
  std::uint32_t walks_ = 0;
  Phases plan_;
};

}  // namespace

std::optional<Phases> plan_phases(const ptx::Function& kernel, const ptx::Flow& flow, std::span<const Effects> effects,
                                  bool turns) {
  return Planner(kernel, flow, effects).plan(turns);
}

}  // namespace cupola::cpu::translate
