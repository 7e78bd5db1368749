// `breakpoint()`, and the calls by which a traced kernel reports its lines and variables: see support/trace.hpp.
#pragma once

#include <set>

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// What `breakpoint()` becomes.
enum class Breakpoints : std::uint8_t {
  trap,     ///< The instruction at which cuda-gdb stops.
  ignored,  ///< Nothing.
  prompt,   ///< An event, so that the whole kernel is traced.
};

/// What the numbers in a kernel's events stand for.
struct Trace {
  struct Routine {
    const Function* function = nullptr;  ///< It lives as long as the host. Its result is one more variable.
    std::set<int> lines;
  };

  Breakpoints breakpoints = Breakpoints::trap;
  bool is_on = false;
  bool has_breakpoint = false;
  std::uint32_t quit_site = 0;  ///< For the error record of a launch that is ended at the prompt.
  std::vector<Routine> routines;
  std::vector<Type> types;
};

/// Writes the events of one function. It does nothing for those of the library, or unless the module is traced.
class Tracer {
 public:
  Tracer(Scope& e, const Function& function);

  void enter();
  /// The code that follows may be reached from any line.
  void begin_block() { line_ = 0; }
  void reach(int line);
  void assign(int variable, const Value& value);
  void leave(const Value& result);

 private:
  Scope& e_;
  const Function& function_;
  Trace* const trace_;  ///< Null if it does nothing.
  std::uint32_t routine_ = 0;
  int line_ = 0;
};

void lower_breakpoint(Scope& e);
/// Precedes the end of a thread that raises.
void trace_raise(Scope& e);

}  // namespace cupola::compiler
