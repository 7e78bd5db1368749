#include "core/toolchain/image.hpp"

#include <elf.h>

#include <cstring>
#include <stdexcept>

#include "core/toolchain/source_text.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t body_size;
};

constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";

bool fits(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

template <class T>
bool read(std::string_view bytes, std::uint64_t offset, T& value) {
  if (!fits(bytes, offset, sizeof value)) return false;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return true;
}

bool is_whole_elf(std::string_view bytes) {
  Elf64_Ehdr header;
  if (!read(bytes, 0, header) || !fits(bytes, header.e_phoff, std::uint64_t{header.e_phnum} * header.e_phentsize)) {
    return false;
  }
  for (std::uint64_t i = 0; i < header.e_shnum; ++i) {
    Elf64_Shdr section;
    if (!read(bytes, header.e_shoff + i * header.e_shentsize, section)) return false;
    if (section.sh_type == SHT_PROGBITS && !fits(bytes, section.sh_offset, section.sh_size)) return false;
  }
  return true;
}

bool is_whole_fatbin(std::string_view bytes) {
  FatbinHeader header;
  return read(bytes, 0, header) && fits(bytes, header.header_size, header.body_size);
}

}  // namespace

std::string checked_image(const ObjectCode& code) {
  const std::string& bytes = code.code();
  const auto refuse = [&](const char* problem) {
    return std::invalid_argument(
        concat("the ", to_string(code.type()), code.name().empty() ? "" : concat(" '", code.name(), "'"), problem));
  };
  if (bytes.empty()) throw refuse(" is empty");
  const bool is_elf = bytes.starts_with(ELFMAG);
  const bool is_fatbin = bytes.starts_with(fatbin_magic);
  if ((is_elf && !is_whole_elf(bytes)) || (is_fatbin && !is_whole_fatbin(bytes))) throw refuse(" is truncated");
  if (code.type() != CodeType::ptx) return bytes;
  if (is_elf || is_fatbin) throw refuse(is_elf ? " is a cubin, not PTX text" : " is a fatbin, not PTX text");
  return clean_ptx(bytes);
}

bool is_intact(const ObjectCode& code) {
  try {
    return !checked_image(code).empty();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace cupola
