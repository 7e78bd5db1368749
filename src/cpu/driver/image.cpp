#include "cpu/driver/image.hpp"

#include <ar.h>
#include <elf.h>
#include <zstd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cpu/driver/device.hpp"
#include "driver/carried_units.hpp"

namespace cupola::cpu::api {
namespace {

using Units = std::vector<std::string>;

constexpr std::string_view fatbin_magic = "\x50\xed\x55\xba";
constexpr std::string_view fatbin_wrapper_magic = "\xb1\x43\x62\x46";

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_size;
  std::uint64_t size;
};

struct FatbinEntry {
  enum Kind : std::uint16_t { ptx = 1, cubin = 2 };
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;

  Kind kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t size;
  std::uint32_t compressed_size, options, code_version, architecture, name_offset, name_size;
  std::uint64_t flags, reserved, plain_size;
};

void check_image(bool is_sound) {
  if (!is_sound) fail(CUDA_ERROR_INVALID_IMAGE, "the image is damaged or cut short");
}

std::string_view part(std::string_view bytes, std::size_t offset, std::size_t size) {
  check_image(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.substr(offset, size);
}

template <class T>
T read(std::string_view bytes, std::size_t offset = 0) {
  T value;
  std::memcpy(&value, part(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

/// Expands one LZ4 block, the format of the fatbins of CUDA 12.
std::string expand_lz4(std::string_view block, std::size_t size) {
  std::string out;
  std::size_t next = 0;
  const auto length = [&](std::size_t total) {
    for (bool goes_on = total == 15; goes_on;) {
      const auto more = read<std::uint8_t>(block, next++);
      total += more;
      goes_on = more == 255;
    }
    return total;
  };
  while (out.size() < size) {
    const auto token = read<std::uint8_t>(block, next++);
    const std::size_t literals = length(token >> 4);
    out += part(block, next, literals);
    next += literals;
    if (out.size() >= size) break;
    const auto distance = read<std::uint16_t>(block, next);
    next += 2;
    check_image(distance != 0 && distance <= out.size());
    for (std::size_t left = length(token & 15) + 4; left != 0; --left) out += out[out.size() - distance];
  }
  return out;
}

std::string payload_of(const FatbinEntry& entry, std::string_view stored) {
  if ((entry.flags & (FatbinEntry::lz4 | FatbinEntry::zstd)) == 0) return std::string(stored);
  stored = part(stored, 0, entry.compressed_size);
  check_image(entry.plain_size < std::size_t{1} << 31);
  if ((entry.flags & FatbinEntry::lz4) != 0) return expand_lz4(stored, entry.plain_size);
  std::string out(entry.plain_size, '\0');
  check_image(ZSTD_isError(ZSTD_decompress(out.data(), out.size(), stored.data(), stored.size())) == 0);
  return out;
}

void collect(std::string_view image, Units& units, int depth);

/// Takes the newest PTX that the device can run from each of the fatbins in a row, or else a cubin for the device.
void collect_fatbins(std::string_view row, Units& units, int depth) {
  while (row.starts_with(fatbin_magic)) {
    const auto header = read<FatbinHeader>(row);
    check_image(header.header_size >= sizeof header);
    std::string_view entries = part(row, header.header_size, header.size), chosen;
    FatbinEntry best{};
    const auto rank = [](const FatbinEntry& entry) -> unsigned {
      if (entry.kind == FatbinEntry::ptx) return entry.architecture <= architecture ? entry.architecture : 0;
      return entry.kind == FatbinEntry::cubin && entry.architecture == architecture;
    };
    while (!entries.empty()) {
      const auto entry = read<FatbinEntry>(entries);
      check_image(entry.header_size >= sizeof entry);
      const std::string_view stored = part(entries, entry.header_size, entry.size);
      if (rank(entry) > rank(best)) {
        best = entry;
        chosen = stored;
      }
      entries.remove_prefix(entry.header_size + entry.size);
    }
    if (rank(best) == 0) fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the fatbin has no PTX for compute capability 9.0 or less");
    collect(payload_of(best, chosen), units, depth);
    row.remove_prefix(std::min(row.size(), round_up(header.header_size + header.size, 8)));
  }
}

/// The contents of the sections whose names begin with `prefix`.
std::vector<std::string_view> sections(std::string_view elf, std::string_view prefix) {
  const auto header = read<Elf64_Ehdr>(elf);
  const auto entry = [&](std::size_t index) {
    return read<Elf64_Shdr>(elf, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::string_view names = part(elf, entry(header.e_shstrndx).sh_offset, entry(header.e_shstrndx).sh_size);
  std::vector<std::string_view> found;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = entry(index);
    check_image(section.sh_name <= names.size());
    if (names.substr(section.sh_name).starts_with(prefix))
      found.push_back(part(elf, section.sh_offset, section.sh_size));
  }
  return found;
}

void collect_cubin(std::string_view elf, Units& units, int depth) {
  const auto header = read<Elf64_Ehdr>(elf);
  const unsigned target = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  if (target != 0 && target != architecture) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, concat("the cubin is for sm_", target, ", and the device is sm_", architecture));
  }
  if (const auto found = sections(elf, carried_units_section); !found.empty()) {
    for (std::string_view carried = found.back(); !carried.empty();) {
      const std::string_view unit = part(carried, sizeof(std::uint64_t), read<std::uint64_t>(carried));
      collect(unit, units, depth);
      carried.remove_prefix(sizeof(std::uint64_t) + unit.size());
    }
    return;
  }
  // Line information includes the PTX, with a null after each line.
  const auto listings = sections(elf, ".nv_debug_ptx_txt");
  if (listings.empty()) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
         "the CPU device runs PTX, and this cubin has only machine code; load PTX or a fatbin that has some, or "
         "compile it with -lineinfo or while the CPU device is in use");
  }
  for (const std::string_view listing : listings) {
    std::string& text = units.emplace_back(listing);
    std::replace(text.begin(), text.end(), '\0', '\n');
  }
}

void collect_elf(std::string_view elf, Units& units, int depth) {
  if (read<Elf64_Ehdr>(elf).e_machine == EM_CUDA) return collect_cubin(elf, units, depth);
  auto rows = sections(elf, "__nv_relfatbin");
  if (rows.empty()) rows = sections(elf, ".nv_fatbin");
  for (const std::string_view row : rows) collect_fatbins(row, units, depth);
}

void collect_archive(std::string_view archive, Units& units, int depth) {
  for (std::size_t next = SARMAG; next < archive.size();) {
    const auto header = read<ar_hdr>(archive, next);
    const std::size_t size = std::strtoull(std::string(header.ar_size, sizeof header.ar_size).c_str(), nullptr, 10);
    const std::string_view member = part(archive, next + sizeof header, size);
    if (member.starts_with(ELFMAG) || member.starts_with(fatbin_magic)) collect(member, units, depth);
    next += sizeof header + round_up(size, 2);
  }
}

void collect(std::string_view image, Units& units, int depth) {
  check_image(++depth < 32);
  if (image.starts_with(ELFMAG)) return collect_elf(image, units, depth);
  if (image.starts_with(fatbin_magic)) return collect_fatbins(image, units, depth);
  if (image.starts_with(ARMAG)) return collect_archive(image, units, depth);
  if (is_lto_ir(image)) unsupported("a compiler for LTO-IR; link it with nvJitLink first");
  const std::string_view text = image.substr(0, image.find('\0'));
  if (text.find(".version") == std::string_view::npos) {
    fail(CUDA_ERROR_INVALID_IMAGE, "the image is not PTX, a cubin or a fatbin");
  }
  units.emplace_back(text);
}

}  // namespace

std::string_view measure_image(const void* image) {
  const char* bytes = &at(static_cast<const char*>(image));
  const std::string_view start(bytes, strnlen(bytes, 4));
  if (start == fatbin_wrapper_magic) return measure_image(read<const void*>({bytes, 16}, 8));
  if (start == fatbin_magic) {
    const auto header = read<FatbinHeader>({bytes, sizeof(FatbinHeader)});
    return {bytes, header.header_size + header.size};
  }
  if (start != ELFMAG) return bytes;
  const auto header = read<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)});
  check_image(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shentsize == sizeof(Elf64_Shdr));
  return {bytes, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};
}

std::vector<std::string> ptx_in(std::string_view image) {
  Units units;
  collect(image, units, 0);
  if (units.empty()) fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image has no device code");
  return units;
}

std::string read_file(const char* path) {
  std::string bytes;
  if (!append_file(&at(path), bytes)) fail(CUDA_ERROR_FILE_NOT_FOUND, path);
  return bytes;
}

}  // namespace cupola::cpu::api
