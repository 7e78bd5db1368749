// Translates one function. Each instruction is a Rule, which takes its modifiers and operands from the Emitter.
// A register is an integer of its width. Unless it is assigned once, it is a stack slot that LLVM turns into SSA form.
#pragma once

#include <map>

#include "cpu/ptx/flow.hpp"
#include "cpu/ptx/origins.hpp"
#include "cpu/ptx/registers.hpp"
#include "cpu/ptx/spins.hpp"
#include "cpu/runtime/abi.hpp"
#include "cpu/translate/builder.hpp"
#include "cpu/translate/phases.hpp"
#include "cpu/translate/program.hpp"
#include "cpu/translate/taints.hpp"

namespace cupola::cpu::translate {

using ptx::Operand;
using ptx::Space;
using ptx::Type;
using Words = std::initializer_list<std::string_view>;

/// What the functions of one kernel share.
struct Compilation {
  const Program& program;
  const Layout* layout = nullptr;  ///< Null during a survey, whose text is thrown away.
  Options options;
  Translation result;
  std::map<std::string_view, std::string> declarations;
  std::uint64_t next_skip_bit = 1;
};

/// Marks the accesses that different threads may make at once.
inline constexpr std::string_view plain_access = ", align 1, !llvm.access.group !2";
inline constexpr std::string_view invariant = ", !invariant.load !1";

inline constexpr std::uint64_t scratch_bytes = 560;

/// How a kernel's own function is written.
enum class Form : std::uint8_t {
  plain,
  phased,  ///< It runs one phase, and returns the next.
  eager,   ///< It returns 1 where the plain form would have the runtime check an access, and otherwise 0.
};

std::string function_name(const Routine& routine, Form form = Form::plain);

class Emitter : public Builder {
 public:
  Emitter(Compilation& compilation, const Routine& routine, Form form = Form::plain, const Phases* phases = nullptr);

  /// The function's definition.
  std::string emit();

  /// Which accesses optimised code checks by itself, without a call.
  enum class Inlined { none, in_loops, all };
  Inlined inlined_checks() const { return inlined_; }
  std::span<const Effects> all_effects() const { return effects_; }
  const ptx::Flow& flow() const { return *flow_; }

  // Modifiers. Each must be taken once, or the instruction is refused.

  bool take(std::string_view modifier);
  /// The index of the one that is present, or -1.
  int choose(Words modifiers);
  int require(Words modifiers);
  /// The next type, which must be among the blank-separated `allowed`, if those are given.
  Type take_type(std::string_view allowed = {});
  Space take_space();
  /// Takes those that start with one of `prefixes`.
  void ignore(Words prefixes);

  /// Takes all modifiers and operands that are left, for an instruction that means little or nothing on the host.
  void ignore_rest();

  // Operands. Each must be looked at. Values are integers of the type's width.

  const ptx::Instruction& instruction() const { return *instruction_; }
  std::size_t operand_count() const { return instruction_->operands.size(); }
  const Operand& operand(std::size_t index);
  /// The `count` elements of a vector, or the one scalar.
  std::span<const Operand> elements(const Operand& operand, std::size_t count);
  Value read(const Operand& source, Type type);
  Value read(std::size_t index, Type type) { return read(operand(index), type); }
  /// For arithmetic, which cannot tell one NaN from another.
  Value read_number(const Operand& source, Type type);
  /// From a register that may be wider than the type, as `st` and `cvt` allow.
  Value read_low(const Operand& source, Type type);
  void write(const Operand& destination, Value value);
  void write(Value value) { write(operand(0), value); }
  void write_extended(const Operand& destination, Value value, Type type);
  /// Writes `d|p`, where `p` is optional.
  void write_pair(Value value, Value predicate);
  const ptx::RegisterUse& use(const Operand& operand) const;
  Value canonical_nan(Value bits);
  Value carry();

  [[noreturn]] void fail(std::string_view what, LoadError::Kind kind = LoadError::Kind::invalid_ptx) const;
  [[noreturn]] void refuse(std::string_view what = {}) const;

  // Memory.

