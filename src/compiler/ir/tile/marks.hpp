// The attributes by which the passes on tiles tell later ones what they have found or chosen.
#pragma once

#include <mlir/IR/Builders.h>

namespace cupola::compiler::tile {

/// On a view of a whole argument: its place in `Lowered::arrays`, and then its axis for each of the view's.
inline constexpr char argument_mark[] = "tile.argument";
/// On an access: the arrays that it may touch, by `array_bit`.
inline constexpr char arrays_mark[] = "tile.arrays";
/// On a window: the axis along which items are neighbours, if one is known.
inline constexpr char dense_mark[] = "tile.dense";
/// With it: each row along that axis starts at a multiple of so many bytes.
inline constexpr char aligned_mark[] = "tile.aligned";
/// With it: so many bytes from there on are all within the array, or all outside it.
inline constexpr char whole_mark[] = "tile.whole";
/// On an access by indices: the mask of the bits that count neighbouring items. It then has `whole_mark` too.
inline constexpr char run_mark[] = "tile.run";
/// On a load that a tensor map can do.
inline constexpr char mappable_mark[] = "tile.mappable";
/// On a product: the name of its `Unit`, and the threads of its sum's `Layout`.
inline constexpr char unit_mark[] = "tile.unit";
inline constexpr char layout_mark[] = "tile.layout";
/// On a product that starts with `turn take`, and on one that does `turn pass` as soon as it has started.
inline constexpr char takes_mark[] = "tile.takes";
inline constexpr char passes_mark[] = "tile.passes";
/// On a fetch in the warp that starts it.
inline constexpr char issues_mark[] = "tile.issues";
/// On a fetch whose buffer is still in use when the next is awaited.
inline constexpr char lingers_mark[] = "tile.lingers";
/// On a fetch that goes in step with the ring before its own, and shares that ring's barriers.
inline constexpr char follows_mark[] = "tile.follows";
/// On a fetch whose buffer threads read themselves, and not only `wgmma`.
inline constexpr char read_mark[] = "tile.read";
/// On what needs shared memory: where that starts. On a fetch also: where its ring's barriers do.
inline constexpr char offset_mark[] = "tile.offset";
inline constexpr char barriers_mark[] = "tile.barriers";
/// On the kernel: how many blocks are meant to share a multiprocessor.
inline constexpr char residents_mark[] = "tile.residents";

inline std::int64_t mark_of(mlir::Operation* op, llvm::StringRef name, std::int64_t otherwise = 0) {
  const auto number = op->getAttrOfType<mlir::IntegerAttr>(name);
  return number ? number.getInt() : otherwise;
}

inline void mark(mlir::Operation* op, llvm::StringRef name, std::int64_t number) {
  op->setAttr(name, mlir::Builder(op->getContext()).getI64IntegerAttr(number));
}

inline void mark(mlir::Operation* op, llvm::StringRef name) {
  op->setAttr(name, mlir::UnitAttr::get(op->getContext()));
}

}  // namespace cupola::compiler::tile
