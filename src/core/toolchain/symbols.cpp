#include "core/toolchain/symbols.hpp"

#include <elf.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>

namespace cupola {
namespace {

/// Zeros where it would reach beyond the end.
template <class T>
T read(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

std::set<std::string> in_cubin(std::string_view bytes) {
  std::set<std::string> names;
  const auto header = read<Elf64_Ehdr>(bytes, 0);
  const auto section = [&](std::uint64_t i) {
    return read<Elf64_Shdr>(bytes, header.e_shoff + i * header.e_shentsize);
  };
  for (unsigned i = 0; header.e_machine == EM_CUDA && i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::uint64_t strings = section(table.sh_link).sh_offset;
    for (std::uint64_t at = 0; at < std::min<std::uint64_t>(table.sh_size, bytes.size()); at += sizeof(Elf64_Sym)) {
      const auto symbol = read<Elf64_Sym>(bytes, table.sh_offset + at);
      const bool is_defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE;
      if (!is_defined || ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL) continue;
      const std::string_view rest = bytes.substr(std::min<std::uint64_t>(strings + symbol.st_name, bytes.size()));
      const std::string_view name = rest.substr(0, rest.find('\0'));
      // Those that begin so are the assembler's own.
      if (!name.empty() && !name.starts_with('.') && !name.starts_with("__")) names.emplace(name);
    }
  }
  return names;
}

/// Removes the next word, sign, string or comment from `text`, and returns it.
std::string_view take_token(std::string_view& text) {
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '$' || c == '%'; };
  const auto through = [&](std::string_view end, std::size_t from) {
    return std::min(text.find(end, from), text.size()) + end.size();
  };
  std::size_t length = 1;
  if (text.starts_with("//")) {
    length = through("\n", 2);
  } else if (text.starts_with("/*")) {
    length = through("*/", 2);
  } else if (text.starts_with('"')) {
    length = through("\"", 1);
  } else if (text.starts_with('.') || is_in_word(text[0])) {
    length = std::find_if_not(text.begin() + 1, text.end(), is_in_word) - text.begin();
  }
  const std::string_view token = text.substr(0, length);
  text.remove_prefix(token.size());
  return token;
}

/// The name is the first identifier after `.visible` that is outside parentheses.
std::set<std::string> in_ptx(std::string_view text) {
  std::set<std::string> names;
  bool is_exporting = false;
  for (int depth = 0; !text.empty();) {
    const std::string_view token = take_token(text);
    const unsigned char first = token[0];
    depth += (first == '(') - (first == ')');
    if (token == ".visible") {
      is_exporting = true;
    } else if (is_exporting && depth == 0 && (std::isalpha(first) || first == '_' || first == '$')) {
      names.emplace(token);
      is_exporting = false;
    }
  }
  return names;
}

}  // namespace

std::set<std::string> strong_definitions(std::string_view image) {
  if (image.starts_with(ELFMAG)) return in_cubin(image);
  return image.find('\0') == std::string_view::npos ? in_ptx(image) : std::set<std::string>();
}

}  // namespace cupola
