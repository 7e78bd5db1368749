// Launches, and the occupancy that bounds cooperative ones.
#include "cpu/driver/launch.hpp"
#include "cpu/debugger/debugger.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/driver/event.hpp"
#include "cpu/driver/shuffle.hpp"

namespace cupola::cpu::api {
namespace {

std::uint64_t volume(const Dim3& shape) { return std::uint64_t{shape[0]} * shape[1] * shape[2]; }

std::string show(const Dim3& shape) { return concat('(', join(shape, ", "), ')'); }

/// How many blocks one multiprocessor holds at once.
int resident_blocks(const Function& function, std::uint64_t threads, std::size_t dynamic_shared) {
  require(threads != 0);
  const auto limit = [&](CUfunction_attribute attribute) { return static_cast<std::size_t>(function[attribute]); };
  if (threads > limit(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) return 0;
  if (dynamic_shared > limit(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) return 0;
  const std::size_t padded = round_up(threads, warp_size);
  const std::size_t registers = round_up(std::max<std::size_t>(limit(CU_FUNC_ATTRIBUTE_NUM_REGS), 1), 8);
  const std::size_t shared = round_up(function.info().shared_bytes + dynamic_shared + reserved_shared_bytes, 128);
  return static_cast<int>(
      std::min<std::size_t>({max_resident_blocks, max_resident_threads / padded, register_file / (registers * padded),
                             multiprocessor_shared_bytes / shared}));
}

void check_shape(const char* what, const Dim3& shape, const Dim3& limit) {
  for (int axis = 0; axis < 3; ++axis) {
    if (shape[axis] != 0 && shape[axis] <= limit[axis]) continue;
    fail(CUDA_ERROR_INVALID_VALUE, concat("the ", what, ' ', show(shape), " is not within (1, 1, 1) to ", show(limit)));
  }
}

void check_block(const Function& function, const Launch& launch) {
  check_shape("block", launch.block, {max_block_threads, max_block_threads, max_block_depth});
  const int threads = function[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK];
  if (volume(launch.block) > static_cast<std::uint64_t>(threads)) {
    fail(CUDA_ERROR_INVALID_VALUE, concat("the block ", show(launch.block), " has more than ", threads, " threads"));
  }
  if (const Dim3& required = function.info().required_threads; required[0] != 0 && required != launch.block) {
    fail(CUDA_ERROR_INVALID_VALUE, concat("the kernel requires the block ", show(required)));
  }
  const int shared = function[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
  if (launch.dynamic_shared_bytes > static_cast<std::size_t>(shared)) {
    fail(CUDA_ERROR_INVALID_VALUE,
         concat(launch.dynamic_shared_bytes, " bytes of dynamic shared memory are more than the kernel's ", shared));
  }
}

std::uint64_t largest_cluster(const Function& function) {
  return max_cluster_blocks * (function[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] != 0 ? 2 : 1);
}

Dim3 cluster_of(const Function& function, const CUlaunchConfig& config) {
  const Dim3 required = function.required_cluster();
  Dim3 cluster = required;
  for (const CUlaunchAttribute& attribute : items(config.attrs, config.numAttrs)) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && (x | y | z) != 0) cluster = {x, y, z};
  }
  if (cluster == Dim3{} && !function.info().explicit_cluster) return {1, 1, 1};
  if (volume(cluster) == 0 || volume(cluster) > largest_cluster(function) ||
      (required[0] != 0 && cluster != required)) {
    fail(CUDA_ERROR_INVALID_CLUSTER_SIZE, concat("the kernel cannot run in clusters of ", show(cluster)));
  }
  return cluster;
}

/// The packed arguments that `extra` holds.
std::span<const std::byte> buffer_in(void** extra) {
  const std::byte* bytes = nullptr;
  std::size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      bytes = static_cast<const std::byte*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, "an extra option is unknown");
      size = at(static_cast<const std::size_t*>(extra[1]));
    }
  }
  return items(bytes, size);
}

