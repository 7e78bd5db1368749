// Each access is judged by the addresses of one whole warp, in the first round of any loops.
#include "compiler/analysis/coalescing.hpp"

#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/Dominance.h>
#include <mlir/Interfaces/DataLayoutInterfaces.h>

#include <list>
#include <map>
#include <set>

#include "compiler/analysis/indices.hpp"
#include "compiler/analysis/traffic.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned warp_size = 32;
/// Memory is moved in pieces of this many bytes.
constexpr std::uint64_t sector = 32;
constexpr double least_excess = 2;

std::uint64_t distance(std::uint64_t a, std::uint64_t b) { return std::min(a - b, b - a); }

/// 0 for a copy of a whole record, and for other accesses that are no one instruction.
std::uint64_t size_of(Operation* op) {
  Value moved;
  if (auto store = dyn_cast<kernel::StoreOp>(op)) {
    moved = store.getValue();
  } else if (auto bare = dyn_cast<LLVM::StoreOp>(op)) {
    moved = bare.getValue();
  } else if (isa<kernel::ItemOp, LLVM::LoadOp>(op)) {
    moved = op->getResult(0);
  }
  return moved ? DataLayout().getTypeSize(moved.getType()).getFixedValue() : 0;
}

struct Condition {
  Value value;
  bool truth;
};

/// What must hold for a thread to reach an operation, as far as single branches show.
SmallVector<Condition> conditions_of(Operation* op, DominanceInfo& dominance) {
  SmallVector<Condition> conditions;
  for (; !isa<FunctionOpInterface>(op); op = op->getParentOp()) {
    Region* region = op->getParentRegion();
    if (auto choice = dyn_cast<scf::IfOp>(op->getParentOp())) {
      conditions.push_back({choice.getCondition(), region == &choice.getThenRegion()});
    }
    if (region->hasOneBlock()) continue;
    for (auto* node = dominance.getNode(op->getBlock()); node; node = node->getIDom()) {
      Block* before = node->getBlock()->getSinglePredecessor();
      auto branch = before ? dyn_cast<cf::CondBranchOp>(before->getTerminator()) : nullptr;
      if (branch) conditions.push_back({branch.getCondition(), branch.getTrueDest() == node->getBlock()});
    }
  }
  return conditions;
}

struct Launch {
  FunctionOpInterface kernel;
  const Sample& sample;
  Dims block;
  DominanceInfo dominance;
};

/// Where a warp lies in the launch.
struct Place {
  Dims block_index;
  unsigned first_thread;
};

class Warp {
 public:
  /// `round` counts from 0 in `loop`, if there is one.
  Warp(Launch& launch, Place place, bool is_tame, scf::ForOp loop = nullptr, std::int64_t round = 0) : place(place) {
    auto& [kernel, sample, block, dominance] = launch;
    const unsigned end = std::min(place.first_thread + warp_size, block[0] * block[1] * block[2]);
    for (unsigned thread = place.first_thread; thread < end; ++thread) {
      const Dims index = {thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
      const Dims positions[] = {index, place.block_index, block, sample.grid};
      Sampler& lane = lanes.emplace_back(sample, &dominance, is_tame);
      kernel.walk([&](kernel::IndexOp read) {
        lane.give(read, positions[static_cast<int>(read.getPosition())][static_cast<int>(read.getAxis())]);
      });
      kernel.walk([&](LLVM::CallIntrinsicOp call) {
        if (call.getIntrin() == "llvm.nvvm.read.ptx.sreg.laneid") lane.give(call->getResult(0), thread % warp_size);
      });
      if (!loop) continue;
      Sampler first = lane;
      lane.give(loop.getInductionVar(), first.value_of(loop.getLowerBound()) + round * first.value_of(loop.getStep()));
    }
  }

  /// The lanes that may come to the operation.
  SmallVector<unsigned> active_at(Operation* op, ArrayRef<Condition> conditions) {
    SmallVector<unsigned> active;
    for (auto [number, lane] : llvm::enumerate(lanes)) {
      bool comes = llvm::all_of(conditions, [&](const Condition& each) {
        const auto value = lane.exact_value_of(each.value);
        return !value || (*value != 0) == each.truth;
      });
      for (auto loop = op->getParentOfType<scf::ForOp>(); loop; loop = loop->getParentOfType<scf::ForOp>()) {
        comes = comes && lane.rounds_of(loop) != 0;
      }
      if (comes) active.push_back(number);
    }
    return active;
  }

  Place place;
  std::vector<Sampler> lanes;
};

class Judge {
 public:
  Judge(FunctionOpInterface kernel, const Accesses& accesses, const Sample& sample, const Dims& block,
        bool only_interior)
      : launch_{kernel, sample, block, DominanceInfo()}, accesses_(accesses), indices_(kernel) {
    const Dims& grid = sample.grid;
    const unsigned warps = (block[0] * block[1] * block[2] + warp_size - 1) / warp_size;
    for (const Dims& index : {Dims{grid[0] / 2, grid[1] / 2, grid[2] / 2}, Dims{}}) {
      for (const unsigned warp : std::set{0U, warps / 2, warps - 1}) {
        warps_.emplace_back(launch_, Place{index, warp * warp_size}, /*is_tame=*/true);
      }
      if (only_interior) break;
    }
    row_ = block[0] > 1 ? block[0] : block[1] > 1 ? block[1] : block[2];
  }