  /// The host address at which a state space starts; nothing for those that use host addresses.
  Value window(Space space);
  /// The state space of a variable's address, or else `otherwise`.
  Space space_of(const Operand& operand, Space otherwise) const;
  /// The host pointer for `[operand]`.
  Value host_pointer(const Operand& operand, Space space);
  /// The same, for an access of `site.size` bytes that is checked now or when it runs.
  Value access(const Operand& operand, Site site, Value stored = {});
  /// Checks an access at the `host` pointer, which was computed from `base`. `stored` points to what it writes.
  void check(Value host, const Operand& base, Site site, Value stored = {});
  /// From `Checks::race` on: the site of the instruction's latest check, and whether that met unset bytes.
  struct Watched {
    Value site, is_unset;
  };
  const Watched& watched() const { return watched_; }
  bool seeks_races() const { return compilation_.options.checks >= Checks::race; }
  /// Null unless the checks are strict.
  Taints* taints() { return taints_ ? &*taints_ : nullptr; }
  /// Where a `.param` variable is held.
  Value parameter(std::uint32_t variable);
  const ptx::Variable& variable(const Operand& operand) const { return function().variables[operand.index]; }

  // The runtime.

  Value block_field(IrType type, std::size_t offset);
  Value thread_field(std::size_t offset) { return this->offset(thread_, offset); }
  Value thread_index(unsigned axis);
  Value block_extent(unsigned axis);
  /// The shared address at which this block's part starts.
  Value shared_origin();
  /// Room for what one instruction exchanges with the runtime.
  Value scratch() { return scratch_ ? scratch_ : scratch_ = slot(scratch_bytes); }
  Value add_site(Site site = {});
  /// Calls a function of the runtime with the thread, the site and the arguments, each as a word.
  Value service(IrType result, std::string_view name, Value site, std::initializer_list<Value> arguments = {});
  /// Calls one that needs no thread.
  Value helper(std::string_view name, std::initializer_list<Value> arguments, bool pure = true);
  void stop(Stop why) { service(nothing, "stop", add_site(), {word(why)}); }
  void check_stack();
  /// Lets other threads run if this read of `address` turns out to be spinning.
  void poll(Value address, Value seen);
  bool is_awaited_load() const { return awaited_loads_.contains(position()); }
  /// It is such a load, or the copy of one that the compiler has put ahead of its loop.
  bool is_part_of_wait() const;
  /// It is the test of an mbarrier in a loop that does nothing else.
  bool is_awaited_test() const { return awaited_tests_.contains(position()); }
  /// Waits until the warp has converged here, and gives the lanes that came.
  Value converge();
  std::uint64_t skip_bit() const;
  void forget_skipped_barriers();
  /// Waits at a barrier of the whole block or in an operation of a warp, and gives the result.
  Value meet(Wait wait, Site site, Value value, Value members = {}, Value selector = {});
  /// Notes that the instruction needs the thread to have a fiber.
  void needs_fiber() { traits.waits = effects().needs_fiber = true; }

  // Control flow.

  /// The block through which this instruction reaches a label.
  Block edge(const Operand& label);
  Block edge(std::uint32_t label);
  void call_routine(const Routine& callee, std::vector<Value> parameters);
  void leave();

  const Program& program() const { return compilation_.program; }
  int target() const { return routine_.unit->target; }
  const ptx::Function& function() const { return *routine_.function; }
  const ptx::Unit& unit() const { return *routine_.unit; }
  const Entity& entity(const Operand& symbol) const;

  /// What the text so far needs.
  Traits traits;
  std::vector<const Routine*> callees;
  std::vector<const ptx::Variable*> shared_variables;
  std::uint64_t frame_bytes = 0;

 private:
  std::uint32_t position() const { return static_cast<std::uint32_t>(instruction_ - function().body.data()); }
  void lay_out_frame();
  void enter();
  void plan_barrier_checks();
  void plan_access_checks();
  void emit_instruction();
  void apply_rule();
  void poll_interrupt();
  void emit_back_edge(std::uint32_t header);
  Value place(std::uint32_t number);
  Value register_slot(std::uint32_t index);
  Value read_register(std::uint32_t index);
  Effects& effects() { return effects_[compilation_.options.optimized ? position() : 0]; }
  Value skipped() { return phases_ ? skipped_ : thread_field(offsetof(ThreadState, skipped)); }
  std::optional<std::pair<Value, Value>> bounds(const Operand& base, Site& site);
  void check_bounds(Value address, Value number, const Site& site, const std::optional<std::pair<Value, Value>>& array);
  void give_up();
  void call_traced(std::string_view callee, const std::vector<Value>& arguments);
  Value cell(std::uint32_t column, IrType type);
  void enter_phase();
  void end_phase(std::uint32_t next);
  void cut(const Wait& wait);
  void cut_before_instruction();
  Value address_of(const Operand& operand);
  Value call_runtime(IrType result, std::string_view name, const std::vector<Value>& arguments,
                     std::string_view attributes);

