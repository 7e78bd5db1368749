#include <llvm/ADT/MapVector.h>

#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/staging.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// Small exchanges get memory of their own, which saves the barrier between one and the next.
constexpr unsigned small_exchange = 512, all_small_exchanges = 2048;
constexpr unsigned mbarrier_size = 8;

/// Memory that is needed from one operation to another, in an order in which each comes after those it depends on.
struct Piece {
  Operation* op;
  unsigned size, alignment;
  unsigned first, last;
  unsigned offset = 0, number = 0;
};

class Pieces {
 public:
  explicit Pieces(Region& body) {
    const std::vector<Block*> backwards = in_post_order(body);
    SmallVector<Operation*> ops;
    for (Block* block : llvm::reverse(backwards)) llvm::append_range(ops, llvm::make_pointer_range(*block));
    for (Operation* op : ops) times_.try_emplace(op, times_.size());
    unsigned small = 0;
    for (Operation* op : ops) {
      if (isa<ShareOp, AllocateOp>(op)) {
        const auto buffer = cast<BufferType>(op->getResult(0).getType());
        const unsigned slots = isa<AllocateOp>(op) ? cast<AllocateOp>(op).getSlots() : 1;
        all.push_back({op, size_of(buffer) * slots, alignment_of(buffer), times_[op], last_need(op->getResult(0))});
      } else if (const auto exchange = Exchange::of(op)) {
        const unsigned size = exchange->size();
        const bool stays = size <= small_exchange && small + size <= all_small_exchanges;
        small += stays ? size : 0;
        all.push_back({op, size, wide_access, stays ? 0 : times_[op], stays ? times_.size() : times_[op]});
      }
    }
  }

  /// Each goes to the lowest place that is free, the largest first. Returns where they end.
  unsigned place() {
    for (auto [number, piece] : llvm::enumerate(all)) piece.number = number;
    llvm::sort(all,
               [](const Piece& a, const Piece& b) { return std::tie(b.size, a.number) < std::tie(a.size, b.number); });
    unsigned end = 0;
    for (Piece& piece : all) {
      SmallVector<std::pair<unsigned, unsigned>> taken;
      for (const Piece& other : llvm::make_range(all.begin(), &piece)) {
        if (other.first <= piece.last && piece.first <= other.last) taken.emplace_back(other.offset, other.size);
      }
      llvm::sort(taken);
      for (const auto& [offset, size] : taken) {
        if (piece.offset + piece.size <= offset) break;
        piece.offset = std::max<unsigned>(piece.offset, llvm::alignTo(offset + size, piece.alignment));
      }
      end = std::max(end, piece.offset + piece.size);
    }
    return end;
  }

  SmallVector<Piece> all;

 private:
  unsigned last_need(Value buffer) {
    unsigned last = times_[buffer.getDefiningOp()];
    SmallVector<Value> views = {buffer};
    SmallVector<Block*> entered;  // With the buffer in use.
    while (!views.empty()) {
      for (Operation* user : views.pop_back_val().getUsers()) {
        if (isa<ArrangeOp, SlotOp>(user)) views.push_back(user->getResult(0));
        last = std::max(last, times_[user]);
        entered.push_back(user->getBlock());
      }
    }
    DenseSet<Block*> seen = {buffer.getParentBlock()};
    while (!entered.empty()) {
      Block* block = entered.pop_back_val();
      if (!seen.insert(block).second) continue;
      for (Block* from : block->getPredecessors()) last = std::max(last, times_[&entered.emplace_back(from)->back()]);
    }
    return last;
  }

  DenseMap<Operation*, unsigned> times_;
};

class Rings {
 public:
  explicit Rings(const Tiling& tiling) {
    for (FetchOp fetch : tiling.all<FetchOp>()) {
      rings_[fetch.getRing()].push_back(fetch);
      most = std::max(most, fetch.getSlots());
      if (fetch->hasAttr(lingers_mark)) least = 2;
    }
  }

  /// Puts the barriers after `start`, and then the buffers, if none has more than `depth`. Returns where they end.
  unsigned place(unsigned start, unsigned depth, bool for_good = false) {
    unsigned barriers = start, end = start;
    for (auto& [ring, fetches] : rings_) end += 2 * mbarrier_size * std::min(fetches[0].getSlots(), depth);
    for (auto& [ring, fetches] : rings_) {
      const unsigned slots = std::min(fetches[0].getSlots(), depth);
      end = llvm::alignTo(end, alignment_of(fetches[0].getType()));
      for (FetchOp fetch : for_good ? ArrayRef(fetches) : ArrayRef<FetchOp>()) {
        fetch.setSlots(slots);
        mark(fetch, offset_mark, end);
        mark(fetch, barriers_mark, barriers);
      }
      barriers += 2 * mbarrier_size * slots;
      end += size_of(fetches[0].getType()) * slots;
    }
    return end;
  }

  unsigned deepest_within(unsigned start, unsigned limit) {
    unsigned depth = most;
    while (depth > least && place(start, depth) > limit) --depth;
    return depth;
  }

  unsigned least = 1, most = 1;

 private:
  llvm::MapVector<unsigned, SmallVector<FetchOp, 2>> rings_;
};

}  // namespace

void plan_shared_memory(const Tiling& tiling) {
  Pieces pieces(tiling.function->getRegion(0));
  const unsigned start = pieces.place();
  for (const Piece& piece : pieces.all) mark(piece.op, offset_mark, piece.offset);

  // One warp group leaves the tensor cores idle while it does anything else, unless a second block shares them.
  Rings rings(tiling);
  const bool pairs = rings.most > 1 && tiling.warps() <= 4 && tiling.hint("occupancy") != 1 &&
                     rings.place(start, rings.least + 1) <= tiling.shared_limit(2);
  const unsigned limit = tiling.shared_limit(pairs ? 2 : 1);
  if (pairs) mark(tiling.function, residents_mark, 2);
  const unsigned end = rings.place(start, rings.deepest_within(start, limit), /*for_good=*/true);
  if (end > limit) {
    tiling.refuse(pieces.all.front().op,
                  concat("the tiles are too large: they need ", llvm::divideCeil(end, 1024),
                         " KiB of shared memory, and a block on sm_", tiling.sm, " has ", limit / 1024, " KiB"));
  }
  tiling.result.tiles.shared_bytes = end;
}

}  // namespace cupola::compiler::tile
