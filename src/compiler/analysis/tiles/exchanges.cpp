#include "compiler/analysis/tiles/exchanges.hpp"

#include "compiler/backend/facts.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned bytes_of_all_banks = 128;

SmallVector<Type> elements_of(ValueRange tiles) {
  return llvm::map_to_vector(tiles, [](Value tile) { return element_of(tile); });
}

/// Each warp has dealt with its own part of `bits`. Then every thread gets what all the warps have found.
std::optional<Exchange> across_warps(ValueRange tiles, Mask bits) {
  const Layout layout = Layout::of(tiles[0]);
  const Mask own = bits & ~layout.warps();
  if (own == bits) return std::nullopt;
  const Layout from = layout.without(own);
  Layout to = from;
  for (const int bit : bits_in(bits & layout.warps())) to.threads[layout.thread_bit(bit)] = no_bit;
  return Exchange(from, to, elements_of(tiles), false);
}

}  // namespace

bool is_made_once(Operation* access) {
  auto gather = dyn_cast<GatherOp>(access);
  return !gather || gather.getOrder() != Order::weak;
}

std::optional<Exchange> Exchange::of(Operation* op) {
  if (auto reduce = dyn_cast<ReduceOp>(op)) return across_warps(reduce.getInputs(), reduce.getBits());
  if (auto scan = dyn_cast<ScanOp>(op)) return across_warps(scan.getInputs(), scan.getBits());
  if (auto extract = dyn_cast<ExtractOp>(op)) return across_warps(extract.getSource(), extract.getBits());
  if (isa<ConvertOp>(op)) {
    const Layout from = Layout::of(op->getOperand(0)), to = Layout::of(op->getResult(0));
    const bool warps_agree =
        llvm::equal(llvm::drop_begin(from.threads, lane_bits), llvm::drop_begin(to.threads, lane_bits));
    return Exchange(from, to, elements_of(op->getResults()), warps_agree);
  }
  if (!isa<GatherOp, AtomicOp, SwapOp>(op) || !is_made_once(op) || op->use_empty()) return std::nullopt;
  const Layout layout = Layout::of(op->getResult(0));
  if (layout.copies() == 0) return std::nullopt;
  return Exchange(layout, layout, elements_of(op->getResults()), layout.copies() >> lane_bits == 0);
}

Exchange::Exchange(Layout source, Layout target, SmallVector<Type> types, bool stays)
    : from(std::move(source)), to(std::move(target)), elements(std::move(types)), is_within_warps(stays) {
  unsigned bytes = 1;
  for (const Type element : elements) bytes = std::max(bytes, bytes_of(element));
  Bits common = bits_in(from.registers() & to.registers());
  position_bits = from.bits - (is_within_warps ? std::popcount(from.warps()) : 0);
  for (; size() > usual_exchange_size && !common.empty(); --position_bits) rounds |= mask_of(common.pop_back_val());

  // First comes what a thread moves at once, or on one side its first lanes. Then come the lanes that are served
  // together.
  const unsigned widest = llvm::Log2_32(wide_access / bytes);
  const Mask differing = from.registers() ^ to.registers(), first = (differing & -differing) - 1;
  Bits order = bits_in(mask_of(common) & first);
  order.resize(std::min<std::size_t>(order.size(), widest));
  const bool reads_more = (to.registers() & mask_of(from.threads[0])) != 0;
  for (const int bit : ArrayRef((reads_more ? from : to).threads).take_front(widest - order.size())) {
    if (((reads_more ? to : from).registers() & mask_of(bit)) == 0) break;
    order.push_back(bit);
  }
  for (const int bit : bits_in(mask_of(common) & ~mask_of(order))) {
    if (order.size() < widest) order.push_back(bit);
  }
  const Mask piece = mask_of(order);
  const unsigned vector = order.size(), banks = llvm::Log2_32(bytes_of_all_banks / bytes) - vector;
  const auto served = [&](const Layout& side) {
    const unsigned within = std::popcount(side.lanes() & piece);
    return mask_of(ArrayRef(side.threads).take_front(std::min(banks + within, lane_bits))) & ~piece;
  };
  const Mask all = mask_of(0, from.bits) & ~rounds & ~(is_within_warps ? from.warps() : 0);
  for (const Mask part : {served(from), served(to), all}) llvm::append_range(order, bits_in(part & ~mask_of(order)));

  positions.resize(from.bits);
  Bits free_banks;
  for (const auto [place, bit] : llvm::enumerate(order)) {
    positions[bit] = Mask{1} << place;
    const bool is_read_together = (served(to) & mask_of(bit)) != 0;
    if (place >= vector && place < vector + banks && !is_read_together) free_banks.push_back(static_cast<int>(place));
    if (place >= vector + banks && is_read_together) positions[bit] |= mask_of(free_banks.pop_back_val());
  }
}

unsigned Exchange::size_for(Type element) const {
  return std::max<unsigned>(bytes_of(element) << position_bits, wide_access);
}

unsigned Exchange::part_size() const {
  unsigned total = 0;
  for (const Type element : elements) total += size_for(element);
  return total;
}

}  // namespace cupola::compiler::tile
