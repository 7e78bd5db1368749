// Tiles that meet element by element, or in a block's argument, are a class with one layout. Products choose first,
// then the accesses to the largest tiles. Each choice spreads to the tiles that are no larger, as far as it is free.
// Tiles made from scalars alone belong to no class: they are made again in each layout that is wanted.
#include <llvm/ADT/EquivalenceClasses.h>

#include <map>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/analysis/tiles/windows.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// The shortest runs of bytes that are not worth a conversion. The cache serves the other half of a load's sector.
constexpr unsigned least_load_run = 16, least_store_run = 32;

bool is_tile_value(Value value) { return is_tile(value.getType()); }

/// The bits that an operation's results lack, if they keep the order of the others.
std::optional<Mask> removed_by(Operation* op) {
  if (auto reduce = dyn_cast<ReduceOp>(op)) return reduce.getBits();
  auto extract = dyn_cast<ExtractOp>(op);
  return extract ? std::optional(extract.getBits()) : std::nullopt;
}

std::vector<Factor> factors_in_registers(Operation* op) {
  std::vector<Factor> factors;
  for (unsigned side = 0; side < 2 && isa<ProductOp>(op); ++side) {
    if (is_tile_value(op->getOperand(side))) factors.emplace_back(cast<ProductOp>(op), side == 1);
  }
  return factors;
}

/// How one class would like to be read or written.
struct Wish {
  Bits order;
  unsigned vector;
  bool is_share = false;
};

class Assigner {
 public:
  explicit Assigner(const Tiling& tiling) : warp_bits_(tiling.warp_bits()), is_part_(tiling.is_part()) {
    const std::vector<Block*> backwards = in_post_order(tiling.body());
    for (Block* block : llvm::reverse(backwards)) {
      llvm::copy_if(block->getArguments(), std::back_inserter(tiles_), is_tile_value);
      for (Operation& op : *block) {
        ops_.push_back(&op);
        llvm::copy_if(op.getResults(), std::back_inserter(tiles_), is_tile_value);
      }
    }
  }

  void run() {
    for (const Value tile : tiles_) classes_.insert(tile);
    for (Operation* op : ops_) unite(op);
    choose();
    for (Operation* op : ops_) note_needs(op);
    for (const Value tile : tiles_) given_.try_emplace(tile, layout_of(tile));
    for (const Value tile : llvm::reverse(tiles_)) is_free(tile) ? remake(tile.getDefiningOp()) : supply(tile);
  }

 private:
  bool is_free(Value value) const { return free_.contains(value); }
  Value leader(Value tile) const { return classes_.getLeaderValue(tile); }
  Layout layout_of(Value tile) const { return chosen_.lookup(leader(tile)); }

  /// The tiles of an operation that all have one layout.
  static SmallVector<Value> tiles_in_step(Operation* op) {
    SmallVector<Value> tiles;
    if (is_elementwise(op) || Elements::of(op) || isa<ScanOp, ProductOp>(op))
      llvm::append_range(tiles, op->getResults());
    if (isa<ProductOp>(op)) return {op->getResult(0), op->getOperand(2)};
    if (!tiles.empty() || isa<ScatterOp, CopyElementsOp, ReduceOp, ExtractOp, StoreOp, ShareOp>(op)) {
      llvm::copy_if(op->getOperands(), std::back_inserter(tiles), is_tile_value);
    }
    return tiles;
  }

  /// The one of those whose class decides.
  Value home_of(Operation* op) const {
    const auto tiles = tiles_in_step(op);
    const auto* bound = llvm::find_if(tiles, [&](Value tile) { return !is_free(tile); });
    return bound != tiles.end() ? *bound : tiles.empty() ? op->getResult(0) : tiles[0];
  }

  void unite(Operation* op) {
    const auto is_plain = [&](Value value) { return !is_tile_value(value) || is_free(value); };
    const bool is_pure = is_elementwise(op) || isa<SplatOp, IotaOp, ArrangeOp>(op);
    if (is_pure && op->getNumResults() == 1 && is_tile_value(op->getResult(0)) &&
        llvm::all_of(op->getOperands(), is_plain)) {
      free_.insert(op->getResult(0));
      return;
    }
    const auto join = [&](ValueRange all, Value home) {
      for (const Value tile : all) {
        if (!is_plain(tile)) classes_.unionSets(home, tile);
      }
    };
    if (const auto tiles = tiles_in_step(op); !tiles.empty()) join(tiles, home_of(op));
    if (isa<ReduceOp>(op)) join(op->getResults(), op->getResult(0));
    if (auto wait = dyn_cast<AwaitProductsOp>(op)) {
      for (const auto [sum, result] : llvm::zip(wait.getSums(), wait.getResults())) join(sum, result);
    }
    for (BlockOperand& edge : op->getBlockOperands()) {
      for (auto [passed, argument] : llvm::zip(passed_along(edge).getAsOperandRange(), edge.get()->getArguments())) {
        join(passed, argument);
      }
    }
  }

