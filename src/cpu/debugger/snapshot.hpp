// Copies of the allocations that a launch's parameters point into.
#pragma once

#include "cpu/runtime/allocations.hpp"
#include "cpu/runtime/pages.hpp"

namespace cupola::cpu {

class Snapshot {
 public:
  /// Finds the allocations. The last parameter leads to an error record, and no further, unless `record_size` is 0.
  Snapshot(const KernelInfo& kernel, std::span<const std::byte> parameters, std::size_t record_size);

  std::size_t size() const;
  /// Copies them as they are now.
  void save();
  bool is_saved() const { return is_saved_; }

  /// What was saved as new allocations, with parameters that point there.
  class Restored {
   public:
    explicit Restored(const Snapshot& snapshot);
    Restored(const Restored&) = delete;
    ~Restored();

    std::vector<std::byte> parameters;
    std::vector<Range> ranges;

   private:
    std::vector<Pages> pages_;
  };

 private:
  struct Piece {
    KnownAllocation range;
    std::vector<std::size_t> offsets;  ///< Of the parameters that point into it.
    bool is_record = false;
    std::string bytes;
    std::optional<std::vector<Range>> written;  ///< By offset. Empty if all of it counts as written.
  };

  std::vector<std::byte> parameters_;
  std::vector<Piece> pieces_;
  bool is_saved_ = false;
};

/// The parameter that starts at `offset`.
Word word_at(std::span<const std::byte> parameters, std::size_t offset);

}  // namespace cupola::cpu
