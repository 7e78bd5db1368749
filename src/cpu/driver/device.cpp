#include "cpu/driver/device.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cpu/driver/options.hpp"

namespace cupola::cpu::api {
namespace {

struct Attribute {
  CUdevice_attribute name;
  int value;
};

// Those that are not listed are zero.
#define IS(name, value) {CU_DEVICE_ATTRIBUTE_##name, value}
constexpr Attribute attributes[] = {
    IS(MAX_THREADS_PER_BLOCK, max_block_threads),
    IS(MAX_BLOCK_DIM_X, max_block_threads),
    IS(MAX_BLOCK_DIM_Y, max_block_threads),
    IS(MAX_BLOCK_DIM_Z, max_block_depth),
    IS(MAX_GRID_DIM_X, max_grid_width),
    IS(MAX_GRID_DIM_Y, max_grid_height),
    IS(MAX_GRID_DIM_Z, max_grid_height),
    IS(MAX_SHARED_MEMORY_PER_BLOCK, default_shared_bytes),
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, max_block_shared_bytes),
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, multiprocessor_shared_bytes),
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK, reserved_shared_bytes),
    IS(TOTAL_CONSTANT_MEMORY, 65536),
    IS(WARP_SIZE, warp_size),
    IS(MAX_PITCH, 0x7fff'ffff),
    IS(MAX_REGISTERS_PER_BLOCK, register_file),
    IS(MAX_REGISTERS_PER_MULTIPROCESSOR, register_file),
    IS(MULTIPROCESSOR_COUNT, multiprocessors),
    IS(MAX_THREADS_PER_MULTIPROCESSOR, max_resident_threads),
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR, max_resident_blocks),
    IS(COMPUTE_CAPABILITY_MAJOR, architecture / 10),
    IS(COMPUTE_CAPABILITY_MINOR, architecture % 10),
    IS(CLOCK_RATE, 1'000'000),
    IS(MEMORY_CLOCK_RATE, 1'000'000),
    IS(GLOBAL_MEMORY_BUS_WIDTH, 64),
    IS(L2_CACHE_SIZE, 4 << 20),
    IS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2),
    IS(ASYNC_ENGINE_COUNT, 2),
    IS(MEM_SYNC_DOMAIN_COUNT, 4),
    IS(NUMA_ID, -1),
    IS(GPU_OVERLAP, 1),
    IS(CAN_MAP_HOST_MEMORY, 1),
    IS(CONCURRENT_KERNELS, 1),
    IS(UNIFIED_ADDRESSING, 1),
    IS(STREAM_PRIORITIES_SUPPORTED, 1),
    IS(GLOBAL_L1_CACHE_SUPPORTED, 1),
    IS(LOCAL_L1_CACHE_SUPPORTED, 1),
    IS(MANAGED_MEMORY, 1),
    IS(CONCURRENT_MANAGED_ACCESS, 1),
    IS(COMPUTE_PREEMPTION_SUPPORTED, 1),
    IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
    IS(COOPERATIVE_LAUNCH, 1),
    IS(CLUSTER_LAUNCH, 1),
    IS(HOST_REGISTER_SUPPORTED, 1),
    IS(READ_ONLY_HOST_REGISTER_SUPPORTED, 1),
    IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    IS(HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    IS(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    IS(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1),
    IS(MEMORY_POOLS_SUPPORTED, 1),
    IS(HOST_MEMORY_POOLS_SUPPORTED, 1),
    IS(HOST_NUMA_MEMORY_POOLS_SUPPORTED, 1),
    IS(MEMPOOL_SUPPORTED_HANDLE_TYPES, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
    IS(IPC_EVENT_SUPPORTED, 1),
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS, 1),
    IS(CAN_USE_STREAM_WAIT_VALUE_NOR, 1),
    IS(TENSOR_MAP_ACCESS_SUPPORTED, 1),
    IS(TEXTURE_ALIGNMENT, texture_alignment),
    IS(TEXTURE_PITCH_ALIGNMENT, texture_pitch_alignment),
    IS(SURFACE_ALIGNMENT, texture_alignment),
    IS(MAXIMUM_TEXTURE1D_WIDTH, 131072),
    IS(MAXIMUM_TEXTURE1D_LINEAR_WIDTH, 1 << 28),
    IS(MAXIMUM_TEXTURE2D_WIDTH, 131072),
    IS(MAXIMUM_TEXTURE2D_HEIGHT, 65536),
    IS(MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 131072),
    IS(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, 65000),
    IS(MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120),
    IS(MAXIMUM_TEXTURE3D_WIDTH, 16384),
    IS(MAXIMUM_TEXTURE3D_HEIGHT, 16384),
    IS(MAXIMUM_TEXTURE3D_DEPTH, 16384),
};
#undef IS

/// The number in a file of the kernel's, or the largest there is if it holds none.
std::size_t limit_in(const char* path) {
  std::size_t limit = SIZE_MAX;
  if (std::FILE* file = std::fopen(path, "re")) {
    if (std::fscanf(file, "%zu", &limit) != 1) limit = SIZE_MAX;
    std::fclose(file);
  }
  return limit;
}

std::size_t measure_memory() {
  if (const char* text = std::getenv("CUPOLA_CPU_MEMORY"); text != nullptr && *text != '\0') {
    char* unit = nullptr;
    const double number = std::strtod(text, &unit);
    const std::size_t power = *unit == '\0' ? 0 : std::string_view("BKMG").find(*unit);
    require(number > 0 && number < 1e15 && power != std::string_view::npos && std::strlen(unit) <= 1,
            "CUPOLA_CPU_MEMORY must be a size such as 512M or 4G");
    return static_cast<std::size_t>(std::min(number * static_cast<double>(1 << (10 * power)), 1e15));
  }
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min({installed, limit_in("/sys/fs/cgroup/memory.max"),
                   limit_in("/sys/fs/cgroup/memory/memory.limit_in_bytes")}) /
         4 * 3 / options().devices;
}

}  // namespace

