// Tensor maps are checked by the rules of sm_90 and can be passed around, but no kernel can use one.
#include <algorithm>

#include "cpu/driver/api.hpp"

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

/// `row` is the number of elements along the innermost axis of the box.
void encode(CUtensorMap* map, const Tensor& tensor, cuuint32_t row) {
  constexpr std::size_t element_sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  require(map != nullptr && reinterpret_cast<std::uintptr_t>(map) % 64 == 0, "the map is not aligned to 64 bytes");
  require(tensor.type < std::size(element_sizes), "sm_90 has no such element type");
  require(tensor.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B && tensor.swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
          tensor.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  require(tensor.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || tensor.type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
          "only floats can be filled with NaN");
  const bool is_wide = tensor.interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
  const std::size_t alignment = is_wide ? 32 : 16, row_bytes = row * element_sizes[tensor.type];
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
  *map = {{reinterpret_cast<cuuint64_t>(tensor.address), alignment, tensor.type, tensor.rank}};
  std::copy_n(tensor.extents, tensor.rank, &map->opaque[4]);
  std::copy_n(tensor.strides, tensor.rank - 1, &map->opaque[9]);
}

}  // namespace

CUPOLA_API(cuTensorMapEncodeTiled, 12000, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
           const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps,
           CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
           CUtensorMapFloatOOBfill fill) {
  require(rank >= 1 && rank <= 5, "a tensor has 1 to 5 axes");
  for (const cuuint32_t extent : items(box, rank))
    require(extent != 0 && extent <= 256, "the box is not within 1 to 256");
  encode(map, {type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill}, box[0]);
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
  encode(map, {type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill}, channels);
}

CUPOLA_API(cuTensorMapReplaceAddress, 12000, CUtensorMap* map, void* address) {
  require(at(map).opaque[1] != 0, "the map has not been encoded");
  check_address(address, map->opaque[1]);
  map->opaque[0] = reinterpret_cast<cuuint64_t>(address);
}

}  // namespace cupola::cpu::api
