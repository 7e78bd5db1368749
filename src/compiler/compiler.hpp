// The frontend's entry point: a function and its argument types in, MLIR out.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontend/emit/module.hpp"
#include "compiler/frontend/emit/tracing.hpp"
#include "compiler/host.hpp"
#include "compiler/lowered.hpp"

namespace cupola::compiler {

/// What a tile kernel asks of the backend. It is free to choose what is 0.
struct TileHints {
  unsigned warps = 0;
  unsigned occupancy = 0;
};

struct Request {
  Object function;
  /// One for each parameter, in the order of the source. One that has parts is fixed at compile time and is not passed.
  std::vector<Constant> arguments;
  std::optional<Type> result;
  Convention convention = Convention::launch;
  std::string symbol;
  Options options;
  unsigned compute_capability = 90;
  Breakpoints breakpoints = Breakpoints::trap;
  bool traced = false;  ///< Even if it has no breakpoint that needs that.
  /// For a tile kernel. Its `options` must have `lineinfo` and `weak_scalars`.
  std::optional<TileHints> tiles;
};

/// The type that a line of the entry function gives a variable.
struct Annotation {
  int line = 0;
  std::string variable;
  std::string type;
};

struct Compiled {
  Lowered lowered;
  Type result;
  std::vector<Annotation> annotations;
  std::vector<Raised> exceptions;  ///< One for each of `lowered.errors`.
  std::vector<Object> externals;   ///< The external functions that the code calls.
  std::vector<Widening> widenings;
  Trace trace;
};

/// Throws `CompileError` for a fault of the user's program.
Compiled compile(Host& host, const Request& request);

/// Asks the host all that `compile` would, except about the bodies of callees that have a host of their own.
void survey(Host& host, const Request& request);

}  // namespace cupola::compiler
