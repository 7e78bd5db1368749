// The emitter of one function, with what lowering needs beyond scalars: options, calls, errors and temporaries.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/emit/emitter.hpp"
#include "compiler/frontend/emit/value.hpp"
#include "compiler/host.hpp"

namespace cupola::compiler {

struct Arguments {
  Values values;
  std::vector<std::string> keywords;  ///< The names of the last values.
};

class Scope : public Emitter {
 public:
  Scope(Module& target, Host& owner, const Options& settings, bool silent)
      : Emitter(target, silent, settings.fastmath), host(owner), options(settings) {}
  virtual ~Scope() = default;

  /// Calls anything that a kernel can call.
  virtual Value apply(const Value& callee, Arguments arguments) = 0;
  Value apply(std::string_view builtin, Values arguments) {
    return apply(builtin_value(builtin), {std::move(arguments)});
  }
  /// What the program's own classes and overloads make of a builtin, if an argument `has_class` and they have a say.
  virtual std::optional<Value> own_operation(std::string_view builtin, const Values& arguments) = 0;
  virtual std::optional<Value> find_attribute(const Value& owner, const std::string& name) = 0;
  /// Fails if there is none.
  Value attribute(const Value& owner, const std::string& name);
  /// The source being lowered.
  virtual Frame where() const = 0;
  /// Names the shared array that the present instruction makes. Calls that give the same name get the same array.
  virtual std::string shared_site() = 0;
  /// Notes that the present instruction carves the array of that site from dynamic shared memory.
  virtual void note_carving(const std::string& site) = 0;

  /// Stops the thread with an exception where `condition` holds. The `details` go between the pieces of `message`.
  void raise_if(Reg condition, Raised exception, std::vector<std::string> message, Regs details = {});
  /// For the language's own messages, in which each "{}" stands for the next of the `details`.
  void raise_if(Reg condition, const char* class_name, std::string_view message, Regs details = {});
  /// A check that only a debug build makes.
  void debug_check(Callback<Reg()> failed, const char* class_name, const char* message) {
    if (options.debug) raise_if(failed(), class_name, message);
  }
  bool is_tiled() const { return module.lowered.is_tiled; }
  void require_capability(unsigned least, std::string_view what) const;
  /// Notes for `kernel.report()` that `value` is about to become a `to`, if that widens float32 data.
  void note_widening(const Value& value, const Type& to, std::string_view cause);

  /// Memory that no other live array shares. It is never on the heap.
  Reg local_memory(std::int64_t size, std::int64_t alignment);
  /// The same for any size, on the heap if need be.
  Reg temporary_memory(Reg size);
  /// The address of a constant copy of `text`, with a NUL after it.
  Reg c_string(std::string_view text);
  /// `type`, with Python's own numbers in it left weak only where the options want that.
  Type adopt(const Type& type) const;
  Value from_host(const Constant& constant);
  /// An argument of the entry function, with its members of `Role::literal` filled in.
  Value with_literals(const Value& argument);
  Value from_host(const Object& object);
  /// The value for the host, with no parts unless it is known.
  Constant to_constant(const Value& value) const;
  Object to_host(const Value& value);
  /// The host's object for a type, as an `overload` is given it.
  Value describe_type(const Type& type);
  /// What the host's own function for a builtin gives for constant arguments.
  Value evaluate(std::string_view builtin, const Values& arguments);

  Host& host;
  const Options options;
  bool has_allocated = false;       ///< Some value of the function may point into its local or temporary memory.
  bool uses_block = false;          ///< The function has operations on tiles, or others that a block does as one.
  std::set<std::int64_t> products;  ///< The addresses of arrays that hold a product of matrices, by their SSA numbers.
  /// Under `Convention::launch`, every function is handed the address of the `ErrorRecord` after its arguments.
  Reg error_record;
  Reg carving_state;            ///< Handed to the functions that carve shared arrays: see emit/carving.hpp.
  bool returns_status = false;  ///< The function reports an exception by returning a non-zero int.
};

/// The error for a value that had to be known at compile time.
[[noreturn]] void fail_not_constant(std::string_view what);

}  // namespace cupola::compiler
