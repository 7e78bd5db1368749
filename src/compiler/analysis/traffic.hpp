// How the logical threads of a sample launch go through memory.
#pragma once

#include "compiler/analysis/accesses.hpp"
#include "compiler/analysis/sampler.hpp"
#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/mapping.hpp"

namespace cupola::compiler {

/// One access to an array argument. Distances are magnitudes in bytes.
struct Stream {
  Access::Effect effect;
  std::int64_t size;
  std::array<std::int64_t, 3> by_thread;  ///< To the next thread along each axis of the launch.
  std::int64_t by_round;                  ///< In the loop around it.
  std::int64_t address;                   ///< For a thread whose place is a round number.
  double count;                           ///< How often a thread makes it.
  double rounds;                          ///< Of the loop around it, or 1.
  bool is_combinable;
};

struct Traffic {
  std::array<std::int64_t, 3> extents;
  std::vector<Stream> streams;
  double most_rounds = 1;  ///< Of any one loop.
};

std::int64_t address_of(const Access& access, Sampler& sampler);

Traffic measure_traffic(kernel::ThreadsOp threads, const Accesses& accesses, const Sample& sample);

}  // namespace cupola::compiler
