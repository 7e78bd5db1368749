// Units of PTX, linked and checked, and their translation to LLVM IR one kernel at a time.
#pragma once

#include <deque>
#include <unordered_map>

#include "cpu/ptx/syntax.hpp"
#include "cpu/runtime/abi.hpp"

namespace cupola::cpu::translate {

/// What some code does, as far as it matters to the code around it.
struct Traits {
  bool waits = false;            ///< Its threads may have to give way to one another.
  bool converges = false;        ///< It asks which lanes run together.
  bool swaps_words = false;      ///< It has `atom.cas`, with which compilers emulate narrower atomics.
  bool reserved_shared = false;  ///< It uses the system's part of shared memory.
  bool has_descriptors = false;  ///< Those of `wgmma`, which reach only 256 KiB of shared memory.
  bool calls_indirectly = false;
  bool unbounded_stack = false;
  bool impure = false;  ///< It has effects other than plain loads and stores, so threads cannot run as vector lanes.

  void merge(const Traits& other);
};

/// A function with a body.
struct Routine {
  const ptx::Unit* unit = nullptr;
  const ptx::Function* function = nullptr;
  std::uint32_t number = 0;
  bool address_taken = false;
  Traits traits;
  std::vector<const Routine*> callees;
  std::vector<const ptx::Variable*> shared_variables;
  std::uint64_t frame_bytes = 0;

  /// The value of a pointer to it. It is no host address, because each kernel has a copy of its callees.
  std::uint64_t token() const { return 0xc0de'0000'0000 + 16 * std::uint64_t{number}; }
};

/// What a symbol stands for. Nothing is set if no unit defines it.
struct Entity {
  std::string_view name;
  Routine* routine = nullptr;
  const ptx::Variable* variable = nullptr;
  std::string_view service;  ///< A function of the runtime.
  HostFunction host_function = nullptr;
};

struct Extent {
  const ptx::Variable* variable = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// An instruction at which the runtime may have something to report.
struct Site {
  const Routine* routine = nullptr;
  const ptx::Instruction* instruction = nullptr;

  // Of an access.
  ptx::Space space = ptx::Space::generic;
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  bool writes = false;
  bool strong = false;  ///< Atomic or volatile, or a thread waits on it.
  bool atomic = false;
  bool is_mbarrier = false;  ///< Its phases order other accesses, and not this one itself.
  bool may_race = false;     ///< It does no harm if it does.
  bool may_race_in_global = false;
  Scope scope = Scope::none;              ///< Also of a fence.
  std::uint32_t ignored_bytes = 0;        ///< Of a wide load, a bit for each that nothing looks at.
  const ptx::Variable* origin = nullptr;  ///< What its address was computed from, if that is known.

  // Of a barrier.
  bool aligned = false;        ///< All threads must wait at this very instruction.
  std::uint64_t skip_bit = 0;  ///< In ThreadState::skipped.
};

/// What a thread waits for before it starts a phase.
struct Wait {
  enum class Kind : std::uint8_t { turn, barrier, warp, fiber };
  Kind kind = Kind::turn;
  std::uint8_t operation = 0;  ///< A BarrierKind or a WarpKind.
  std::uint32_t id = 0;        ///< Of the barrier.
  std::uint32_t site = 0;
};

/// The local address at which a kernel's frame may start.
inline constexpr std::uint64_t first_local_address = 256;

/// Where a kernel's parameters and shared variables lie, with gaps between the latter that catch overruns.
struct Layout {
  std::vector<const Routine*> routines;  ///< The kernel and all that it may call.
  Traits traits;
  std::vector<Extent> shared;
  std::uint64_t dynamic_shared_offset = 0;
  bool uses_dynamic_shared = false;
  KernelInfo info;

  /// The local addresses that one chain of calls without recursion can reach.
  std::uint64_t local_extent() const { return info.local_bytes + first_local_address * (routines.size() + 1); }
};

struct Translation {
  std::uint64_t called_checks = 0;  ///< Those that `inlines_every_check` would make faster.
  std::string ir;                   ///< It defines `entry`, an Entry or, if there are `waits`, a PhaseEntry.
  std::vector<Wait> waits;          ///< By phase.
  std::uint64_t columns = 0;
  std::vector<Site> sites;
  Traits traits;
  std::uint64_t stack_bytes = 0;  ///< A bound on the host frames of one chain of calls without recursion.
};

struct Options {
  Checks checks = Checks::off;
  bool optimized = false;  ///< Favour the speed of the code over that of its compilation. The sites are the same.

  // Optimised code serves one shape of launch.
  Dim3 block{1, 1, 1};
  bool clustered = false;
  bool inlines_every_check = false;  ///< However long that takes to compile.

  std::uint32_t threads() const { return block[0] * block[1] * block[2]; }
  auto operator<=>(const Options&) const = default;
};

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

class Program {
 public:
  /// Every instruction is checked here, so translation cannot fail later. Throws LoadError.
  Program(std::span<const Unit> units, HostFunction (*find_host_function)(std::string_view));

  const std::deque<Routine>& routines() const { return routines_; }
  const Entity& entity(const ptx::Unit& unit, std::uint32_t symbol) const { return entities_.at(&unit)[symbol]; }

  /// The `.const` and `.global` variables, in one piece of storage. A `.const` address is an offset into it.
  const std::vector<Extent>& variables() const { return variables_; }
  std::uint64_t storage_bytes() const { return storage_bytes_; }
  std::uint64_t const_storage_bytes() const { return const_storage_bytes_; }
  std::uint64_t storage_address() const { return storage_address_; }
  /// Takes zeroed storage, and writes the initial values.
  void place(std::byte* storage);
  /// In the variable's own state space.
  std::uint64_t address(const ptx::Variable& variable) const;

  Layout layout(const Routine& kernel) const;
  Translation translate(const Layout& layout, Options options) const;

 private:
  using Exports = std::unordered_map<std::string_view, std::pair<Entity, ptx::Linkage>>;
  Exports define_symbols();
  void resolve_symbols(const Exports& exports, HostFunction (*find_host_function)(std::string_view));
  void lay_out_variables();
  void check_initializer(const ptx::Unit& unit, const ptx::Variable& variable);

  std::vector<std::unique_ptr<ptx::Unit>> units_;
  std::deque<Routine> routines_;
  std::unordered_map<const ptx::Unit*, std::vector<Entity>> entities_;
  std::vector<Extent> variables_;
  std::unordered_map<const ptx::Variable*, std::pair<const ptx::Unit*, std::uint64_t>> homes_;
  std::uint64_t storage_bytes_ = 0;
  std::uint64_t storage_address_ = 0;
  std::uint64_t const_storage_bytes_ = 0;
  std::uint64_t const_bytes_ = 0;
};

}  // namespace cupola::cpu::translate
