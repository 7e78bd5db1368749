// Lets code with line information be cached by its meaning, so that an edit above a kernel keeps its entry.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cupola::jit {

/// Numbers the source lines that some MLIR mentions 1, 2, 3, ... in the order in which it does so.
class LineNumbers {
 public:
  /// Replaces the lines in `mlir` with their numbers.
  explicit LineNumbers(std::string& mlir);

  /// Puts the real lines back into PTX that was compiled from that MLIR.
  std::string restore(std::string_view ptx) const;
  unsigned real(unsigned number) const { return number < lines_.size() ? lines_[number] : 0; }

 private:
  std::vector<unsigned> lines_ = {0};
};

}  // namespace cupola::jit