std::vector<std::byte> pack(const KernelInfo& kernel, void** arguments, void** extra) {
  require(arguments == nullptr || extra == nullptr, "the arguments are given twice");
  std::vector<std::byte> packed(kernel.parameter_bytes);
  if (kernel.parameters.empty()) return packed;
  if (extra != nullptr) {
    const std::span<const std::byte> buffer = buffer_in(extra);
    const std::size_t needed = kernel.parameters.back().offset + kernel.parameters.back().size;
    if (buffer.size() < needed || buffer.size() > round_up(packed.size(), 16)) {
      fail(buffer.size() < needed ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
           concat("the kernel takes ", needed, " bytes of arguments, not ", buffer.size()));
    }
    std::memcpy(packed.data(), buffer.data(), needed);
    return packed;
  }
  require(arguments != nullptr, "the kernel takes arguments");
  for (const Parameter& parameter : kernel.parameters) {
    std::memcpy(packed.data() + parameter.offset, &at(static_cast<char*>(*arguments++)), parameter.size);
  }
  return packed;
}

CUresult code_of(Fault::Kind kind) {
  switch (kind) {
    case Fault::Kind::illegal_address:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::Kind::misaligned_address:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Fault::Kind::illegal_instruction:
      return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case Fault::Kind::assertion:
      return CUDA_ERROR_ASSERT;
    case Fault::Kind::stack_overflow:
      return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case Fault::Kind::unsupported:
      return CUDA_ERROR_NOT_SUPPORTED;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

}  // namespace

KernelLaunch::KernelLaunch(const Context& context, CUfunction handle, const CUlaunchConfig& config, void** given,
                           void** extra)
    : Operation(CU_GRAPH_NODE_TYPE_KERNEL),
      context(context),
      function(share(find<Function>(handle).on(context.device))) {
  if (function->owner != nullptr && function->owner != context.root) {
    fail(CUDA_ERROR_INVALID_HANDLE, "the kernel was loaded in another context");
  }
  for (const CUlaunchAttribute& attribute : items(config.attrs, config.numAttrs)) {
    require(attribute.id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING, "a launch attribute is unknown");
    attributes[attribute.id] = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = attribute.value.cooperative != 0;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) unsupported("updates of nodes by kernels");
  }
  launch.grid = {config.gridDimX, config.gridDimY, config.gridDimZ};
  launch.block = {config.blockDimX, config.blockDimY, config.blockDimZ};
  launch.dynamic_shared_bytes = config.sharedMemBytes;
  launch.device = context.device;
  launch.checks = checks_from_environment();
  launch.optimization = optimization_from_environment();
  check_shape("grid", launch.grid, {max_grid_width, max_grid_height, max_grid_height});
  check_block(*function, launch);

  launch.cluster = cluster_of(*function, config);
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] % launch.cluster[axis] == 0) continue;
    fail(CUDA_ERROR_INVALID_CLUSTER_SIZE,
         concat("the cluster ", show(launch.cluster), " does not divide the grid ", show(launch.grid)));
  }
  if (launch.cooperative) {
    const std::uint64_t most = std::uint64_t{context.multiprocessor_count} *
                               resident_blocks(*function, volume(launch.block), launch.dynamic_shared_bytes);
    if (volume(launch.grid) > most) fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, concat(most, " blocks fit at once"));
  }

  launch.parameters = parameters = pack(function->info(), given, extra);
  for (const Parameter& parameter : function->info().parameters) arguments.push_back(&parameters[parameter.offset]);
}

void KernelLaunch::run(const std::atomic<bool>& cancelled) const {
  if (cancelled) return;
  if (shuffle() != nullptr && Object::lookup(function->id()) == nullptr) {
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION,
         concat("the code of kernel ", function->info().name, " was unloaded before this launch of it ran"));
  }
  Launch stoppable = launch;
  stoppable.cancel = &cancelled;
  const RunningKernel running;
  const std::optional<Fault> fault = run_debuggably(*function, stoppable, context.root->fault.has_value());
  if (fault && fault->kind != Fault::Kind::cancelled) fail(code_of(fault->kind), fault->message);
}

std::string KernelLaunch::describe() const {
  return concat("grid ", show(launch.grid), ", block ", show(launch.block), ", ", launch.dynamic_shared_bytes,
                " shared bytes");
}

