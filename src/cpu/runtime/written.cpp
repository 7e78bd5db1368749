#include "cpu/runtime/written.hpp"

#include <algorithm>
#include <bit>

#include "cpu/runtime/allocations.hpp"

namespace cupola::cpu {
namespace {

constexpr Word word_bits = 64;

/// Nothing if all of it counts as written.
std::optional<KnownAllocation> find_unsettled(Word address) {
  std::optional<KnownAllocation> found = find_allocation(address);
  return found && found->written && !found->written->is_settled() ? found : std::nullopt;
}

}  // namespace

Written::Written(Word size, std::string origin) : origin(std::move(origin)), size_(size) {}

Word* Written::bits() {
  if (Word* existing = bits_) return existing;
  std::call_once(once_, [&] {
    bits_ = static_cast<Word*>(std::calloc(size_ / word_bits + 1, sizeof(Word)));
    if (!bits_) is_whole_ = true;
  });
  return bits_;
}

Word Written::run(Word offset, Word most, bool written) const {
  Word* const words = bits_;
  if (!words) return written ? 0 : most;
  for (Word length = 0; length < most;) {
    const Word at = offset + length;
    const Word word = std::atomic_ref(words[at / word_bits]).load(std::memory_order_relaxed);
    const Word others = (written ? ~word : word) >> at % word_bits;
    if (others != 0) return std::min(length + std::countr_zero(others), most);
    length += word_bits - at % word_bits;
  }
  return most;
}

void Written::assign(Word offset, Word size, bool written) {
  if (written && size >= size_) is_whole_ = true;
  if (is_whole_ || (!written && !bits_)) return;
  Word* const words = bits();
  for (const Word end = std::min(offset + size, size_); words && offset < end;) {
    const Word count = std::min(word_bits - offset % word_bits, end - offset);
    const Word mask = ~Word{0} >> (word_bits - count) << offset % word_bits;
    const std::atomic_ref word(words[offset / word_bits]);
    if (count == word_bits) {
      word.store(written ? mask : 0, std::memory_order_relaxed);
    } else if ((word.load(std::memory_order_relaxed) & mask) != (written ? mask : 0)) {
      written ? word.fetch_or(mask) : word.fetch_and(~mask);
    }
    offset += count;
  }
}

void note_write(const Rows& to, const Rows& from, const Extents& extents) {
  const std::optional<KnownAllocation> target = find_unsettled(to.address);
  if (!target) return;
  const std::optional<KnownAllocation> source = from.address == 0 ? std::nullopt : find_unsettled(from.address);
  // What moves within one allocation may overlap, and simply counts as written.
  const bool inherits = source && source->start != target->start;
  const auto [width, height, depth] = extents;
  for (Word z = 0; z < depth; ++z) {
    for (Word y = 0; y < height; ++y) {
      const Word row = to.row(y, z) - target->start;
      bool written = true;
      for (Word done = 0; done < width; written = !written) {
        const Word length =
            inherits ? source->written->run(from.row(y, z) - source->start + done, width - done, written) : width;
        target->written->assign(row + done, length, written);
        done += length;
      }
    }
  }
}

void note_exported(const void* address) {
  if (const auto found = find_unsettled(address_of(address))) found->written->assign(0, found->size, true);
}

}  // namespace cupola::cpu
