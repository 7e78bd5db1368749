// Stacks, and switching between them. Each thread of a kernel that has to wait keeps its place on one.
#pragma once

#include <vector>

#include "cpu/runtime/pages.hpp"

namespace cupola::cpu {

/// A suspended computation: its stack pointer.
using Context = void*;

/// Suspends the caller into `from`, and continues `to`. A context that has not run yet receives `argument`.
extern "C" void cupola_switch_context(Context* from, Context to, void* argument);

/// A context that calls `main`, which must never return, on the stack below `top`.
Context new_context(std::byte* top, void (*main)(void*));

struct Stack {
  std::byte* bottom = nullptr;
  std::byte* top = nullptr;
};

/// Stacks of one size. They have no guard pages, which would exhaust the process's mappings: a kernel's need is either
/// bounded beforehand or checked as it runs.
class StackPool {
 public:
  /// Takes back every stack, and makes those handed out from now on hold at least `size` bytes.
  void reset(std::size_t size);
  /// Returns the memory to the system if there is much of it.
  void trim();

  Stack acquire();
  void release(Stack stack) { free_.push_back(stack); }

 private:
  std::size_t size_ = 0;
  std::vector<Pages> slabs_;
  std::size_t used_ = 0;  ///< Stacks cut from the slabs since the last reset.
  std::vector<Stack> free_;
};

}  // namespace cupola::cpu