  void choose() {
    SmallVector<ProductOp> products;
    for (Operation* op : ops_) {
      if (auto product = dyn_cast<ProductOp>(op)) products.push_back(product);
      if (isa<LoadOp, StoreOp, ShareOp, ReadOp>(op) || Elements::of(op))
        wishes_[leader(home_of(op))].push_back(wish_of(op));
      if (op->getNumResults() == 0 || !is_tile_value(op->getResult(0)) || is_free(op->getResult(0))) continue;
      if (isa<ArrangeOp>(op)) links_[leader(op->getResult(0))].push_back(op);
      if (isa<ArrangeOp>(op) || removed_by(op))
        links_[leader(isa<ArrangeOp>(op) ? op->getOperand(0) : home_of(op))].push_back(op);
    }
    for (ProductOp product : products) chosen_.try_emplace(leader(product), sum_layout_of(product));
    for (ProductOp product : products) spread_from(product, layout_of(product), /*again=*/true);
    for (const ProductOp product : products) {
      for (const Factor& factor : factors_in_registers(product)) spread_from(factor.use.get(), factor.layout());
    }
    std::multimap<std::tuple<bool, unsigned, bool>, Value, std::greater<>> ranked;
    for (const Value tile : tiles_)
      ranked.insert({{!is_free(tile), bits_of(tile), wishes_.contains(leader(tile))}, tile});
    for (const Value tile : llvm::make_second_range(ranked)) {
      if (!chosen_.contains(leader(tile))) spread_from(tile, wished_for(tile));
    }
  }

  static Wish wish_of(Operation* op) {
    if (!isa<ShareOp, ReadOp>(op)) return {WindowShape(op).order, WindowShape(op).vector};
    const auto buffer = cast<BufferType>(isa<ShareOp>(op) ? op->getResult(0).getType() : op->getOperand(0).getType());
    return {order_in(buffer), llvm::Log2_32(wide_access / bytes_of(buffer.getElement())), isa<ShareOp>(op)};
  }

  /// The shortest vectors decide, since longer ones would leave gaps between the lanes.
  Layout wished_for(Value tile) const {
    const auto wishes = wishes_.lookup(leader(tile));
    if (wishes.empty()) return Layout::spread(bits_in(mask_of(0, bits_of(tile))), 2, warp_bits_);
    const auto key = [](const Wish& wish) { return std::pair(wish.is_share, wish.vector); };
    Wish best = *llvm::min_element(wishes, [&](const Wish& a, const Wish& b) { return key(a) < key(b); });
    for (const Wish& wish : wishes) {
      if (wish.is_share && ArrayRef(wish.order).take_front() != ArrayRef(best.order).take_front()) best.vector = 0;
    }
    return Layout::spread(best.order, best.vector, warp_bits_);
  }

  void spread_from(Value first, const Layout& layout, bool again = false) {
    SmallVector<Value> pending;
    const auto offer = [&](Value tile, const Layout& offered) {
      if (chosen_.try_emplace(leader(tile), offered).second) pending.push_back(tile);
    };
    again ? pending.push_back(first) : offer(first, layout);
    while (!pending.empty()) {
      const Value tile = leader(pending.pop_back_val());
      const Layout own = layout_of(tile);
      for (Operation* op : links_.lookup(tile)) {
        const Value source = op->getOperand(0), result = op->getResult(0);
        if (const auto removed = removed_by(op)) {
          offer(result, own.without(*removed));
        } else if (leader(result) == tile) {
          offer(source, own.before(cast<ArrangeOp>(op).getBits()));
        } else if (bits_of(result) == bits_of(source)) {
          offer(result, own.after(cast<ArrangeOp>(op).getBits()));
        }
      }
    }
  }

