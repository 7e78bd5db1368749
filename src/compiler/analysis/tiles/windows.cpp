#include "compiler/analysis/tiles/windows.hpp"

#include "compiler/ir/tile/marks.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned cache_line = 128;
constexpr unsigned least_swizzle = 32;
constexpr unsigned least_copy = 4;
// The limits of a tensor map, and of the requests that are worth making for one window.
constexpr unsigned longest_box = 256;
constexpr unsigned most_repeat_bits = 4;

}  // namespace

WindowShape::WindowShape(Operation* access) {
  element = cast<kernel::ArrayType>(access->getOperand(0).getType()).getItem();
  bytes = bytes_of(element);
  unsigned bits = 0;
  if (const auto window = Window::of(access)) {
    axes.resize(window->shape.size());
    for (unsigned axis = axes.size(); axis-- > 0; bits += std::popcount(axes[axis])) {
      axes[axis] = mask_of(bits, llvm::Log2_64(window->shape[axis]));
    }
    dense = static_cast<int>(mark_of(access, dense_mark, no_bit));
  } else {
    bits = bits_of(Elements::in(access).value);
    axes = {static_cast<Mask>(mark_of(access, run_mark))};
    dense = 0;
  }
  order = bits_in(row());
  llvm::append_range(order, bits_in(mask_of(0, bits) & ~row()));
  const unsigned whole = mark_of(access, whole_mark, bytes);
  aligned = mark_of(access, aligned_mark, whole);
  vector = std::min<unsigned>(llvm::Log2_32(whole / bytes), std::popcount(row()));
}

unsigned WindowShape::vector_in(const Layout& layout) const {
  unsigned count = 0;
  while (count < vector && (layout.registers() & mask_of(order[count])) != 0) ++count;
  return count;
}

unsigned WindowShape::run_in(const Layout& layout) const {
  unsigned count = vector_in(layout);
  while (count < order.size() && (layout.lanes() & row() & mask_of(order[count])) != 0) ++count;
  return bytes << count;
}

Layout WindowShape::coalesced(const Layout& near) const {
  const unsigned warp_bits = near.threads.size() - lane_bits;
  const Mask line =
      mask_of(ArrayRef(order).take_front(std::min(llvm::Log2_32(cache_line / bytes), vector + lane_bits)));
  if ((near.warps() & line & row()) != 0 || near.copies() >> lane_bits != 0) {
    return Layout::spread(order, vector, warp_bits);
  }
  Bits own;
  for (const Mask preferred : {line & row(), near.lanes(), near.registers()}) {
    for (const int bit : order) {
      if ((preferred & mask_of(bit)) != 0 && !llvm::is_contained(own, bit)) own.push_back(bit);
    }
  }
  Layout layout = Layout::spread(own, vector, 0);
  layout.bits = near.bits;
  llvm::append_range(layout.threads, ArrayRef(near.threads).drop_front(lane_bits));
  return layout;
}

std::optional<unsigned> WindowShape::vector_to(BufferType buffer) const {
  unsigned count = 0;
  while (bytes << (count + 1) <= aligned && count < static_cast<unsigned>(std::popcount(row())) &&
         buffer.getPlaces()[order[count]] == static_cast<int>(count)) {
    ++count;
  }
  return bytes << count >= least_copy ? std::optional(count) : std::nullopt;
}

Layout WindowShape::layout_to(BufferType buffer, unsigned warp_bits) const {
  Layout layout = Layout::spread(ArrayRef(order).drop_front(vector_to(buffer).value_or(0)), 0, warp_bits);
  layout.bits = order.size();
  return layout;
}

std::optional<Box> WindowShape::box_to(BufferType buffer) const {
  if (dense == no_bit || buffer.getSwizzle() == 0) return std::nullopt;
  const Bits placed = order_in(buffer);
  Box box;
  ArrayRef<int> rest = placed;
  const auto take = [&](unsigned axis, unsigned longest) {
    unsigned length = 1;
    for (const int bit : bits_in(along(axis))) {
      if (rest.empty() || rest.front() != bit || length == longest) break;
      rest = rest.drop_front();
      length *= 2;
    }
    box.axes.push_back(axis);
    box.lengths.push_back(length);
  };
  take(dense, buffer.getSwizzle() / bytes);
  if (box.lengths[0] * bytes != buffer.getSwizzle()) return std::nullopt;
  while (!rest.empty()) {
    const unsigned axis = llvm::find_if(axes, [&](Mask bits) { return (bits & mask_of(rest[0])) != 0; }) - axes.begin();
    if (llvm::is_contained(box.axes, axis)) break;
    take(axis, longest_box);
  }
  box.repeats = mask_of(rest);
  for (unsigned axis = axes.size(); axis-- > 0;) {
    if (!llvm::is_contained(box.axes, axis)) take(axis, 1);
  }
  const bool fills_pattern = bytes << (placed.size() - rest.size()) >= alignment_of(buffer);
  return rest.size() <= most_repeat_bits && fills_pattern ? std::optional(box) : std::nullopt;
}

BufferType WindowShape::natural_buffer() const {
  return buffer_with_rows(element, order.size(), row(), mask_of(order) & ~row());
}

BufferType buffer_with_rows(Type element, unsigned bits, Mask major, Mask minor, unsigned longest) {
  const Mask row = mask_of(ArrayRef<int>(bits_in(major)).take_front(llvm::Log2_32(longest / bytes_of(element))));
  Bits places(bits);
  int next = 0;
  for (const Mask part : {row, minor, major & ~row, mask_of(0, bits) & ~major & ~minor}) {
    for (const int bit : bits_in(part)) places[bit] = next++;
  }
  const unsigned row_bytes = bytes_of(element) << std::popcount(row);
  return BufferType::get(element.getContext(), element, places, row_bytes >= least_swizzle ? row_bytes : 0);
}

}  // namespace cupola::compiler::tile
