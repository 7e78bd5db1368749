// A unit of PTX in memory, with every name resolved. Names are views of the unit's own text.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/engine.hpp"

namespace cupola::cpu::ptx {

inline constexpr std::uint32_t none = ~0U;

enum class Space : std::uint8_t { generic, reg, global, constant, shared, local, param };

struct Type {
  enum class Kind : std::uint8_t { pred, untyped, unsigned_int, signed_int, ieee, bfloat, tensor, e4m3, e5m2 };
  Kind kind = Kind::untyped;
  unsigned width = 0;  ///< Of one lane.
  unsigned lanes = 1;  ///< 2 for packed types such as f16x2.

  unsigned bits() const { return width * lanes; }
  bool is_float() const { return kind >= Kind::ieee; }
  bool is_signed() const { return kind == Kind::signed_int; }
  Type lane() const { return {kind, width}; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type pred{Type::Kind::pred, 1};
inline constexpr Type b32{Type::Kind::untyped, 32};
inline constexpr Type b64{Type::Kind::untyped, 64};
inline constexpr Type f32{Type::Kind::ieee, 32};
inline constexpr Type f64{Type::Kind::ieee, 64};

/// The type or state space that a word names, without its dot.
std::optional<Type> find_type(std::string_view word);
std::optional<Space> find_space(std::string_view word);

struct Operand {
  enum class Kind : std::uint8_t {
    sink,      ///< `_`
    reg,       ///< `index` into Function::registers; `name` is a selector such as `b0`, if any
    special,   ///< `name`, such as `%tid`; `index` is the axis, or none
    integer,   ///< `value`
    single,    ///< `value` holds the bits of a float
    real,      ///< `value` holds the bits of a double
    variable,  ///< `index` into Function::variables, plus `value` bytes
    symbol,    ///< `index` into Unit::symbols, plus `value` bytes
    label,     ///< `index` into Function::labels
    vector,    ///< `{items}`
    list,      ///< `(items)`
    pair,      ///< `items[0]|items[1]`
    address,   ///< `[items]`; a register's displacement is its `value`
  };
  Kind kind = Kind::sink;
  bool negated = false;
  std::uint32_t index = none;
  std::uint64_t value = 0;
  std::string_view name;
  std::vector<Operand> items;
};

/// The bits of a literal where `type` is expected; nothing if it cannot stand there.
std::optional<std::uint64_t> literal_bits(const Operand& literal, Type type);

struct Instruction {
  std::string_view opcode;
  std::vector<std::string_view> modifiers;  ///< Without their dots.
  std::vector<Operand> operands;
  std::uint32_t guard = none;  ///< A predicate register.
  bool guard_negated = false;
  std::uint32_t used_bytes = 0;  ///< Of a widened load, a bit for each byte that matters; 0 for all.
  std::uint32_t line = 0;
  std::uint32_t location = none;  ///< Into Unit::locations.

  bool has(std::string_view modifier) const;
  bool is_block_barrier() const;
  std::string spelling() const;  ///< "ld.global.f32"
};

enum class Linkage : std::uint8_t { internal, external, weak, visible };

/// One element of an initialiser: `value`, plus the address of `symbol` if there is one.
struct Datum {
  std::uint64_t offset = 0;
  std::uint64_t value = 0;
  std::uint32_t symbol = none;
  std::uint8_t size = 0;
  std::uint8_t shift = 0;  ///< The element takes the bits from here up.
  bool generic = false;
};

struct Variable {
  std::string_view name;
  Space space = Space::global;
  Linkage linkage = Linkage::internal;
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  bool managed = false;
  std::uint32_t reg = none;  ///< For a parameter in the register space.
  std::uint32_t line = 0;
  std::vector<Datum> data;
};

struct Label {
  std::uint32_t instruction = none;    ///< None for the name of a prototype or of a list of targets.
  std::vector<std::uint32_t> targets;  ///< The labels of `.branchtargets`.
};

struct Function {
  std::string_view name;
  Linkage linkage = Linkage::internal;
  bool is_kernel = false;
  bool defined = false;
  std::uint32_t line = 0;
  std::uint32_t result_count = 0;
  std::uint32_t parameter_count = 0;
  std::vector<Variable> variables;          ///< The results, the parameters, then the rest.
  std::vector<unsigned> registers;          ///< Their widths in bits.
  std::set<std::uint32_t> unset_registers;  ///< Those named as `unset_register`.
  std::vector<Label> labels;
  std::vector<Instruction> body;  ///< It ends with an unguarded `ret`.
  Dim3 max_threads{};
  Dim3 required_threads{};
  Dim3 required_cluster{};
  bool explicit_cluster = false;
  std::uint32_t max_registers = 0;
};

struct Symbol {
  bool is_function = false;
  std::uint32_t index = 0;  ///< Into Unit::functions or Unit::variables.
};

/// What a `.loc` says. Line 0 marks code that the compiler merged from several lines.
struct Location {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t inlined_at = none;
};

struct Unit {
  std::string name;
  std::string text;
  int target = 0;
  bool hides_merging = false;  ///< NVVM has optimised it, which gives merged code the line of one of its originals.
  std::vector<Symbol> symbols;
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::map<std::uint32_t, std::string> files;
  std::map<std::string_view, std::uint32_t> declarations;  ///< The locations of shared arrays, by name.
  bool may_read_padding = true;
  bool is_remapped = false;  ///< See `remapped_comment`.

  /// Whether the compiler may have made both from one place in the source, as it does when it unrolls a loop.
  bool are_copies(const Instruction& a, const Instruction& b) const;

  [[noreturn]] void fail(std::uint32_t line, std::string_view what,
                         LoadError::Kind kind = LoadError::Kind::invalid_ptx) const;
};

/// Throws LoadError.
std::unique_ptr<Unit> parse(std::string_view text, std::string_view name);

}  // namespace cupola::cpu::ptx
