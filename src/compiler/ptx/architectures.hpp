// The GPUs for which the backend can write code.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace cupola::compiler {

struct Architecture {
  std::string_view name;
  unsigned version;  ///< Of the first PTX to have it, times ten.
};

inline constexpr Architecture architectures[] = {
    {"sm_50", 63},   {"sm_52", 63},  {"sm_53", 63},   {"sm_60", 63},   {"sm_61", 63},  {"sm_62", 63},
    {"sm_70", 63},   {"sm_72", 63},  {"sm_75", 63},   {"sm_80", 70},   {"sm_86", 71},  {"sm_87", 74},
    {"sm_88", 90},   {"sm_89", 78},  {"sm_90", 78},   {"sm_90a", 80},  {"sm_100", 86}, {"sm_100a", 86},
    {"sm_100f", 88}, {"sm_101", 86}, {"sm_101a", 86}, {"sm_101f", 88}, {"sm_103", 88}, {"sm_103a", 88},
    {"sm_103f", 88}, {"sm_110", 90}, {"sm_110a", 90}, {"sm_110f", 90}, {"sm_120", 87}, {"sm_120a", 87},
    {"sm_120f", 88}, {"sm_121", 88}, {"sm_121a", 88}, {"sm_121f", 88},
};

/// 90 for "sm_90" and for "sm_90a".
inline unsigned sm_number(std::string_view arch) {
  unsigned number = 0;
  std::from_chars(arch.substr(3).begin(), arch.end(), number);
  return number;
}

/// The newest one whose PTX also serves that GPU. It is the GPU's own if that is known, and if none serves.
inline std::string_view nearest_architecture(std::string_view gpu) {
  const auto is_portable = [](std::string_view name) { return name.back() <= '9'; };
  std::string_view nearest = gpu;
  unsigned best = 0;
  for (const auto& [name, version] : architectures) {
    const unsigned number = sm_number(name);
    if (!is_portable(gpu) || !is_portable(name) || number > sm_number(gpu) || number < best) continue;
    nearest = name;
    best = number;
  }
  return nearest;
}

/// The bytes of shared memory that a kernel can declare.
inline constexpr std::int64_t static_shared_limit = 49152;

/// Those that each of so many blocks on a multiprocessor can have in all.
constexpr unsigned shared_limit_of(unsigned sm, unsigned residents = 1) {
  constexpr unsigned kibibyte = 1024;  // The system keeps one for each block.
  const unsigned whole = sm < 80 ? 49 : sm == 80 || sm == 87 ? 164 : sm >= 90 && sm < 120 ? 228 : 100;
  return (std::max(whole / residents, 2U) - 1) * kibibyte;
}

}  // namespace cupola::compiler
