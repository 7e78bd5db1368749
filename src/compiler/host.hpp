// What the compiler asks of the language that hosts it. The Python binding implements this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/frontend/bytecode.hpp"
#include "compiler/frontend/types/type.hpp"
#include "compiler/lowered.hpp"

namespace cupola::compiler {

struct Options {
  bool fastmath = false;
  bool debug = false;  ///< Division by zero and the like raise.
  bool lineinfo = false;
  bool boundscheck = false;
  bool weak_scalars = false;
  bool numpy_rules = false;
};

struct Signature {
  std::vector<Type> parameters;
  std::optional<Type> result;
};

struct Parameter {
  std::string name;
  Object default_value;
};

class Host;

struct Function {
  Host* host = nullptr;            ///< Answers for its body and its callees.
  const void* identity = nullptr;  ///< The same for one callable under any host.
  std::string name;
  std::string file;
  int line = 0;
  std::vector<Bytecode> code;
  /// The parameters come first, and the captures of a closure last.
  std::vector<std::string> variables;
  /// Positional ones, keyword-only ones, then the tuple of further arguments if the function is `variadic`.
  std::vector<Parameter> parameters;
  std::size_t positional = 0;
  bool variadic = false;
  std::size_t captures = 0;
  bool generator = false;   ///< A generator expression, read as a fold: see builtins/generators.hpp.
  bool one_to_one = false;  ///< Such an expression with one `for` and no `if`.
  bool library = false;     ///< Part of the language: weak scalars, no debug checks, and errors point to its caller.
  bool always_inline = false;
  bool expanded = false;  ///< Each call counts as a copy of its body, with shared arrays of its own.
  Options options;        ///< Added to those of the caller.
  std::vector<Signature> declared;

  /// The index in `parameters` of the one that stands at `position` in the source, where `*args` precedes keywords.
  std::size_t parameter_at(std::size_t position) const {
    if (!variadic || position < positional) return position;
    return position == positional ? parameters.size() - 1 : position - 1;
  }
};

/// A function that other code defines.
struct External {
  std::string symbol;
  Signature signature;
  bool returns_status = true;  ///< The "numba" convention, as against "c".
  bool cooperative = false;
};

/// A function written in MLIR or in LLVM's text, taking and returning the parts of its signature's types.
struct Snippet {
  Signature signature;
  std::string symbol;
  std::string text;
  bool func_dialect = true;  ///< A `func.func`, as against an `llvm.func`.
  /// In place of `text`: see llvm/attached.hpp. The first result is a status, which is n for the nth of `exceptions`.
  std::vector<std::string> modules;
  std::vector<std::pair<Object, std::string>> exceptions;  ///< Each with its message.
  bool is_subscript = false;
};

/// A value of the host: one entry for each part of its type. `Bytes` are the data that a pointer part points to.
struct Constant {
  Type type;
  std::vector<std::variant<std::int64_t, double, Bytes>> parts;
};

class Host {
 public:
  virtual ~Host() = default;

  /// For an object with `Role::function`, or the code of a closure. The result lives as long as the host. A function
  /// with a signature has a host of its own, which answers as things stood when it was declared.
  virtual const Function& function(const Object& callable) = 0;
  virtual External external(const Object& callable) = 0;

  /// Between the host's objects and the compiler's constants.
  /// The result lives as long as the host.
  virtual const Constant& constant(const Object& object) = 0;
  virtual Object object(const Constant& constant) = 0;

  /// Null if the object has no such attribute.
  virtual Object attribute(const Object& object, const std::string& name) = 0;
  /// Runs a call at compile time. The last arguments are named by `keywords`.
  virtual Object evaluate(const Object& callee, const std::vector<Object>& arguments,
                          const std::vector<std::string>& keywords) = 0;

  /// Whether the program has an overload of the builtin.
  virtual bool is_overloaded(const std::string& builtin) = 0;
  /// What implements `callee` for these arguments, among the program's overloads and, unless `own_only`, the library's:
  /// a function, MLIR or nothing. An argument's constant has no parts unless the value is known.
  virtual std::variant<std::monostate, Object, Snippet> overload(const Type& callee,
                                                                 const std::vector<Constant>& arguments,
                                                                 const std::vector<std::string>& keywords,
                                                                 bool own_only) = 0;

  /// Throws if the user has asked for the compilation to stop.
  virtual void check_interrupt() = 0;

  struct Member {
    Type callee;
    bool is_method = false;
  };
  /// The method or attribute `name` that an overload, or their class, gives the values of a type.
  virtual std::optional<Member> member(const Type& owner, const std::string& name) = 0;
};

}  // namespace cupola::compiler
