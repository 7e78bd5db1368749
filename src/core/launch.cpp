#include "cupola/launch.hpp"

#include <stdexcept>

#include "core/kernel_state.hpp"
#include "core/profile/activities.hpp"
#include "cupola/graph_definition.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

std::uint64_t volume(Dim3 size) { return std::uint64_t{size.x} * size.y * size.z; }
std::string show(Dim3 size) { return concat("(", size.x, ", ", size.y, ", ", size.z, ")"); }

[[gnu::noinline]] Dim3 blocks_in_clusters(const LaunchConfig& config) {
  Dim3 blocks;
  if (__builtin_mul_overflow(config.grid.x, config.cluster->x, &blocks.x) ||
      __builtin_mul_overflow(config.grid.y, config.cluster->y, &blocks.y) ||
      __builtin_mul_overflow(config.grid.z, config.cluster->z, &blocks.z)) {
    throw std::invalid_argument(
        concat("a grid of ", show(config.grid), " clusters of ", show(*config.cluster), " blocks is too large"));
  }
  return blocks;
}

Dim3 blocks_in_grid(const LaunchConfig& config) { return config.cluster ? blocks_in_clusters(config) : config.grid; }

/// `first` is the attribute of the limit along x, which those along y and z follow.
std::string beyond_limits(const char* what, Dim3 size, Device device, CUdevice_attribute first) {
  const auto limit = [&](int axis) -> unsigned {
    return device.attribute(static_cast<CUdevice_attribute>(first + axis));
  };
  const Dim3 limits(limit(0), limit(1), limit(2));
  if (size.x == 0 || size.y == 0 || size.z == 0) return concat("the ", what, " ", show(size), " is empty");
  if (size.x <= limits.x && size.y <= limits.y && size.z <= limits.z) return {};
  return concat("the ", what, " ", show(size), " exceeds the device's limits ", show(limits));
}

/// Empty when the configuration breaks no limit that is known here.
std::string broken_limit(const Stream& stream, const LaunchConfig& config, const Kernel& kernel) {
  const ContextScope scope(stream.context_to_enter());
  if (!Context::current()) return "this thread has no current context; call Device().set_current() first";
  const Device device;
  const Dim3 grid = blocks_in_grid(config);
  if (auto text = beyond_limits("grid", grid, device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X); !text.empty()) return text;
  if (auto text = beyond_limits("block", config.block, device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X); !text.empty()) {
    return text;
  }
  const std::uint64_t threads = volume(config.block);
  if (const unsigned most = kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK); threads > most) {
    return concat("a block of ", threads, " threads is more than the ", most, " that this kernel can have (it uses ",
                  kernel.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS), " registers per thread)");
  }
  if (config.cluster) {
    if (device.compute_capability().major < 9) return "thread block clusters need compute capability 9.0";
    if (volume(*config.cluster) > 8 && !kernel.attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)) {
      return concat("the cluster ", show(*config.cluster), " has more than 8 blocks");
    }
  }
  if (config.is_cooperative) {
    const std::uint64_t most =
        std::uint64_t{1} * device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
        kernel.max_active_blocks_per_multiprocessor(static_cast<int>(threads), config.shmem_size);
    if (volume(grid) > most) {
      return concat("the grid ", show(grid), " exceeds the limit of ", most, " blocks for this cooperative launch");
    }
  }
  return {};
}

bool is_refusal(CUresult result) {
  return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
         result == CUDA_ERROR_INVALID_CLUSTER_SIZE || result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
         result == CUDA_ERROR_INVALID_CONTEXT;
}

}  // namespace

NativeLaunchConfig::NativeLaunchConfig(const LaunchConfig& config, CUstream stream) {
  const Dim3 grid = blocks_in_grid(config);
  native_ = {grid.x, grid.y,      grid.z, config.block.x, config.block.y, config.block.z, config.shmem_size,
             stream, attributes_, 0};
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    CUlaunchAttribute& attribute = attributes_[native_.numAttrs++];
    attribute = {};
    attribute.id = id;
    return attribute.value;
  };
  if (const auto& cluster = config.cluster) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster->x, cluster->y, cluster->z};
  }
  if (config.is_cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  if (config.programmatic_stream_serialization) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION).programmaticStreamSerializationAllowed = 1;
  }
  if (const auto policy = config.cluster_scheduling_policy_preference; policy != ClusterScheduling::unset) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE).clusterSchedulingPolicyPreference =
        static_cast<CUclusterSchedulingPolicy>(static_cast<int>(policy) - 1);
  }
  if (config.priority != 0) add(CU_LAUNCH_ATTRIBUTE_PRIORITY).priority = config.priority;
  if (native_.numAttrs == 0) native_.attrs = nullptr;
}

void launch_unchecked(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, void** parameters) {
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  launch_unchecked(work, stream, config, kernel, parameters);
}

void launch_unchecked(Work& work, const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                      void** parameters) {
  const CUfunction function = detail::KernelState::launchable(kernel);
  if (config.shmem_size > 0) kernel.reserve_shared_memory(config.shmem_size, stream.device());
  if (work.is_captured()) work.keeps(kernel.share());
  // This call is a little quicker than cuLaunchKernel.
  const NativeLaunchConfig native(config, stream.handle());
  const Timed timed([&] { return launch_of(kernel, blocks_in_grid(config), config.block); }, work.stream());
  const CUresult result = CUPOLA_TRY(cuLaunchKernelEx, &native.get(), function, parameters, nullptr);
  if (result != CUDA_SUCCESS) [[unlikely]] {
    throw_launch_error(result, stream, config, kernel);
  }
}

void host_launch(const Stream& stream, const HostFunction& function) {
  const Stream kept = stream;
  const ContextScope scope(kept.context_to_enter());
  Work work(kept);
  if (function.owner) work.keeps(function.owner);
  CUPOLA_CALL(cuLaunchHostFunc, kept.handle(), function.function, function.data);
}

void throw_launch_error(CUresult result, const Stream& stream, const LaunchConfig& config, const Kernel& kernel) {
  const std::string cause = is_refusal(result) ? broken_limit(stream, config, kernel) : "";
  throw_driver_error(result, concat("launching '", kernel.name(), "'", cause.empty() ? "" : ": ", cause));
}

void check_arguments(const Kernel& kernel, std::span<const std::size_t> sizes) {
  if (!kernel.has_parameter_info()) return;
  const auto parameters = kernel.parameters();
  if (parameters.size() != sizes.size()) {
    throw std::invalid_argument(
        concat("kernel '", kernel.name(), "' takes ", parameters.size(), " arguments, but got ", sizes.size()));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != parameters[i].size) {
      throw std::invalid_argument(concat("argument ", i, " of kernel '", kernel.name(), "' has ", sizes[i],
                                         " bytes, but the parameter has ", parameters[i].size));
    }
  }
}

}  // namespace cupola
