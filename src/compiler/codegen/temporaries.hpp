// Memory for the arrays that a kernel makes itself.
//
// An array's pointer lives only in SSA values, so it can outlast the next run of the line that made it in just two
// ways: carried round a loop, or returned. Where neither happens, an array of fixed size is on the stack, and a line
// frees its last heap array before it makes the next. Heap arrays hang on chains, which are freed whole.
#pragma once

#include <vector>

#include "compiler/codegen/emitter.hpp"

namespace cupola::compiler {

class Scope;

/// What a function that returns arrays of its own making needs from its caller, as hidden parameters.
struct Borrowing {
  std::int64_t frame_size = 0;
  std::int64_t frame_alignment = 16;
  bool chain = false;
};

class Temporaries {
 public:
  explicit Temporaries(Scope& scope) : e_(scope) {}

  void configure(bool carries_pointers, bool returns_pointers);

  /// Memory that belongs to one line of the source, as `cuda.local.array` does.
  Reg fixed(std::int64_t size, std::int64_t alignment);
  /// Memory that no other live array shares.
  Reg allocate(Reg size, std::int64_t alignment = 16);
  /// The hidden arguments for a call.
  Regs lend(const Borrowing& needs);
  /// Frees the function's heap arrays, before it returns.
  void release_all();

  bool uses_heap() const { return !chains_.empty(); }
  const Borrowing& borrowing() const { return borrowing_; }
  Regs hidden_parameters() const;

 private:
  Reg chain();
  void release(Reg chain);

  Scope& e_;
  bool carries_ = false, returns_ = false;
  Borrowing borrowing_;
  Reg frame_, lent_chain_;
  Regs chains_;
};

}  // namespace cupola::compiler