void check_device(CUdevice device) { require(device >= 0 && device < options().devices, CUDA_ERROR_INVALID_DEVICE); }

void check_location(CUmemLocation location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return check_device(location.id);
  require(location.type == CU_MEM_LOCATION_TYPE_HOST || location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT ||
              (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0),
          "the location is not a device, the host or NUMA node 0");
}

int device_attribute(CUdevice_attribute attribute) {
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  for (const auto& [name, value] : attributes) {
    if (name == attribute) return value;
  }
  return 0;
}

std::size_t total_memory() {
  static const std::size_t total = measure_memory();
  return total;
}

CUPOLA_API(cuDeviceGetCount, 2000, int* count) { at(count) = options().devices; }

CUPOLA_API(cuDeviceGet, 2000, CUdevice* device, int ordinal) {
  check_device(ordinal);
  at(device) = ordinal;
}

CUPOLA_API(cuDeviceGetName, 2000, char* name, int length, CUdevice device) {
  check_device(device);
  require(name != nullptr && length > 0);
  std::snprintf(name, length, "%s", device_name);
}

CUuuid device_uuid(CUdevice device) {
  check_device(device);
  CUuuid uuid;
  std::memcpy(uuid.bytes, "cupola-cpu-dev-0", sizeof uuid.bytes);
  uuid.bytes[sizeof uuid.bytes - 1] = "0123456789abcdef"[device];
  return uuid;
}

CUPOLA_API(cuDeviceGetUuid, 9020, CUuuid* uuid, CUdevice device) { at(uuid) = device_uuid(device); }

CUPOLA_API(cuDeviceTotalMem, 3020, std::size_t* bytes, CUdevice device) {
  check_device(device);
  at(bytes) = total_memory();
}

CUPOLA_API(cuDeviceGetAttribute, 2000, int* value, CUdevice_attribute attribute, CUdevice device) {
  check_device(device);
  at(value) = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? device : device_attribute(attribute);
}

CUPOLA_API(cuDeviceComputeCapability, 2000, int* major, int* minor, CUdevice device) {
  check_device(device);
  at(major) = architecture / 10;
  at(minor) = architecture % 10;
}

CUPOLA_API(cuDeviceGetProperties, 2000, CUdevprop* properties, CUdevice device) {
  check_device(device);
  at(properties) = {.maxThreadsPerBlock = max_block_threads,
                    .maxThreadsDim = {max_block_threads, max_block_threads, max_block_depth},
                    .maxGridSize = {max_grid_width, max_grid_height, max_grid_height},
                    .sharedMemPerBlock = default_shared_bytes,
                    .totalConstantMemory = device_attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
                    .SIMDWidth = warp_size,
                    .memPitch = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
                    .regsPerBlock = register_file,
                    .clockRate = device_attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
                    .textureAlign = texture_alignment};
}

CUPOLA_API(cuDeviceGetPCIBusId, 4010, char* id, int length, CUdevice device) {
  check_device(device);
  require(id != nullptr && length > 0);
  std::snprintf(id, length, "0000:%02x:00.0", device);
}

CUdevice device_on_bus(const char* id) {
  const std::string_view text = &at(id);
  const bool has_domain = std::ranges::count(text, ':') > 1;
  unsigned domain = 0, bus = 0, slot = 0, function = 0;
  require(has_domain ? std::sscanf(id, "%8x:%2x:%2x.%1x", &domain, &bus, &slot, &function) >= 3
                     : std::sscanf(id, "%2x:%2x.%1x", &bus, &slot, &function) >= 2);
  require((domain | slot | function) == 0, CUDA_ERROR_INVALID_DEVICE);
  check_device(static_cast<CUdevice>(bus));
  return static_cast<CUdevice>(bus);
}

CUPOLA_API(cuDeviceGetByPCIBusId, 4010, CUdevice* device, const char* id) { at(device) = device_on_bus(id); }

CUPOLA_API(cuDeviceGetExecAffinitySupport, 11040, int* supported, CUexecAffinityType, CUdevice device) {
  check_device(device);
  at(supported) = 0;
}

CUPOLA_API(cuDeviceGetTexture1DLinearMaxWidth, 11010, std::size_t* width, CUarray_format, unsigned, CUdevice device) {
  check_device(device);
  at(width) = device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
}

}  // namespace cupola::cpu::api
