// Tensor maps are checked by the rules of sm_90 and encoded as the engine reads them.
#include <algorithm>
#include <cstring>

#include "cpu/driver/api.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {
namespace {

/// What the tiled and im2col forms have in common.
struct Tensor {
  CUtensorMapDataType type;
  cuuint32_t rank;
  void* address;
  const cuuint64_t *extents, *strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

void check_address(const void* address, std::size_t alignment) {
  require(address != nullptr && reinterpret_cast<std::uintptr_t>(address) % alignment == 0,
          "the address is null or not aligned");
}

/// An im2col map gives only the innermost extent of its `box`.
void encode(CUtensorMap* map, const Tensor& tensor, std::span<const cuuint32_t> box) {
  constexpr std::size_t element_sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  require(map != nullptr && reinterpret_cast<std::uintptr_t>(map) % 64 == 0, "the map is not aligned to 64 bytes");
  require(tensor.type < std::size(element_sizes), "sm_90 has no such element type");
  require(tensor.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B && tensor.swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
          tensor.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  require(tensor.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || tensor.type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
          "only floats can be filled with NaN");
  const bool is_wide = tensor.interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
  const std::size_t alignment = is_wide ? 32 : 16, row_bytes = box[0] * element_sizes[tensor.type];
  check_address(tensor.address, alignment);
  if (tensor.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE) {
    require(row_bytes % 16 == 0, "a row of the box is not a multiple of 16 bytes");
    require(tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || row_bytes <= std::size_t{16} << tensor.swizzle,
            "a row of the box is wider than the swizzle");
  } else {
    require(tensor.rank >= 3, "an interleaved tensor has at least 3 axes");
    require(!is_wide || tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_32B, "a 32-byte interleave needs a 32-byte swizzle");
  }
  for (const cuuint64_t extent : items(tensor.extents, tensor.rank)) {
    require(extent != 0 && extent <= 1ULL << 32, "an extent is not within 1 to 2^32");
  }
  for (const cuuint64_t stride : items(tensor.strides, tensor.rank - 1)) {
    require(stride % alignment == 0 && stride < 1ULL << 40, "a stride is not aligned, or not below 2^40");
  }
  for (const cuuint32_t step : items(tensor.steps, tensor.rank)) {
    require(step != 0 && step <= 8, "an element stride is not within 1 to 8");
  }
  TensorMap encoded{.address = reinterpret_cast<cuuint64_t>(tensor.address)};
  std::copy_n(tensor.strides, tensor.rank - 1, encoded.strides.begin());
  std::transform(tensor.extents, tensor.extents + tensor.rank, encoded.last.begin(),
                 [](cuuint64_t n) { return n - 1; });
  std::ranges::copy(box, encoded.box.begin());
  encoded.rank = tensor.rank;
  encoded.element_bytes = element_sizes[tensor.type];
  encoded.alignment = alignment;
  encoded.swizzle_bytes = 16 << tensor.swizzle;
  encoded.fills_with_nan = tensor.fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  encoded.is_plain = box.size() == tensor.rank && tensor.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                     tensor.type < CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 &&
                     (tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || row_bytes == encoded.swizzle_bytes) &&
                     std::all_of(tensor.steps, tensor.steps + tensor.rank, [](cuuint32_t step) { return step == 1; });
  *map = {};
  std::memcpy(map, &encoded, sizeof encoded);
}

}  // namespace

CUPOLA_API(cuTensorMapEncodeTiled, 12000, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
           const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps,
           CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
           CUtensorMapFloatOOBfill fill) {
  require(rank >= 1 && rank <= 5, "a tensor has 1 to 5 axes");
  for (const cuuint32_t extent : items(box, rank))
    require(extent != 0 && extent <= 256, "the box is not within 1 to 256");
  encode(map, {type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill}, {box, rank});
}

CUPOLA_API(cuTensorMapEncodeIm2col, 12000, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
           const cuuint64_t* extents, const cuuint64_t* strides, const int* lower, const int* upper,
           cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require(rank >= 3 && rank <= 5, "an im2col tensor has 3 to 5 axes");
  require(channels != 0 && channels <= 256, "the channels per pixel are not within 1 to 256");
  require(pixels != 0 && pixels <= 1024, "the pixels per column are not within 1 to 1024");
  const int reach = rank == 3 ? 32768 : rank == 4 ? 128 : 16;
  for (const int* corner : {lower, upper}) {
    for (const int offset : items(corner, rank - 2)) require(offset >= -reach && offset < reach, "a corner is too far");
  }
  encode(map, {type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill}, {&channels, 1});
}

CUPOLA_API(cuTensorMapReplaceAddress, 12000, CUtensorMap* map, void* address) {
  TensorMap encoded;
  std::memcpy(static_cast<void*>(&encoded), &at(map), sizeof encoded);
  require(encoded.mark == TensorMap::encoded && encoded.alignment != 0, "the map has not been encoded");
  check_address(address, encoded.alignment);
  encoded.address = reinterpret_cast<cuuint64_t>(address);
  std::memcpy(map, &encoded, sizeof encoded);
}

}  // namespace cupola::cpu::api
