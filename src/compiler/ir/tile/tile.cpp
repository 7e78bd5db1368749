#include "compiler/ir/tile/tile.hpp"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/Matchers.h>

#include <bit>

// clang-format off
#include "tile/dialect.cpp.inc"
#include "tile/enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tile/types.cpp.inc"
#define GET_OP_CLASSES
#include "tile/operations.cpp.inc"
// clang-format on

namespace cupola::compiler::tile {

using namespace mlir;

void TileDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "tile/operations.cpp.inc"
      >();
}

bool is_tile(Type type) {
  const auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.hasStaticShape() && shaped.getRank() == 1 && llvm::isPowerOf2_64(shaped.getNumElements());
}

unsigned bits_of(Type type) {
  if (const auto buffer = dyn_cast<BufferType>(type)) return buffer.getPlaces().size();
  return is_tile(type) ? llvm::Log2_64(cast<ShapedType>(type).getNumElements()) : 0;
}

Type element_of(Type type) {
  if (const auto buffer = dyn_cast<BufferType>(type)) return buffer.getElement();
  return is_tile(type) ? cast<ShapedType>(type).getElementType() : type;
}

VectorType tile_type(Type element, unsigned bits) { return VectorType::get({std::int64_t{1} << bits}, element); }

bool is_elementwise(Operation* op) {
  if (op->getNumResults() == 0 || !is_tile(op->getResult(0).getType())) return false;
  return isa<ApplyOp, LLVM::PoisonOp>(op) || op->hasTrait<OpTrait::Elementwise>();
}

bool is_zero(Value tile) {
  auto splat = tile.getDefiningOp<SplatOp>();
  return splat && (matchPattern(splat.getValue(), m_PosZeroFloat()) || matchPattern(splat.getValue(), m_Zero()));
}

TypedValue<BufferType> target_of(Operation* op) {
  return isa<CopyOp, CopyElementsOp>(op) ? cast<TypedValue<BufferType>>(op->getOperands().back()) : nullptr;
}

Window Window::in(Operation* op) { return *of(op); }      // NOLINT(*-unchecked-optional-access)
Elements Elements::in(Operation* op) { return *of(op); }  // NOLINT(*-unchecked-optional-access)

std::optional<Window> Window::of(Operation* op) {
  return TypeSwitch<Operation*, std::optional<Window>>(op)
      .Case<LoadOp, StoreOp, FetchOp, CopyOp>([](auto access) {
        return Window{access.getArray().template getDefiningOp<kernel::ViewOp>(), access.getCorner(), access.getShape(),
                      !access.getUnchecked()};
      })
      .Default(std::nullopt);
}

std::optional<Elements> Elements::of(Operation* op) {
  return TypeSwitch<Operation*, std::optional<Elements>>(op)
      .Case<GatherOp, ScatterOp, AtomicOp, SwapOp, CopyElementsOp>([](auto access) {
        return Elements{access.getArray().template getDefiningOp<kernel::ViewOp>(),
                        access.getIndices(),
                        access.getMask(),
                        access.getValue(),
                        access.getOrder(),
                        access.getScope(),
                        !access.getUnchecked()};
      })
      .Default(std::nullopt);
}

namespace {

LogicalResult require(Operation* op, bool holds, const char* need) {
  return holds ? success() : op->emitOpError("needs ") << need;
}

/// The bits of as many elements as these lengths make, or -1 unless each is a power of two.
int bits_in(ArrayRef<std::int64_t> lengths) {
  int bits = 0;
  for (const std::int64_t length : lengths) {
    if (!llvm::isPowerOf2_64(length)) return -1;
    bits += static_cast<int>(llvm::Log2_64(length));
  }
  return bits;
}

bool fits(kernel::ViewOp view, std::size_t rank, Value tile) {
  return view && view.getType().getRank() == rank && view.getType().getItem() == element_of(tile);
}

LogicalResult verify_window(Operation* op, Value tile) {
  const auto window = Window::of(op);
  return require(op,
                 window && fits(window->view, window->corner.size(), tile) &&
                     window->shape.size() == window->corner.size() &&
                     bits_in(window->shape) == static_cast<int>(bits_of(tile)),
                 "a view, a corner and a shape that agree with its tile");
}

bool are_of_size(ValueRange tiles, unsigned bits) {
  return llvm::all_of(tiles, [&](Value tile) { return bits_of(tile) == bits; });
}

LogicalResult verify_elements(Operation* op) {
  const auto access = Elements::of(op);
  return require(op,
                 access && fits(access->view, access->indices.size(), access->value) &&
                     are_of_size(op->getOperands().drop_front(), bits_of(access->value)),
                 "a view, an index for each axis, and tiles of one size");
}

/// The results lack the mask `removed`, which lies within `named`.
LogicalResult verify_sizes(Operation* op, ValueRange inputs, std::uint32_t named = 0, std::uint32_t removed = 0) {
  const unsigned bits = inputs.empty() ? 0 : bits_of(inputs[0]);
  return require(op,
                 !inputs.empty() && named >> bits == 0 && are_of_size(inputs, bits) &&
                     are_of_size(op->getResults(), bits - std::popcount(removed)),
                 "tiles whose sizes agree with its bits");
}

}  // namespace

LogicalResult ArrangeOp::verify() {
  auto named = llvm::filter_to_vector(getBits(), [](int bit) { return bit >= 0; });
  llvm::sort(named);
  return require(*this,
                 llvm::equal(named, llvm::seq<int>(bits_of(getSource()))) && getBits().size() == bits_of(getType()),
                 "a source for each bit of the result, and each bit of the source once");
}

LogicalResult ExtractOp::verify() { return verify_sizes(*this, getSource(), getBits(), getBits()); }
LogicalResult ApplyOp::verify() { return verify_sizes(*this, getInputs()); }
LogicalResult ReduceOp::verify() { return verify_sizes(*this, getInputs(), getBits(), getBits()); }
LogicalResult ScanOp::verify() { return verify_sizes(*this, getInputs(), getBits()); }

LogicalResult ProductOp::verify() {
  const ArrayRef<std::int64_t> shape = getShape();
  const auto has = [&](Value tile, unsigned rows, unsigned columns) {
    return bits_in({shape[0], shape[rows], shape[columns]}) == static_cast<int>(bits_of(tile));
  };
  return require(*this, shape.size() == 4 && has(getLeft(), 1, 3) && has(getRight(), 3, 2) && has(getSum(), 1, 2),
                 "tiles that agree with its shape");
}

LogicalResult LoadOp::verify() { return verify_window(*this, getResult()); }
LogicalResult StoreOp::verify() { return verify_window(*this, getValue()); }
LogicalResult FetchOp::verify() { return verify_window(*this, getResult()); }
LogicalResult CopyOp::verify() { return verify_window(*this, getTarget()); }
LogicalResult GatherOp::verify() { return verify_elements(*this); }
LogicalResult ScatterOp::verify() { return verify_elements(*this); }
LogicalResult AtomicOp::verify() { return verify_elements(*this); }
LogicalResult CopyElementsOp::verify() { return verify_elements(*this); }
LogicalResult SwapOp::verify() { return verify_elements(*this); }

}  // namespace cupola::compiler::tile
