// Copies of tiles between a tensor and shared memory, as the tensor memory accelerator makes them.
#include <algorithm>
#include <cstring>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/report.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

/// The unit that swizzling moves, and to which rows are aligned.
constexpr Word chunk = 16;

void check_map(const Thread& thread, Word site, const TensorMap& map, Word rank) {
  const bool is_sound = map.rank >= 1 && map.rank <= map.box.size() && std::has_single_bit(map.element_bytes) &&
                        map.element_bytes <= 8 && map.box[0] * map.element_bytes % chunk == 0 &&
                        std::ranges::all_of(map.box, [](unsigned extent) { return extent >= 1 && extent <= 256; });
  if (map.mark != TensorMap::encoded || !is_sound)
    throw fault_at(thread, site, Fault::Kind::illegal_instruction, "the tensor map has not been encoded");
  if (map.rank != rank) {
    throw fault_at(thread, site, Fault::Kind::illegal_instruction,
                   concat("the tensor map has ", map.rank, " axes, and the instruction ", rank));
  }
  if (!map.is_plain) {
    throw fault_at(thread, site, Fault::Kind::unsupported,
                   "the CPU device does not support tensor maps with im2col, interleaving, element strides, tf32, or "
                   "rows that are narrower than their swizzle");
  }
}

}  // namespace

Word abi::copy_tile(ThreadState* state, Word site, Word tile, const TensorMap* described, Word rank,
                    const std::int32_t* corner) {
  const Thread& thread = thread_of(state);
  TensorMap map;
  std::memcpy(&map, described, sizeof map);
  check_map(thread, site, map, rank);
  const bool loads = thread.block->site(site + 1).writes;
  const Word size = map.element_bytes;
  const Word row_bytes = map.box[0] * size;
  Word rows = 1;
  for (unsigned axis = 1; axis < rank; ++axis) rows *= map.box[axis];
  check_range(thread, site + 1, tile, rows * row_bytes);

  // The elements of each row that lie within the tensor.
  const std::int64_t first = std::max(corner[0], 0);
  const std::int64_t end = std::min(corner[0] + std::int64_t{map.box[0]}, map.last[0] + std::int64_t{1});
  const Word filling = map.fills_with_nan ? ~Word{0} >> (65 - 8 * size) : 0;
  for (Word row = 0; row < rows; ++row) {
    bool inside = first < end;
    Word start = map.address;
    for (Word axis = 1, rest = row; axis < rank; rest /= map.box[axis++]) {
      const std::int64_t index = corner[axis] + static_cast<std::int64_t>(rest % map.box[axis]);
      inside &= index >= 0 && index <= map.last[axis];
      start += index * map.strides[axis - 1];
    }
    if (inside) check_range(thread, site, start + first * size, (end - first) * size);
    for (std::int64_t i = 0; i < map.box[0]; ++i) {
      const Word plain = tile + row * row_bytes + i * size;
      auto* const near = reinterpret_cast<void*>(plain ^ (plain >> 3 & (map.swizzle_bytes - 1) & ~(chunk - 1)));
      const std::int64_t x = corner[0] + i;
      auto* const far = reinterpret_cast<void*>(start + x * size);
      const bool exists = inside && x >= first && x < end;
      if (loads) std::memcpy(near, exists ? far : &filling, size);
      if (!loads && exists) std::memcpy(far, near, size);
    }
  }
  return rows * row_bytes;
}

}  // namespace cupola::cpu
