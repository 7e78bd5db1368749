#include "core/toolchain/source_text.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "support/text.hpp"

namespace cupola {
namespace {

void append_utf8(std::string& out, char32_t point) {
  const int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  out += static_cast<char>(trailing == 0 ? point : (0xFF80 >> trailing | point >> 6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (point >> 6 * i & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(bytes[at + big_endian]) | static_cast<unsigned char>(bytes[at + !big_endian])
                                                                    << 8;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, point);
  }
  return text;
}

void unify_line_ends(std::string& text) {
  std::size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
      continue;
    }
    // CR CR LF is one line end that was converted twice.
    const std::size_t next = std::min(text.find_first_not_of('\r', at), text.size());
    if (text[next] != '\n') {
      for (std::size_t i = at; i < next; ++i) text[kept++] = '\n';
    }
    at = next - 1;
  }
  text.resize(kept);
}

bool is_beyond_ascii(char letter) { return static_cast<unsigned char>(letter) >= 0x80; }

}  // namespace

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string bytes;
  if (file) {
    char chunk[1 << 14];
    while (const std::size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) bytes.append(chunk, count);
  }
  if (!file || std::ferror(file.get())) throw std::system_error(errno, std::generic_category(), path);
  return bytes;
}

std::string clean_source(std::string text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(text, text[0] == '\xFE');
  // The second is the mark of a file that was read as Latin-1.
  for (const std::string_view mark : {"\xEF\xBB\xBF", "\xC3\xAF\xC2\xBB\xC2\xBF"}) {
    while (text.starts_with(mark)) text.erase(0, mark.size());
  }
  text.resize(text.find_last_not_of(std::string_view("\0\x1A", 2)) + 1);
  if (const std::size_t at = text.find('\0'); at != std::string::npos) {
    throw std::invalid_argument(
        concat("the source has a NUL at byte ", at, ": it is not text, or is UTF-16 without a byte-order mark"));
  }
  unify_line_ends(text);
  return text;
}

std::string clean_ptx(std::string text) {
  text = clean_source(std::move(text));
  if (std::none_of(text.begin(), text.end(), is_beyond_ascii)) return text;
  // Only comments and quoted file names are mended: elsewhere the assembler should object.
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const std::string_view closer = rest.starts_with("//")   ? "\n"
                                    : rest.starts_with("/*") ? "*/"
                                    : rest[0] == '"'         ? "\""
                                                             : "";
    if (closer.empty()) continue;
    const std::size_t end = std::min(text.find(closer, at + (rest[0] == '"' ? 1 : 2)), text.size());
    std::replace_if(text.begin() + at, text.begin() + end, is_beyond_ascii, '?');
    at = end + closer.size() - 1;
  }
  return text;
}

}  // namespace cupola
