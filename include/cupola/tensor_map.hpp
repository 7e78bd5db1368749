// Descriptors for the tensor memory accelerator (TMA) of compute capability 9.0 and later.
#pragma once

#include "cupola/device.hpp"

namespace cupola {

/// An array in memory that the device can reach. Every list here has the outermost axis first, as NumPy has.
struct TensorView {
  CUdeviceptr data = 0;
  CUtensorMapDataType data_type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  std::vector<std::int64_t> shape;
  /// In bytes. Empty for C order with no gaps.
  std::vector<std::int64_t> strides;
  /// Lives as long as the descriptor.
  Owner owner;
};

struct TensorMapOptions {
  /// The step along each axis, from 1 to 8. Empty for all ones.
  std::vector<std::int64_t> element_strides;
  CUtensorMapInterleave interleave = CU_TENSOR_MAP_INTERLEAVE_NONE;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMapL2promotion l2_promotion = CU_TENSOR_MAP_L2_PROMOTION_NONE;
  CUtensorMapFloatOOBfill oob_fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
};

/// The window of an im2col load from a tensor laid out as (N, spatial axes..., C).
struct Im2colWindow {
  /// One offset for each spatial axis.
  std::vector<std::int64_t> lower_corner;
  std::vector<std::int64_t> upper_corner;
  std::int64_t channels_per_pixel = 0;
  std::int64_t pixels_per_column = 0;
  /// Loads along W alone, with one offset in each corner. It needs compute capability 10.0.
  std::optional<CUtensorMapIm2ColWideMode> wide_mode;
};

std::size_t size_of(CUtensorMapDataType type);

/// A kernel takes it as `const __grid_constant__ CUtensorMap`. A broken constraint throws `std::invalid_argument`.
class TensorMap {
 public:
  static TensorMap tiled(TensorView view, const std::vector<std::int64_t>& box, const TensorMapOptions& options = {});
  static TensorMap im2col(TensorView view, const Im2colWindow& window, const TensorMapOptions& options = {});

  const CUtensorMap& native() const noexcept { return native_; }
  const TensorView& view() const noexcept { return view_; }
  Device device() const { return context_.device(); }
  /// Points the descriptor at other memory of the same layout. Launches already queued keep the old address.
  void replace_address(CUdeviceptr data, Owner owner = {});

 private:
  TensorMap(TensorView view, const TensorMapOptions& options);
  CUtensorMap native_{};
  TensorView view_;
  Context context_;
  unsigned alignment_;
};

const CUtensorMap& kernel_argument(const TensorMap& map, const Stream& stream);

}  // namespace cupola
