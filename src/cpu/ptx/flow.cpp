#include "cpu/ptx/flow.hpp"

#include <algorithm>
#include <set>

#include "cpu/ptx/registers.hpp"

namespace cupola::cpu::ptx {
namespace {

using Indices = std::vector<std::uint32_t>;

bool ends_block(const Instruction& instruction) {
  const std::string_view op = instruction.opcode;
  return op == "bra" || op == "brx" || op == "ret" || op == "exit" || op == "trap";
}

Indices reverse_postorder(const std::vector<Indices>& edges, std::uint32_t root) {
  Indices order;
  Indices visited(edges.size(), none);  // How many edges of each node have been followed.
  Indices stack{root};
  visited[root] = 0;
  while (!stack.empty()) {
    const std::uint32_t node = stack.back();
    if (visited[node] == edges[node].size()) {
      order.push_back(node);
      stack.pop_back();
    } else if (const std::uint32_t next = edges[node][visited[node]++]; visited[next] == none) {
      visited[next] = 0;
      stack.push_back(next);
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

Indices positions(const Indices& order, std::size_t size) {
  Indices position(size, none);
  for (std::uint32_t i = 0; i < order.size(); ++i) position[order[i]] = i;
  return position;
}

/// Immediate dominators, by the iteration of Cooper, Harvey and Kennedy. The root has none.
Indices dominators(const std::vector<Indices>& forward, const std::vector<Indices>& backward, std::uint32_t root) {
  const Indices order = reverse_postorder(forward, root);
  const Indices position = positions(order, forward.size());
  Indices parent(forward.size(), none);
  for (bool changed = true; changed;) {
    changed = false;
    for (const std::uint32_t node : std::span(order).subspan(1)) {
      std::uint32_t common = none;
      for (std::uint32_t other : backward[node]) {
        if (other != root && parent[other] == none) continue;
        if (common == none) common = other;
        while (common != other) {
          std::uint32_t& later = position[common] > position[other] ? common : other;
          later = parent[later];
        }
      }
      changed |= parent[node] != common;
      parent[node] = common;
    }
  }
  return parent;
}

}  // namespace

Flow::Flow(const Unit& unit, const Function& function) : unit_(unit), function_(function) {
  split();
  connect();
  const Indices position = positions(reverse_postorder(successors_, 0), blocks_.size());
  find_loops(position);
  sort(position);
  find_work();
  dominator_ = dominators(successors_, predecessors_, 0);
  postdominator_ = dominators(predecessors_, successors_, blocks_.size() - 1);
}

void Flow::split() {
  const auto size = static_cast<std::uint32_t>(function_.body.size());
  std::vector<bool> labelled(size);
  for (const Label& label : function_.labels) {
    if (label.instruction != none) labelled[label.instruction] = true;
  }
  for (std::uint32_t i = 0; i < size; ++i) {
    if (i == 0 || labelled[i] || ends_block(function_.body[i - 1])) blocks_.push_back({.first = i});
    blocks_.back().end = i + 1;
    block_of_.push_back(blocks_.size() - 1);
  }
  blocks_.push_back({.first = size, .end = size});
}

void Flow::connect() {
  successors_.resize(blocks_.size());
  predecessors_.resize(blocks_.size());
  for (std::uint32_t from = 0; from + 1 < blocks_.size(); ++from) {
    const auto link = [&](std::uint32_t to) {
      successors_[from].push_back(to);
      predecessors_[to].push_back(from);
    };
    const auto jump = [&](std::uint32_t label) { link(block_of_[function_.labels[label].instruction]); };
    const Instruction& last = function_.body[blocks_[from].end - 1];
    if (last.opcode == "bra") jump(last.operands[0].index);
    if (last.opcode == "brx") {
      for (const std::uint32_t target : function_.labels[last.operands[1].index].targets) jump(target);
    }
    if (last.opcode == "ret") link(blocks_.size() - 1);
    if (!ends_block(last) || last.guard != none) link(from + 1);
  }
}

void Flow::find_loops(const Indices& position) {
  Indices seen(blocks_.size(), none);
  for (std::uint32_t header = 0; header < blocks_.size(); ++header) {
    if (position[header] == none) continue;
    Indices& loop = blocks_[header].loop;
    Indices pending{header};
    while (!pending.empty()) {
      const std::uint32_t block = pending.back();
      pending.pop_back();
      for (const std::uint32_t from : predecessors_[block]) {
        if (position[from] == none || position[from] < position[header] || seen[from] == header) continue;
        seen[from] = header;
        loop.push_back(from);
        ++blocks_[from].depth;
        if (from != header) pending.push_back(from);
      }
    }
  }
}

void Flow::sort(const Indices& position) {
  Indices waiting(blocks_.size());
  for (std::uint32_t block = 0; block < blocks_.size(); ++block) {
    for (const std::uint32_t from : predecessors_[block]) waiting[block] += position[from] < position[block];
  }
  // The deepest ready block goes first, and a header counts as outside its loop: no loop is left unfinished.
  std::set<std::pair<int, std::uint32_t>> ready{{0, 0}};
  while (!ready.empty()) {
    const std::uint32_t block = ready.extract(ready.begin()).value().second;
    blocks_[block].rank = order_.size();
    order_.push_back(block);
    for (const std::uint32_t to : successors_[block]) {
      if (position[block] < position[to] && --waiting[to] == 0) {
        ready.emplace(int{!blocks_[to].loop.empty()} - static_cast<int>(blocks_[to].depth), to);
      }
    }
  }
}

void Flow::find_work() {
  Indices pending;
  for (std::uint32_t i = 0; i < function_.body.size(); ++i) {
    const Instruction& instruction = function_.body[i];
    const std::string_view op = instruction.opcode;
    const bool writes = (op == "st" && !instruction.has("param")) || op == "atom" || op == "red" || op == "call";
    // A store that belongs to no line was merged from the ends of several paths, one of them perhaps an early return.
    const bool merged = instruction.location != none && unit_.locations[instruction.location].line == 0;
    bool& has_barrier = blocks_[block_of_[i]].has_barrier;
    has_barrier |= instruction.is_block_barrier();
    if (writes && !merged && !has_barrier) pending.push_back(block_of_[i]);
  }
  while (!pending.empty()) {
    const std::uint32_t block = pending.back();
    pending.pop_back();
    if (blocks_[block].work_follows) continue;
    blocks_[block].work_follows = true;
    for (const std::uint32_t from : predecessors_[block]) {
      if (!blocks_[from].has_barrier) pending.push_back(from);
    }
  }
}

bool Flow::leads_to(std::uint32_t a, std::uint32_t b) const {
  std::uint32_t block = block_of_[b];
  while (block != none && blocks_[block].rank > blocks_[block_of_[a]].rank) block = dominator_[block];
  return a < b && block == block_of_[a];
}

Indices Flow::successors(std::uint32_t instruction) const {
  const std::uint32_t block = block_of_[instruction];
  if (instruction + 1 < blocks_[block].end) return {instruction + 1};
  Indices result;
  for (const std::uint32_t next : successors_[block]) {
    if (next + 1 < blocks_.size()) result.push_back(blocks_[next].first);
  }
  return result;
}

std::vector<Indices> Flow::loops() const {
  std::vector<Indices> result;
  for (const Block& header : blocks_) {
    if (header.loop.empty()) continue;
    Indices members = header.loop;
    std::sort(members.begin(), members.end(), [&](auto a, auto b) { return blocks_[a].rank < blocks_[b].rank; });
    result.emplace_back();
    for (const std::uint32_t member : members) {
      for (std::uint32_t i = blocks_[member].first; i < blocks_[member].end; ++i) result.back().push_back(i);
    }
  }
  return result;
}

bool Flow::is_back_edge(std::uint32_t from, std::uint32_t to) const {
  const Block& target = blocks_[block_of_[to]];
  const std::uint32_t source = blocks_[block_of_[from]].rank;
  return target.first == to && source != none && target.rank <= source;
}

Flow::Places Flow::places(bool (*counts)(const Instruction&)) const {
  Places result;
  Edges ending(order_.size());  // The headers of the loops that end at each rank, the outermost first.
  for (const std::uint32_t header : order_) {
    std::uint32_t last = 0;
    for (const std::uint32_t member : blocks_[header].loop) last = std::max(last, blocks_[member].rank);
    if (!blocks_[header].loop.empty()) ending[last].push_back(header);
  }
  for (const std::uint32_t index : order_) {
    const Block& block = blocks_[index];
    for (std::uint32_t i = block.first; i < block.end; ++i) {
      if (counts(function_.body[i])) result.instructions[i] = result.count++;
    }
    const Indices& headers = ending[block.rank];
    for (auto header = headers.rbegin(); header != headers.rend(); ++header) {
      result.loop_ends[blocks_[*header].first] = result.count++;
    }
  }
  return result;
}

/// Whether the kernel ends with a branch that holds nothing but its only barrier. That is no early return.
bool Flow::is_idle_branch(std::uint32_t block, std::uint32_t join) const {
  const Indices& before = predecessors_[block];
  if (before.size() != 1 || successors_[block] != Indices{join} || predecessors_[join].size() != 2) return false;
  if (!function_.is_kernel || std::ranges::count(predecessors_[join], before[0]) != 1) return false;
  return blocks_[block].end - blocks_[block].first == 1 && function_.body[blocks_[join].first].opcode == "ret" &&
         std::ranges::count_if(function_.body, &Instruction::is_block_barrier) == 1;
}

/// Whether the block ends the function with values that depend on the path to it. That is what becomes of
/// `if (...) { out[i] = 0; return; }` when the function ends with a store to the same place.
bool Flow::may_be_merged_return(std::uint32_t join) const {
  const Block& block = blocks_[join];
  const std::vector<Instruction>& body = function_.body;
  const bool ends = body[block.end - 1].opcode == "ret" ||
                    (successors_[join].size() == 1 && body[blocks_[successors_[join][0]].first].opcode == "ret");
  if (!unit_.hides_merging || !ends) return false;
  Indices used;
  for (std::uint32_t i = block.first; i < block.end; ++i) {
    for (const Operand& operand : body[i].operands) collect_registers(operand, used);
  }
  std::set<std::uint32_t> unwritten(used.begin(), used.end());
  for (const Instruction& instruction : body) {
    if (instruction.operands.empty() || instruction.operands[0].kind != Operand::Kind::reg) continue;
    const std::uint32_t reg = instruction.operands[0].index;
    if (unwritten.erase(reg) == 0 && std::ranges::count(used, reg) != 0) return true;
  }
  return false;
}

std::uint32_t Flow::rejoin_after(std::uint32_t barrier) const {
  const std::uint32_t start = block_of_[barrier];
  std::uint32_t last_copy = blocks_[start].rank;
  for (std::uint32_t i = 0; i < function_.body.size(); ++i) {
    const std::uint32_t rank = blocks_[block_of_[i]].rank;
    const Instruction& other = function_.body[i];
    if (rank != none && other.is_block_barrier() && unit_.are_copies(function_.body[barrier], other))
      last_copy = std::max(last_copy, rank);
  }
  for (std::uint32_t join = postdominator_[start]; join != none; join = postdominator_[join]) {
    if (blocks_[join].rank <= last_copy) continue;
    std::uint32_t above = join;
    while (above != none && above != start) above = dominator_[above];
    const bool leaves_loop = blocks_[join].depth < blocks_[start].depth;
    if (above != none && !leaves_loop) continue;
    if (blocks_[join].work_follows && !leaves_loop && may_be_merged_return(join)) return none;
    return blocks_[join].work_follows || is_idle_branch(start, join) ? blocks_[join].first : none;
  }
  return none;
}

}  // namespace cupola::cpu::ptx
