// How the logical threads of a launch are laid on the hardware, and what the backend finds out for choosing that.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

using Dims = std::array<unsigned, 3>;

/// The most blocks that a grid has along its second and third axes.
inline constexpr unsigned most_slow_blocks = 65535;

/// So many leave room for the three that a remapped kernel may take.
inline constexpr unsigned most_remapped_parameters = 500;

/// One way to run a kernel. Every mapping gives the same results for every launch that its facts admit.
struct Mapping {
  /// One axis of the hardware's grid. A block covers a span of logical threads, group after group. Within a group, each
  /// of its threads takes a few adjacent ones.
  struct Axis {
    unsigned logical = 0;  ///< The axis of the launch that it runs along.
    unsigned threads = 1;
    unsigned adjacent = 1;
    unsigned groups = 1;
    unsigned blocks = 0;  ///< So many blocks take turns at the spans. With 0, each span has its own.

    unsigned copies() const { return adjacent * groups; }
    unsigned span() const { return threads * copies(); }
    /// How far a thread's logical thread of this number lies from its first.
    unsigned offset(unsigned copy) const { return copy / adjacent * threads * adjacent + copy % adjacent; }
    bool operator==(const Axis&) const = default;
  };

  bool remaps = false;  ///< Else the threads stay as they are written, and only `unroll` counts.
  std::array<Axis, 3> axes = {{{0}, {1}, {2}}};
  unsigned unroll = 0;    ///< Rounds of a loop that are laid out in a row. With 0, the optimiser decides.
  unsigned stage = 0;     ///< Rounds of a loop whose operands a block fetches together, into shared memory.
  bool combines = false;  ///< Atomic updates are gathered in the thread, the warp and the block.

  /// Which of `axes` runs along an axis of the launch.
  unsigned place_of(unsigned logical) const;
  const Axis& along(unsigned logical) const { return axes[place_of(logical)]; }
  unsigned threads() const { return axes[0].threads * axes[1].threads * axes[2].threads; }
  unsigned copies() const { return axes[0].copies() * axes[1].copies() * axes[2].copies(); }

  /// What the hardware is given for a launch of this shape, whose grid is small.
  Dims block_for(const Dims& block) const;
  Dims grid_for(const Dims& grid, const Dims& block) const;

  /// As in "y=32x4x1,x=8x1x2@100,unroll=4,stage=16,combine": for each axis of the hardware, the launch's axis, threads,
  /// adjacent, groups and any blocks. A mapping that names no axis does not remap.
  std::string text() const;
  /// Throws std::invalid_argument.
  static Mapping parse(std::string_view text);

  bool operator==(const Mapping&) const = default;
};

/// One launch. It guides choices that affect speed alone, so code never relies on it.
struct Sample {
  std::vector<std::int64_t> parameters;  ///< By index: addresses, extents, strides and integers. Others are 0.
  Dims grid = {1, 1, 1};
  unsigned multiprocessors = 1;
};

/// What keeps a kernel's threads where they are.
struct Obstacle {
  std::string reason;  ///< Empty if nothing does.
  std::string file;    ///< Known only from code with line information.
  unsigned line = 0;
};

struct Survey {
  Obstacle obstacle;
  std::vector<Mapping> candidates;  ///< The likeliest first.
  double seconds_to_gain = 0;       ///< For each launch, by the first of them. It is a rough estimate.
};

}  // namespace cupola::compiler
