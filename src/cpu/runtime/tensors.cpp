// Copies of tiles between a tensor and shared memory, as the tensor memory accelerator makes them.
#include <algorithm>
#include <cstring>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/copies.hpp"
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

void check_corner(const Thread& thread, Word site, const TensorMap& map, const std::int32_t* corner, bool loads) {
  if (static_cast<Word>(corner[0]) * map.element_bytes % chunk != 0) {
    throw fault_at(thread, site, Fault::Kind::illegal_instruction,
                   concat("a tile starts at element ", corner[0], " of a row, which is no multiple of 16 bytes"));
  }
  if (!loads && std::any_of(corner, corner + map.rank, [](std::int32_t index) { return index < 0; }))
    throw fault_at(thread, site, Fault::Kind::illegal_instruction, "a tile is stored at a negative index");
}

/// Checks both sides.
Transfer plan(const Thread& thread, Word site, Word tile, const TensorMap& map, const std::int32_t* corner,
              bool loads) {
  const Word size = map.element_bytes;
  const Word row_bytes = map.box[0] * size;
  Word rows = 1;
  for (unsigned axis = 1; axis < map.rank; ++axis) rows *= map.box[axis];
  check_range(thread, site + loads, tile, rows * row_bytes);

  Transfer transfer{site};
  transfer.pieces.reserve(rows * row_bytes / chunk);
  for (Word bit = 0; map.fills_with_nan && bit < 64; bit += 8 * size)
    transfer.filling |= ~Word{0} >> (65 - 8 * size) << bit;
  // The bytes of each row that lie within the tensor, from the tile's corner.
  const auto bytes_before = [&](std::int64_t index) {
    return static_cast<Word>(std::clamp<std::int64_t>(index - corner[0], 0, map.box[0])) * size;
  };
  const Word first = bytes_before(0), end = bytes_before(map.last[0] + std::int64_t{1});
  for (Word row = 0; row < rows; ++row) {
    bool inside = first < end;
    Word start = map.address + corner[0] * size;
    for (Word axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
      const std::int64_t index = corner[axis] + static_cast<std::int64_t>(rest % map.box[axis]);
      inside &= index >= 0 && index <= map.last[axis];
      start += index * map.strides[axis - 1];
    }
    if (inside) check_range(thread, site + !loads, start + first, end - first);
    for (Word at = 0; at < row_bytes; at += chunk) {
      const Word plain = tile + row * row_bytes + at;
      const Word near = plain ^ (plain >> 3 & (map.swizzle_bytes - 1) & ~(chunk - 1));
      const auto existing =
          static_cast<std::uint32_t>(inside && at >= first && at < end ? std::min(end - at, chunk) : 0);
      if (loads) transfer.pieces.push_back({near, start + at, chunk, existing});
      if (!loads && existing != 0) transfer.pieces.push_back({start + at, near, existing, existing});
    }
  }
  return transfer;
}

}  // namespace

void abi::copy_tile(ThreadState* state, Word site, Word tile, const TensorMap* described, Word rank,
                    const std::int32_t* corner, Word mbarrier, Word blocks) {
  const Thread& thread = thread_of(state);
  const bool loads = thread.block->site(site).space == ptx::Space::global;
  TensorMap map;
  std::memcpy(&map, described, sizeof map);
  check_map(thread, site, map, rank);
  check_corner(thread, site, map, corner, loads);
  for_each_recipient(thread, tile, blocks, [&](Word distance) {
    thread.block->cluster().copies->start(thread, plan(thread, site, tile + distance, map, corner, loads),
                                          mbarrier + distance);
  });
}

}  // namespace cupola::cpu