  std::optional<ScatteredAccess> judge(const Access& access) {
    const std::uint64_t size = size_of(access.op);
    if (size == 0 || !access.origin.may_be_global()) return std::nullopt;
    const SmallVector<Condition> conditions = conditions_of(access.op, launch_.dominance);
    Warp* busiest = nullptr;
    SmallVector<unsigned> active;
    for (Warp& warp : warps_) {
      SmallVector<unsigned> own = warp.active_at(access.op, conditions);
      if (own.size() <= active.size()) continue;
      busiest = &warp;
      active = std::move(own);
    }
    if (!busiest) return std::nullopt;

    if (const std::uint64_t step = usual_step(access, *busiest, active); step > size) {
      const double excess = excess_of(access, *busiest, active, step);
      if (excess >= least_excess) return ScatteredAccess{access, false, step, excess};
      return std::nullopt;
    }
    if (!follows_data(access)) return std::nullopt;
    Warp& wild = variant_of(busiest->place, /*is_tame=*/false, nullptr, 0);
    return usual_step(access, wild, active) > sector ? std::optional(ScatteredAccess{access, true}) : std::nullopt;
  }

 private:
  Warp& variant_of(const Place& place, bool is_tame, scf::ForOp loop, std::int64_t round) {
    const std::tuple key(place.block_index, place.first_thread, is_tame, loop.getOperation(), round);
    return variants_.try_emplace(key, launch_, place, is_tame, loop, round).first->second;
  }

  bool follows_data(const Access& access) const {
    auto item = dyn_cast<kernel::ItemOp>(access.op);
    const auto is_loaded = [&](Value value) { return indices_.variation_of(value).memory; };
    return item && (is_loaded(item.getArray()) || llvm::any_of(item.getIndices(), is_loaded));
  }

  /// The median of the distances between neighbours in a row of the block.
  std::uint64_t usual_step(const Access& access, Warp& warp, ArrayRef<unsigned> active) const {
    SmallVector<std::uint64_t> steps;
    for (const auto [left, right] : llvm::zip(active, active.drop_front())) {
      if ((warp.place.first_thread + left) / row_ != (warp.place.first_thread + right) / row_) continue;
      steps.push_back(distance(address_of(access, warp.lanes[left]), address_of(access, warp.lanes[right])) /
                      (right - left));
    }
    llvm::sort(steps);
    return steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
  }

  static void add_bytes(std::set<std::uint64_t>& bytes, const Access& access, Warp& warp, ArrayRef<unsigned> active) {
    for (const unsigned lane : active) {
      const std::uint64_t address = address_of(access, warp.lanes[lane]);
      for (std::uint64_t i = 0, size = size_of(access.op); i < size; ++i) bytes.insert(address + i);
    }
  }

  /// A thread that takes all of a small item, part by part or in a short loop, wastes nothing.
  void add_other_parts(std::set<std::uint64_t>& bytes, const Access& access, Warp& warp, ArrayRef<unsigned> active) {
    for (const Access& other : accesses_.all) {
      if (other.origin != access.origin || other.effect != access.effect) continue;
      add_bytes(bytes, other, warp, active);
      auto loop = other.op->getParentOfType<scf::ForOp>();
      const std::int64_t rounds = loop ? warp.lanes[active.front()].rounds_of(loop).value_or(0) : 0;
      for (std::int64_t round = 1; round < rounds && rounds * size_of(other.op) <= sector; ++round) {
        add_bytes(bytes, other, variant_of(warp.place, /*is_tame=*/true, loop, round), active);
      }
    }
  }

  double excess_of(const Access& access, Warp& warp, ArrayRef<unsigned> active, std::uint64_t step) {
    std::set<std::uint64_t> bytes, sectors;
    add_bytes(bytes, access, warp, active);
    for (const std::uint64_t byte : bytes) sectors.insert(byte / sector);
    if (sectors.size() == 1) return 1;
    if (step <= sector) add_other_parts(bytes, access, warp, active);
    const auto used = llvm::count_if(bytes, [&](std::uint64_t byte) { return sectors.contains(byte / sector); });
    return static_cast<double>(sectors.size() * sector) / static_cast<double>(used);
  }

  Launch launch_;
  const Accesses& accesses_;
  unsigned row_;
  Indices indices_;
  std::list<Warp> warps_;
  std::map<std::tuple<Dims, unsigned, bool, Operation*, std::int64_t>, Warp> variants_;
};

}  // namespace

std::vector<ScatteredAccess> find_scattered_accesses(FunctionOpInterface kernel, const Accesses& accesses,
                                                     const Sample& sample, const Dims& block, bool only_interior) {
  Judge judge(kernel, accesses, sample, block, only_interior);
  std::vector<ScatteredAccess> found;
  for (const Access& access : accesses.all) {
    if (const auto scattered = judge.judge(access)) found.push_back(*scattered);
  }
  return found;
}

}  // namespace cupola::compiler
