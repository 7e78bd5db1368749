// The devices, which are all alike: sm_90 parts with few multiprocessors.
#pragma once

#include "cpu/driver/api.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {

inline constexpr int architecture = 90;
inline constexpr int multiprocessors =
    multiprocessor_count;  // Few, because a cooperative launch keeps all of its threads at once.
inline constexpr int warp_size = 32;
inline constexpr int max_block_threads = 1024;
inline constexpr int max_block_depth = 64;
inline constexpr int max_grid_width = 0x7fff'ffff;
inline constexpr int max_grid_height = 65535;
inline constexpr int max_resident_threads = 2048;
inline constexpr int max_resident_blocks = 32;
inline constexpr int register_file = 65536;
inline constexpr int default_shared_bytes = 48 << 10;
inline constexpr int max_block_shared_bytes = 227 << 10;
inline constexpr int reserved_shared_bytes = 1 << 10;
inline constexpr int multiprocessor_shared_bytes = max_block_shared_bytes + reserved_shared_bytes;
inline constexpr int max_cluster_blocks = 8;
inline constexpr int highest_priority = -5;
inline constexpr int texture_alignment = 512;
inline constexpr int texture_pitch_alignment = 32;

inline constexpr char device_name[] = "Cupola CPU device";

void check_device(CUdevice device);
CUuuid device_uuid(CUdevice device);
/// The device that has this PCI bus ID.
CUdevice device_on_bus(const char* id);

/// Requires a device, the host or the host's NUMA node 0.
void check_location(CUmemLocation location);

/// The device whose memory is charged for a location. The host's counts as that of the first.
inline int device_at(CUmemLocation location) { return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : 0; }

int device_attribute(CUdevice_attribute attribute);

/// What each device has: CUPOLA_CPU_MEMORY, or an equal share of three quarters of what the process may use.
std::size_t total_memory();

}  // namespace cupola::cpu::api
