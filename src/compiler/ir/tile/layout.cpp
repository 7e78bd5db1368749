#include "compiler/ir/tile/layout.hpp"

#include <mlir/IR/Builders.h>

namespace cupola::compiler::tile {

using namespace mlir;

Mask mask_of(ArrayRef<int> bits) {
  Mask mask = 0;
  for (const int bit : bits) mask |= mask_of(bit);
  return mask;
}

Bits bits_in(Mask mask) {
  Bits bits;
  for (; mask != 0; mask &= mask - 1) bits.push_back(std::countr_zero(mask));
  return bits;
}

Mask compress(Mask number, Mask mask) {
  Mask result = 0;
  for (Mask next = 1; mask != 0; mask &= mask - 1, next <<= 1) result |= (number & mask & -mask) != 0 ? next : 0;
  return result;
}

Mask deposit(Mask number, Mask mask) {
  Mask result = 0;
  for (; mask != 0; mask &= mask - 1, number >>= 1) result |= (number & 1) != 0 ? mask & -mask : 0;
  return result;
}

SmallVector<Mask> numbers_in(Mask mask) {
  SmallVector<Mask> numbers = {0};
  while (numbers.back() != mask) numbers.push_back((numbers.back() - mask) & mask);
  return numbers;
}

Layout Layout::of(Value tile) {
  Layout layout = {bits_of(tile)};
  for (const Attribute bit : cast<ArrayAttr>(cast<RankedTensorType>(tile.getType()).getEncoding()))
    layout.threads.push_back(static_cast<int>(cast<IntegerAttr>(bit).getInt()));
  return layout;
}

Layout Layout::spread(ArrayRef<int> order, unsigned vector, unsigned warp_bits) {
  Layout layout = {static_cast<unsigned>(order.size())};
  const unsigned spare = layout.bits - std::min(layout.bits, lane_bits + warp_bits);
  order = order.drop_front(std::min(vector, spare));
  llvm::append_range(layout.threads, order.take_front(lane_bits));
  llvm::append_range(layout.threads, order.drop_front(layout.threads.size()).take_back(warp_bits));
  layout.threads.resize(lane_bits + warp_bits, no_bit);
  return layout;
}

Type Layout::type(Type element) const {
  return RankedTensorType::get(
      {std::int64_t{1} << bits}, element,
      Builder(element.getContext()).getI64ArrayAttr(SmallVector<std::int64_t>(threads.begin(), threads.end())));
}

Mask Layout::copies() const {
  Mask mask = 0;
  for (const auto [place, bit] : llvm::enumerate(threads)) mask |= bit == no_bit ? Mask{1} << place : 0;
  return mask;
}

Layout Layout::without(Mask removed) const {
  Layout rest = {bits - std::popcount(removed), threads};
  for (int& bit : rest.threads) {
    bit = (mask_of(bit) & ~removed) == 0 ? no_bit : bit - std::popcount(removed & (mask_of(bit) - 1));
  }
  return rest;
}

Layout Layout::before(ArrayRef<int> arrangement) const {
  Layout source = {static_cast<unsigned>(std::popcount(mask_of(arrangement))), threads};
  for (int& bit : source.threads) bit = bit == no_bit ? no_bit : arrangement[bit];
  return source;
}

Layout Layout::after(ArrayRef<int> arrangement) const {
  Layout result = {static_cast<unsigned>(arrangement.size()), threads};
  for (int& bit : result.threads) {
    if (bit != no_bit) bit = static_cast<int>(llvm::find(arrangement, bit) - arrangement.begin());
  }
  return result;
}

SmallVector<Mask> strides_in(BufferType buffer) {
  return llvm::map_to_vector(buffer.getPlaces(),
                             [&](int place) -> Mask { return mask_of(place) * bytes_of(buffer.getElement()); });
}

Bits order_in(BufferType buffer) {
  Bits order = bits_in(mask_of(0, bits_of(buffer)));
  llvm::sort(order, [&](int a, int b) { return buffer.getPlaces()[a] < buffer.getPlaces()[b]; });
  return order;
}

/// A swizzle repeats after 8 rows, and a tensor map writes to multiples of 128.
unsigned alignment_of(BufferType buffer) { return std::max(8 * buffer.getSwizzle(), 128U); }

unsigned size_of(BufferType buffer) {
  return std::max(bytes_of(buffer.getElement()) * (mask_of(buffer.getPlaces()) + 1), alignment_of(buffer));
}

}  // namespace cupola::compiler::tile
