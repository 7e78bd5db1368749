#include "runtime/tiles.hpp"

#include <bit>

#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola::runtime {
namespace {

using compiler::ArrayParameter;
using compiler::TensorMapPlan;

[[noreturn]] void refuse(const Loaded& loaded, std::string_view need) {
  throw jit::TileFailure(jit::TileFailure::Kind::refused,
                         {concat(loaded.kernel.name(), " needs ", need, ": use smaller tiles")});
}

TensorPlace place_of(const ArrayParameter& array, const TensorMapPlan& plan, void* const* parameters) {
  const auto read = [&](unsigned index) { return *static_cast<const std::uint64_t*>(parameters[index]); };
  const auto stride_of = [&](unsigned axis) {
    if (array.strided) return read(array.stride(axis));
    const bool is_fortran = plan.axes.front() + 1 != array.rank;
    std::uint64_t stride = array.item_size;
    for (unsigned other = 0; other < array.rank; ++other) {
      if (is_fortran ? other < axis : other > axis) stride *= read(array.extent(other));
    }
    return stride;
  };
  TensorPlace place{.address = read(array.pointer)};
  for (std::size_t i = 0; i < plan.axes.size(); ++i) {
    place.extents.at(i) = read(array.extent(plan.axes[i]));
    // The stride of an axis of length 1 is never taken, and may be anything.
    if (i > 0) place.strides[i - 1] = place.extents[i] == 1 ? compiler::wide_access : stride_of(plan.axes[i]);
  }
  return place;
}

[[gnu::noinline]] void encode(CUtensorMap& map, const TensorPlace& place, const TensorMapPlan& plan,
                              unsigned item_size) {
  constexpr CUtensorMapDataType types[] = {CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                           CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64};
  constexpr cuuint32_t steps[] = {1, 1, 1, 1, 1};
  const auto swizzle = static_cast<CUtensorMapSwizzle>(std::bit_width(plan.swizzle / 32));
  CUPOLA_CALL(cuTensorMapEncodeTiled, &map, types[std::countr_zero(item_size)], plan.axes.size(),
              reinterpret_cast<void*>(place.address), place.extents.data(), place.strides.data(), plan.box.data(),
              steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace

void prepare_tiles(Loaded& loaded) {
  const compiler::TilePlan& plan = loaded.version->tiles;
  try {
    loaded.kernel.reserve_shared_memory(plan.shared_bytes);
  } catch (const DriverError& error) {
    if (error.code != CUDA_ERROR_INVALID_VALUE) throw;
    refuse(loaded, concat(plan.shared_bytes, " bytes of shared memory, which is more than a block has on this GPU"));
  }
  loaded.tensor_maps.resize(plan.tensor_maps.size());
  if (!plan.is_persistent) return;
  loaded.resident_blocks =
      Device().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
      loaded.kernel.max_active_blocks_per_multiprocessor(static_cast<int>(plan.threads), plan.shared_bytes);
  if (loaded.resident_blocks == 0) refuse(loaded, "more registers or shared memory than this GPU has");
}

LaunchShape shape_for_tiles(const Loaded& loaded, const LaunchShape& written) {
  const compiler::TilePlan& plan = loaded.version->tiles;
  LaunchShape shape{written.grid, plan.threads, plan.shared_bytes, std::nullopt, written.is_dependent};
  if (plan.is_persistent) shape.grid = std::min(static_cast<unsigned>(volume(written.grid)), loaded.resident_blocks);
  return shape;
}

void make_tensor_maps(Loaded& loaded, const compiler::Lowered& lowered, void* const* parameters, CUtensorMap* maps) {
  const std::vector<TensorMapPlan>& plans = loaded.version->tiles.tensor_maps;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const ArrayParameter& array = lowered.arrays[plans[i].array];
    const TensorPlace place = place_of(array, plans[i], parameters);
    if (place == loaded.tensor_maps[i].place) {
      maps[i] = loaded.tensor_maps[i].map;
    } else {
      encode(maps[i], place, plans[i], array.item_size);  // It lets other threads in.
      loaded.tensor_maps[i] = {maps[i], place};
    }
  }
}

}  // namespace cupola::runtime