  /// The layout in which an operation works on its `tiles_in_step`.
  Layout working_layout(Operation* op) const {
    if (auto product = dyn_cast<ProductOp>(op)) return sum_layout_of(product);
    if (const auto target = target_of(op)) return WindowShape(op).layout_to(target.getType(), warp_bits_);
    const Layout own = layout_of(home_of(op));
    if (isa<LoadOp, StoreOp>(op) && !is_part_) {
      const WindowShape shape(op);
      const Layout best = shape.coalesced(own);
      const unsigned enough = std::min(isa<LoadOp>(op) ? least_load_run : least_store_run, shape.run_in(best));
      return shape.run_in(own) >= enough ? own : best;
    }
    // A scan goes through the warps last.
    auto scan = dyn_cast<ScanOp>(op);
    const Mask across = scan ? scan.getBits() & own.warps() : 0;
    const bool is_out_of_turn = across != 0 && (scan.getBits() & ~across) > (across & -across);
    return is_out_of_turn ? Layout::spread(bits_in(mask_of(0, own.bits)), 2, warp_bits_) : own;
  }

  void want(Operation* op, const Layout& layout) {
    for (OpOperand& use : op->getOpOperands()) {
      if (is_tile_value(use.get()))
        wanted_[&use] = isa<ArrangeOp>(op) ? layout.before(cast<ArrangeOp>(op).getBits()) : layout;
    }
  }

  void note_needs(Operation* op) {
    for (BlockOperand& edge : op->getBlockOperands()) {
      for (auto [use, argument] : llvm::zip(passed_along(edge), edge.get()->getArguments())) {
        if (is_tile_value(argument)) wanted_[&use] = layout_of(argument);
      }
    }
    if (isa<AwaitProductsOp>(op)) {
      for (auto [use, result] : llvm::zip(op->getOpOperands(), op->getResults())) wanted_[&use] = layout_of(result);
    }
    const bool has_tile = op->getNumResults() != 0 && is_tile_value(op->getResult(0));
    if (has_tile ? is_free(op->getResult(0)) || isa<AwaitProductsOp>(op) : tiles_in_step(op).empty()) return;
    const Layout layout = working_layout(op);
    want(op, layout);
    for (const Factor& factor : factors_in_registers(op)) wanted_[&factor.use] = factor.layout();
    for (const Value result : op->getResults()) given_[result] = layout.without(removed_by(op).value_or(0));
  }

  /// Calls `make` once for each layout that the tile's users want, and gives them its result.
  void serve(Value tile, function_ref<Value(const Layout&)> make) {
    SmallVector<std::pair<Layout, Value>, 2> made;
    for (OpOperand* use : llvm::to_vector(llvm::make_pointer_range(tile.getUses()))) {
      const Layout layout = wanted_.lookup(use);
      auto* known = llvm::find_if(made, [&](const auto& each) { return each.first == layout; });
      use->set(known != made.end() ? known->second : made.emplace_back(layout, make(layout)).second);
    }
  }

  void supply(Value tile) {
    const Layout given = given_.lookup(tile);
    tile.setType(given.type(element_of(tile)));
    ImplicitLocOpBuilder builder(tile.getLoc(), tile.getContext());
    builder.setInsertionPointAfterValue(tile);
    serve(tile, [&](const Layout& layout) {
      return layout == given ? tile : ConvertOp::create(builder, layout.type(element_of(tile)), tile);
    });
  }

  void remake(Operation* op) {
    serve(op->getResult(0), [&](const Layout& layout) {
      Operation* copy = OpBuilder(op).clone(*op);
      want(copy, layout);
      copy->getResult(0).setType(layout.type(element_of(op->getResult(0))));
      return copy->getResult(0);
    });
    op->erase();
  }

  const unsigned warp_bits_;
  const bool is_part_;           ///< It has no memory for conversions.
  SmallVector<Operation*> ops_;  ///< Each after all that it depends on, and so are the tiles.
  SmallVector<Value> tiles_;
  DenseSet<Value> free_;
  llvm::EquivalenceClasses<Value> classes_;
  // By the leader of a class.
  DenseMap<Value, SmallVector<Wish, 1>> wishes_;
  DenseMap<Value, SmallVector<Operation*>> links_;
  DenseMap<Value, Layout> chosen_;

  DenseMap<Value, Layout> given_;
  DenseMap<OpOperand*, Layout> wanted_;
};

}  // namespace

void assign_layouts(const Tiling& tiling) { Assigner(tiling).run(); }

}  // namespace cupola::compiler::tile