CUPOLA_API(cuLaunchKernelEx, 11060, const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  const auto stream = stream_of(at(config).hStream);
  stream->submit(std::make_shared<KernelLaunch>(stream->context, function, *config, arguments, extra));
  // Both kinds of event may fire before the kernel ends, but need not.
  for (const auto& [name, padding, value] : items(config->attrs, config->numAttrs)) {
    if (name == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT || name == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      record_on(*stream, find<Event>(value.programmaticEvent.event));
    }
  }
}

CUPOLA_API(cuLaunchKernel, 4000, CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
           unsigned bz, unsigned shared, CUstream stream, void** arguments, void** extra) {
  const CUlaunchConfig config{gx, gy, gz, bx, by, bz, shared, stream, nullptr, 0};
  cuLaunchKernelEx_11060(&config, function, arguments, extra);
}

CUPOLA_API(cuLaunchCooperativeKernel, 9000, CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
           unsigned by, unsigned bz, unsigned shared, CUstream stream, void** arguments) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const CUlaunchConfig config{gx, gy, gz, bx, by, bz, shared, stream, &cooperative, 1};
  cuLaunchKernelEx_11060(&config, function, arguments, nullptr);
}

CUPOLA_API(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int* blocks, CUfunction function, int threads,
           std::size_t shared) {
  current_context();
  at(blocks) = resident_blocks(function_in_use(function), std::max(threads, 0), shared);
}

CUPOLA_API(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, int* blocks, CUfunction function, int threads,
           std::size_t shared, unsigned flags) {
  require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  cuOccupancyMaxActiveBlocksPerMultiprocessor_6050(blocks, function, threads, shared);
}

CUPOLA_API(cuOccupancyMaxPotentialBlockSize, 6050, int* grid, int* block, CUfunction handle,
           CUoccupancyB2DSize shared_for, std::size_t shared, int limit) {
  const int count = static_cast<int>(current_context().multiprocessor_count);
  const auto function = share(function_in_use(handle));
  require(limit >= 0);
  const int most =
      std::min(limit != 0 ? limit : max_block_threads, (*function)[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK]);
  int best = at(grid) = at(block) = 0;
  for (int threads = most; threads > 0; threads = (threads - 1) / warp_size * warp_size) {
    if (shared_for != nullptr) {
      const Unlocked unlocked;
      shared = shared_for(threads);
    }
    const int blocks = resident_blocks(*function, threads, shared);
    if (blocks * threads <= best) continue;
    best = blocks * threads;
    *grid = blocks * count;
    *block = threads;
  }
}

CUPOLA_API(cuOccupancyMaxPotentialBlockSizeWithFlags, 7000, int* grid, int* block, CUfunction function,
           CUoccupancyB2DSize shared_for, std::size_t shared, int limit, unsigned flags) {
  require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  cuOccupancyMaxPotentialBlockSize_6050(grid, block, function, shared_for, shared, limit);
}

CUPOLA_API(cuOccupancyAvailableDynamicSMemPerBlock, 10020, std::size_t* shared, CUfunction handle, int blocks,
           int threads) {
  const Function& function = function_in_use(handle);
  require(blocks > 0 && threads > 0 && blocks <= resident_blocks(function, threads, 0),
          "so many blocks do not fit a multiprocessor");
  const int share = multiprocessor_shared_bytes / blocks / 128 * 128 - reserved_shared_bytes;
  at(shared) = std::min(share - function[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
                        function[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES]);
}

CUPOLA_API(cuOccupancyMaxPotentialClusterSize, 11070, int* size, CUfunction handle, const CUlaunchConfig* config) {
  const Function& function = function_in_use(handle);
  require(config != nullptr);
  const std::uint64_t required = volume(function.required_cluster());
  at(size) = static_cast<int>(required != 0 ? required : largest_cluster(function));
}

CUPOLA_API(cuOccupancyMaxActiveClusters, 11070, int* clusters, CUfunction handle, const CUlaunchConfig* config) {
  const Function& function = function_in_use(handle);
  const std::uint64_t size = volume(cluster_of(function, at(config)));
  const Dim3 block{config->blockDimX, config->blockDimY, config->blockDimZ};
  const std::uint64_t blocks = std::uint64_t{current_context().multiprocessor_count} *
                               resident_blocks(function, volume(block), config->sharedMemBytes);
  at(clusters) = static_cast<int>(blocks / size);
}

}  // namespace cupola::cpu::api
