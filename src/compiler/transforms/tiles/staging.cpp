#include "compiler/transforms/tiles/staging.hpp"

#include <llvm/ADT/SetVector.h>
#include <mlir/Interfaces/LoopLikeInterface.h>

#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/analysis/tiles/windows.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned most_steps_to_product = 32;

bool is_loaded(Value tile) { return isa_and_present<LoadOp, GatherOp>(tile.getDefiningOp()); }

bool feeds_product(Value load) {
  llvm::SetVector<Value> tiles;
  tiles.insert(load);
  for (unsigned next = 0; next < std::min<std::size_t>(tiles.size(), most_steps_to_product); ++next) {
    for (OpOperand& use : tiles[next].getUses()) {
      Operation* user = use.getOwner();
      if (isa<ShareOp>(user) || (isa<ProductOp>(user) && use.getOperandNumber() == 0)) return true;
      if (isa<ArrangeOp>(user) || is_elementwise(user)) tiles.insert_range(user->getResults());
    }
  }
  return false;
}

/// A factor as the tile that it is a view of.
struct Source {
  explicit Source(const Factor& factor) : tile(factor.use.get()), bits(bits_in(mask_of(0, bits_of(tile)))) {
    auto arrange = tile.getDefiningOp<ArrangeOp>();
    const auto is_kept = [&](int bit) { return arrange.getBits()[bit] != no_bit; };
    if (!arrange || !llvm::all_of(bits_in(factor.inner | factor.outer), is_kept)) return;
    tile = arrange.getSource();
    bits = Bits(arrange.getBits());
  }

  /// The bit along which its elements are most likely neighbours.
  int fastest_bit() const {
    return is_loaded(tile) && bits_of(tile) != 0 ? WindowShape(tile.getDefiningOp()).order[0] : 0;
  }

  Value tile;
  Bits bits;  ///< As in `arrange`.
};

bool stays_in_registers(const Factor& left, const Source& source) {
  if (unit_of(left.product) == Unit::fma || is_loaded(source.tile)) return false;
  auto loop = left.product->getParentOfType<LoopLikeOpInterface>();
  const bool is_reused = loop && loop.isDefinedOutsideOfLoop(source.tile);
  return !is_reused && (sum_layout_of(left.product).warps() & SumBits(left.product).columns) == 0;
}

/// `wgmma` takes rows along k. For 16 bits it also takes rows across k, unless one instruction needs only part of one.
BufferType buffer_for(const Factor& factor, const Source& source) {
  const Type element = element_of(source.tile);
  const unsigned bits = source.bits.size();
  bool is_across = factor.outer != 0 && source.bits[std::countr_zero(factor.outer)] == source.fastest_bit();
  unsigned longest = 128;
  if (unit_of(factor.product) == Unit::wgmma && is_across) {
    if (factor.use.getOperandNumber() == 1) longest = std::min(longest, 2 * (wgmma_columns_of(factor.product) + 1));
    is_across = bytes_of(element) == 2 && longest >= 32;
  }
  return is_across ? buffer_with_rows(element, bits, factor.outer, factor.inner, longest)
                   : buffer_with_rows(element, bits, factor.inner, factor.outer);
}

void share(const Factor& factor, const Source& source, DenseMap<std::pair<Value, Type>, Value>& shared) {
  const BufferType wanted = buffer_for(factor, source);
  Bits own(bits_of(source.tile)), viewed;
  int next = 0;
  for (const int bit : order_in(wanted)) {
    if (source.bits[bit] != no_bit) own[source.bits[bit]] = next++;
  }
  for (const int bit : source.bits) viewed.push_back(bit == no_bit ? no_bit : own[bit]);
  const auto with = [&](ArrayRef<int> places) {
    return BufferType::get(wanted.getContext(), wanted.getElement(), places, wanted.getSwizzle());
  };

  ImplicitLocOpBuilder builder(factor.product->getLoc(), wanted.getContext());
  builder.setInsertionPointAfterValue(source.tile);
  Value& buffer = shared[{source.tile, with(own)}];
  if (!buffer) buffer = ShareOp::create(builder, with(own), source.tile);
  builder.setInsertionPoint(factor.product);
  Operation* old = factor.use.get().getDefiningOp();
  factor.use.set(own == viewed ? buffer : ArrangeOp::create(builder, with(viewed), buffer, source.bits));
  if (isa_and_present<ArrangeOp>(old) && old->use_empty()) old->erase();
}

}  // namespace

void share_factors(const Tiling& tiling) {
  DenseMap<std::pair<Value, Type>, Value> shared;
  for (const ProductOp product : tiling.all<ProductOp>()) {
    for (const bool is_right : {false, true}) {
      const Factor factor(product, is_right);
      const Source source(factor);
      if (is_right || !stays_in_registers(factor, source)) share(factor, source, shared);
    }
  }
}

SmallVector<BufferType, 2> buffers_for(Operation* load) {
  if (!isa<LoadOp, GatherOp>(load) || !load->hasAttr(kernel::constant_attribute)) return {};
  auto gather = dyn_cast<GatherOp>(load);
  const bool pads_with_zeros = gather ? is_zero(gather.getValue()) : cast<LoadOp>(load).getPadding() == 0;
  if (!pads_with_zeros || !feeds_product(load->getResult(0))) return {};
  SmallVector<BufferType, 2> buffers;
  for (Operation* user : load->getUsers()) {
    if (auto share = dyn_cast<ShareOp>(user)) buffers.push_back(share.getType());
  }
  buffers.push_back(WindowShape(load).natural_buffer());
  return buffers;
}

void replace_load(Operation* load, Value buffer) {
  for (Operation* user : llvm::make_early_inc_range(load->getUsers())) {
    if (!isa<ShareOp>(user) || user->getResult(0).getType() != buffer.getType()) continue;
    user->getResult(0).replaceAllUsesWith(buffer);
    user->erase();
  }
  ImplicitLocOpBuilder builder(load->getLoc(), load);
  if (!load->use_empty()) load->replaceAllUsesWith(ReadOp::create(builder, load->getResult(0).getType(), buffer));
  load->erase();
}

unsigned room_for(ArrayRef<StagedLoad> loads, const Tiling& tiling, unsigned residents) {
  unsigned used = usual_exchange_size + 2048;  // And barriers, and reductions.
  tiling.function->walk([&](Operation* op) {
    if (auto share = dyn_cast<ShareOp>(op)) {
      const StagedLoad made(share.getSource().getDefiningOp(), share.getType());
      used += llvm::is_contained(loads, made) ? 0 : size_of(share.getType());
    } else if (auto fetch = dyn_cast<FetchOp>(op)) {
      used += size_of(fetch.getType()) * std::min(fetch.getSlots(), 2U);
    } else if (auto allocate = dyn_cast<AllocateOp>(op)) {
      used += size_of(allocate.getType()) * allocate.getSlots();
    }
  });
  return std::max(tiling.shared_limit(residents), used) - used;
}

Value owner_of(Value buffer) {
  while (isa_and_present<ArrangeOp, SlotOp>(buffer.getDefiningOp())) buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

}  // namespace cupola::compiler::tile