  Compilation& compilation_;
  const Routine& routine_;
  const Form form_;
  const Phases* const phases_;
  const std::vector<ptx::RegisterUse> uses_;
  std::optional<ptx::Origins> origins_;  ///< Absent without checks.
  std::vector<Effects> effects_;         ///< By instruction. Only optimising needs them apart.
  std::optional<ptx::Flow> flow_;        ///< Absent during a survey.
  ptx::Flow::Places places_;
  std::set<std::uint32_t> awaited_loads_;
  std::set<std::uint32_t> awaited_tests_;
  std::set<std::uint32_t> harmless_races_;
  std::set<std::array<std::uint32_t, 3>> awaited_places_;  ///< Files, lines and columns.
  std::optional<Taints> taints_;
  Watched watched_;
  Inlined inlined_ = Inlined::all;
  std::map<std::uint32_t, std::uint64_t> skip_bits_;      ///< By barrier.
  std::map<std::uint32_t, std::uint64_t> rejoined_bits_;  ///< By the instruction at which threads rejoin.

  const ptx::Instruction* instruction_;
  std::vector<bool> taken_;
  std::size_t operands_seen_ = 0;

  std::vector<Value> arguments_;
  Value thread_;
  Value block_;
  std::vector<bool> assigned_once_;
  std::vector<Value> values_;     ///< Of the registers that are assigned once.
  std::vector<Value> registers_;  ///< The slots of the others.
  std::vector<Value> parameters_;
  std::vector<Parameter> kernel_parameters_;
  std::map<std::uint32_t, std::uint64_t> frame_offsets_;  ///< By variable.
  std::uint64_t frame_alignment_ = 16;
  std::map<std::size_t, Value> block_fields_;
  std::map<std::uint32_t, Block> blocks_;                    ///< By their first instruction.
  std::vector<std::pair<Block, std::uint32_t>> back_edges_;  ///< Those of this instruction, with their targets.
  Value frame_;
  Value caller_top_;
  Value local_;
  Value first_place_;
  Value place_step_;
  Value carry_;
  Value scratch_;
  Value call_;
  Value skipped_;
  std::map<std::uint32_t, Block> resumptions_;  ///< Where each phase starts, by the instruction of its cut.
};

struct Rule {
  std::string_view opcode;
  void (*emit)(Emitter&);
};

/// An opcode that has both a float and another rule gets the former when its last type is a float.
std::span<const Rule> float_rules();
std::span<const Rule> integer_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> memory_rules();
std::span<const Rule> address_rules();
std::span<const Rule> control_rules();
std::span<const Rule> sync_rules();
std::span<const Rule> copy_rules();
std::span<const Rule> video_rules();
std::span<const Rule> matrix_rules();
std::span<const Rule> texture_rules();

Value read_special(Emitter& e, const Operand& special);
Value lane_index(Emitter& e);
/// Scopes make no difference on the host, and neither do hints for the caches. A cache policy is the last operand.
void take_hints(Emitter& e);
/// That of a fence, or of an access that acquires or releases.
Scope scope_of(const ptx::Instruction& instruction);
/// Whether a generic address lies in a state space other than the global one.
Value lies_in(Emitter& e, Space space, Value address);
Value mbarrier_address(Emitter& e, std::size_t operand, Space space);

/// Checks every instruction of the routine, and notes in it what they need. Throws LoadError.
void survey(const Program& program, Routine& routine);

std::vector<Parameter> lay_out_parameters(const ptx::Function& kernel);

inline bool is_dynamic_shared(const ptx::Variable& variable) { return variable.linkage == ptx::Linkage::external; }

}  // namespace cupola::cpu::translate
