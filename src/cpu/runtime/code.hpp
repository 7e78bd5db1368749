// A kernel compiled for the host. Most kernels run briefly, so the first compilation is a quick one; a kernel that has
// run long enough to pay for it is optimised, and its remaining blocks change over.
#pragma once

#include "cpu/engine.hpp"
#include "cpu/runtime/jit.hpp"
#include "cpu/translate/program.hpp"

namespace cupola::cpu {

class Code {
 public:
  /// `threads` is the size of the first launch.
  Code(const translate::Program& program, const translate::Layout& layout, bool checks, Optimization policy,
       double threads);

  const translate::Layout& layout() const { return layout_; }
  const translate::Traits& traits() const { return translation_.traits; }
  const std::vector<translate::Site>& sites() const { return translation_.sites; }
  Word stack_bytes() const { return translation_.stack_bytes; }
  Entry entry() const { return entry_.load(std::memory_order_acquire); }

  bool is_final() const { return final_.load(std::memory_order_relaxed); }
  /// Counts running time, and optimises when there has been enough.
  void account(Word nanoseconds);

 private:
  const translate::Program& program_;
  const translate::Layout& layout_;
  const bool checks_;
  translate::Translation translation_;
  MachineCode first_;
  MachineCode second_;
  std::atomic<Entry> entry_;
  std::atomic<bool> final_ = false;
  Word patience_ = 0;
  std::atomic<Word> spent_ = 0;
};

}  // namespace cupola::cpu
