#include "cpu/debugger/snapshot.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/runtime/written.hpp"

namespace cupola::cpu {
namespace {

/// A copy keeps the alignment of its original up to this, and has at least as much room on either side.
constexpr Word margin = 4096;

std::optional<std::vector<Range>> written_parts(const KnownAllocation& allocation) {
  if (!allocation.written || allocation.written->is_settled()) return std::nullopt;
  std::vector<Range> parts;
  for (Word offset = 0; offset < allocation.size;) {
    offset += parts.emplace_back(Range{offset, allocation.written->run(offset, allocation.size - offset, true)}).size;
    offset += allocation.written->run(offset, allocation.size - offset, false);
  }
  return parts;
}

}  // namespace

Word word_at(std::span<const std::byte> parameters, std::size_t offset) {
  Word word = 0;
  std::memcpy(&word, &parameters[offset], sizeof word);
  return word;
}

Snapshot::Snapshot(const KernelInfo& kernel, std::span<const std::byte> parameters, std::size_t record_size)
    : parameters_(parameters.begin(), parameters.end()) {
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.size != sizeof(Word)) continue;
    const Word address = word_at(parameters, parameter.offset);
    const auto known = std::ranges::find_if(pieces_, [&](const Piece& piece) { return piece.range.holds(address); });
    if (record_size != 0 && &parameter == &kernel.parameters.back()) {
      pieces_.push_back({{{address, record_size}}, {parameter.offset}, true});
    } else if (known != pieces_.end()) {
      known->offsets.push_back(parameter.offset);
    } else if (const auto allocation = find_allocation(address)) {
      pieces_.push_back({*allocation, {parameter.offset}});
    }
  }
}

std::size_t Snapshot::size() const {
  std::size_t total = 0;
  for (const Piece& piece : pieces_) total += piece.range.size;
  return total;
}

void Snapshot::save() {
  for (Piece& piece : pieces_) {
    if (!piece.is_record) piece.bytes.assign(reinterpret_cast<const char*>(piece.range.start), piece.range.size);
    piece.written = written_parts(piece.range);
  }
  is_saved_ = true;
}

Snapshot::Restored::Restored(const Snapshot& snapshot) : parameters(snapshot.parameters_) {
  for (const Piece& piece : snapshot.pieces_) pages_.push_back(map_pages(piece.range.size + 3 * margin));
  for (const Piece& piece : snapshot.pieces_) {
    std::byte* const start = pages_[ranges.size()].get() + margin + piece.range.start % margin;
    std::memcpy(start, piece.bytes.data(), piece.bytes.size());
    add_allocation(start, piece.range.size, piece.written.has_value());
    for (const Range& part : piece.written.value_or(std::vector<Range>()))
      note_write({address_of(start) + part.start}, {}, {part.size, 1, 1});
    ranges.push_back({address_of(start), piece.range.size});
    for (const std::size_t offset : piece.offsets) {
      const Word moved = word_at(parameters, offset) - piece.range.start + address_of(start);
      std::memcpy(&parameters[offset], &moved, sizeof moved);
    }
  }
}

Snapshot::Restored::~Restored() {
  for (const Range& range : ranges) remove_allocation(reinterpret_cast<const void*>(range.start));
}

}  // namespace cupola::cpu
