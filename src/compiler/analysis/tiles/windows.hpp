// How the elements of a window lie in its array, and which ways of moving them suit that.
#pragma once

#include "compiler/ir/tile/layout.hpp"

namespace cupola::compiler::tile {

/// The part of a window that one request to a tensor map moves.
struct Box {
  llvm::SmallVector<unsigned> axes, lengths;  ///< With the dense axis first.
  Mask repeats = 0;                           ///< The bits that take further requests.
};

/// For an access that `describe-accesses` has seen. One by indices counts as having one axis: its run.
struct WindowShape {
  explicit WindowShape(mlir::Operation* access);

  /// The bits of an element's number that count along an axis.
  Mask along(unsigned axis) const { return axes[axis]; }
  /// The bits along the dense axis.
  Mask row() const { return dense == no_bit ? 0 : along(dense); }

  /// How many of the first bits of `order` one instruction can cover in this layout.
  unsigned vector_in(const Layout& layout) const;
  /// How many neighbouring bytes a warp then moves at once.
  unsigned run_in(const Layout& layout) const;
  /// A layout with long runs. It keeps the warps of `near` where it can, and as many of its registers.
  Layout coalesced(const Layout& near) const;

  /// As `vector_in`, for an asynchronous copy to a buffer. There is none for less than 4 bytes.
  std::optional<unsigned> vector_to(BufferType buffer) const;
  /// Who copies which elements then.
  Layout layout_to(BufferType buffer, unsigned warp_bits) const;
  std::optional<Box> box_to(BufferType buffer) const;
  /// A buffer whose rows are the window's.
  BufferType natural_buffer() const;

  mlir::Type element;
  unsigned bytes = 0;  ///< Of an element.
  llvm::SmallVector<Mask> axes;
  int dense = no_bit;
  Bits order;            ///< From the bit that changes the address least, as far as is known.
  unsigned aligned = 0;  ///< As `aligned_mark`.
  unsigned vector = 0;   ///< The most that `vector_in` gives.
};

/// A buffer with rows of the first bits of `major`, at most `longest` bytes long. Then come the bits of `minor`, and
/// then all others.
BufferType buffer_with_rows(mlir::Type element, unsigned bits, Mask major, Mask minor, unsigned longest = 128);

}  // namespace cupola::compiler::tile
