// The control flow of a function: its loops, and where threads that took different paths meet again.
#pragma once

#include "cpu/ptx/syntax.hpp"

namespace cupola::cpu::ptx {

class Flow {
 public:
  /// The function's branches must name valid labels.
  Flow(const Unit& unit, const Function& function);

  bool in_loop(std::uint32_t instruction) const { return blocks_[block_of_[instruction]].depth > 0; }

  /// Whether every path to instruction `b` has passed `a`, which stands before it.
  bool leads_to(std::uint32_t a, std::uint32_t b) const;

  /// The instructions that can run right after one.
  std::vector<std::uint32_t> successors(std::uint32_t instruction) const;

  /// The instructions of each loop, in the order in which they run.
  std::vector<std::vector<std::uint32_t>> loops() const;

  /// Whether going from one instruction to the other starts another turn of a loop.
  bool is_back_edge(std::uint32_t from, std::uint32_t to) const;

  /// Numbers for the instructions that `counts` accepts and for the ends of loops, in the order in which a GPU would
  /// run them: threads that wait at a higher number let those at a lower one catch up.
  struct Places {
    std::map<std::uint32_t, std::uint32_t> instructions;
    std::map<std::uint32_t, std::uint32_t> loop_ends;  ///< By the loop's first instruction.
    std::uint32_t count = 0;
  };
  Places places(bool (*counts)(const Instruction&)) const;

  /// Where a thread that went around `barrier` meets those that waited at it, if work is left to do from there on.
  /// None for a barrier that can be avoided only by leaving the function.
  std::uint32_t rejoin_after(std::uint32_t barrier) const;

 private:
  using Edges = std::vector<std::vector<std::uint32_t>>;
  struct Block {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
    std::uint32_t rank = none;        ///< In `order_`; none if unreachable.
    std::uint32_t depth = 0;          ///< How many loops hold it.
    std::vector<std::uint32_t> loop;  ///< The blocks of the loop that it heads.
    bool has_barrier = false;
    bool work_follows = false;  ///< A write can be reached from its start without passing a barrier.
  };

  void split();
  void connect();
  void find_loops(const std::vector<std::uint32_t>& position);
  void sort(const std::vector<std::uint32_t>& position);
  void find_work();
  bool may_be_merged_return(std::uint32_t join) const;
  bool is_idle_branch(std::uint32_t block, std::uint32_t join) const;

  const Unit& unit_;
  const Function& function_;
  std::vector<Block> blocks_;  ///< The last is empty, and follows every `ret`.
  std::vector<std::uint32_t> block_of_;
  Edges successors_;
  Edges predecessors_;
  std::vector<std::uint32_t> order_;  ///< Topological but for back edges, with each loop in one piece.
  std::vector<std::uint32_t> dominator_;
  std::vector<std::uint32_t> postdominator_;
};

}  // namespace cupola::cpu::ptx
