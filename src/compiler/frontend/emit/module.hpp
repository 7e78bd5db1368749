// The MLIR module under construction: its functions, globals and declarations, and the facts for the launcher.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/error.hpp"
#include "compiler/frontend/emit/held_instances.hpp"
#include "compiler/frontend/types/type.hpp"
#include "compiler/lowered.hpp"

namespace cupola::compiler {

enum class Space : std::uint8_t { global = 1, shared = 3, constant = 4 };

struct Global {
  Space space = Space::global;
  std::int64_t size = 0;  ///< A shared global of size 0 is the dynamic shared memory.
  std::int64_t alignment = 1;
  Bytes data;  ///< The contents, outside shared memory.
  bool used = false;
};

/// Places at the start of the dynamic shared memory for the arrays of fixed shape. Empty while they are static.
struct MovedShared {
  std::unordered_map<std::string, std::int64_t> offsets;
  std::int64_t bytes = 0;
  std::int64_t alignment = 1;

  /// The arguments are those of `Module::shared_memory`.
  std::int64_t offset(const std::string& site, std::int64_t size) const;
};

/// The exception of an error site: the host's own object, or else a built-in class by name. With a name, its argument
/// is the site's message.
struct Raised {
  Object object;
  std::string class_name;
  bool by_user = false;  ///< A `raise` or `assert` outside the language's own library.
};

/// A place where float32 data became float64 without being asked to.
struct Widening {
  Frame where;
  std::string what;
};

struct Trace;

class Module {
 public:
  Module(Convention convention, unsigned compute_capability, MovedShared moved);

  /// Globals are numbered, and are left out of the text until `use_global` names them.
  std::size_t constant_data(Bytes data, Space space = Space::global, std::int64_t alignment = 16);
  std::size_t constant_data(std::string data, Space space = Space::global, std::int64_t alignment = 16) {
    return constant_data(std::make_shared<const std::string>(std::move(data)), space, alignment);
  }
  /// The shared memory of one place in the source. Each `site` gets its own; size 0 asks for the dynamic memory.
  std::size_t shared_memory(const std::string& site, std::int64_t size, std::int64_t alignment);
  /// The number of a site whose array is carved from the dynamic memory.
  std::size_t carved_site(const std::string& site) { return carved_.emplace(site, carved_.size()).first->second; }
  bool has_shared_memory() const { return !shared_by_site_.empty(); }
  bool carves() const { return !carved_.empty(); }
  const Global& global(std::size_t index) const { return globals_[index]; }
  std::string use_global(std::size_t index);
  /// Of the globals in that space that are in use.
  std::int64_t bytes_in(Space space) const;
  /// Where the shared ones would go, for a second lowering of the same program.
  MovedShared move_shared() const;

  /// A symbol that starts with a form of `name` and is used by nothing else.
  std::string unique_symbol(std::string_view name);
  /// Declares `symbol` with the MLIR signature `signature`, as in "(i32) -> f32".
  void declare(std::string_view symbol, const std::string& signature);
  /// True the first time it sees `symbol`, whose definition the caller then adds.
  bool lacks(std::string_view symbol) { return defined_.emplace(symbol).second; }
  void add_definition(std::string_view text) { definitions_ += text; }
  /// Notes that the user wrote code with these instructions.
  void add_foreign_code(const std::vector<std::string>& instructions);
  /// Returns the number that the error record holds for this site.
  std::uint32_t add_error(Raised exception, std::vector<std::string> message, const Frame& where);

  /// Completes `lowered` with the text and the tables.
  void finish();

  const unsigned compute_capability;  ///< 90 for sm_90.
  const MovedShared moved_shared;
  Lowered lowered;
  std::vector<Raised> exceptions;  ///< One for each of `lowered.errors`.
  std::vector<Object> externals;
  std::vector<Widening> widenings;
  HeldInstances held_instances;
  bool takes_all_dynamic_memory = false;  ///< It has a shared array of shape 0.
  bool describes_variables = false;
  Trace* trace = nullptr;  ///< See tracing.hpp. Null while nothing is emitted.

 private:
  std::vector<Global> globals_;
  std::unordered_multimap<std::size_t, std::size_t> data_by_hash_;
  std::unordered_map<std::string, std::size_t> shared_by_site_, carved_;
  std::unordered_map<std::string, std::string> declared_;
  std::set<std::string, std::less<>> defined_;
  std::string declarations_, definitions_;
  unsigned symbols_ = 0;
};

/// `text` as an MLIR string literal.
std::string quoted(std::string_view text);

}  // namespace cupola::compiler
