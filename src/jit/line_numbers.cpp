#include "jit/line_numbers.hpp"

#include <charconv>
#include <unordered_map>

#include "support/check_hints.hpp"
#include "support/source_places.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

constexpr auto npos = std::string_view::npos;

/// Moves the text up to and including `mark` to `out`. False, with all of it moved, if there is no such mark.
bool copy_through(std::string_view& text, std::string_view mark, std::string& out) {
  const std::size_t at = text.find(mark);
  const std::size_t length = at == npos ? text.size() : at + mark.size();
  out += text.substr(0, length);
  text.remove_prefix(length);
  return at != npos;
}

/// Moves a number at the start of the text to `out`, as `map` changes it, if `next` follows it.
template <class Map>
void copy_number(std::string_view& text, char next, std::string& out, Map map) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end == text.end() || *end != next) return;
  append(out, map(number));
  text.remove_prefix(end - text.begin());
}

/// Moves a comment to `out` up to the last line number in it, and changes each of those.
template <class Map>
void copy_places(std::string_view& comment, std::string& out, Map map) {
  for (const SourcePlace& place : places_in_comment(comment)) {
    if (place.digits.empty()) continue;
    out.append(comment.begin(), place.digits.begin());
    append(out, map(place.line));
    comment = {place.digits.end(), comment.end()};
  }
}

}  // namespace

LineNumbers::LineNumbers(std::string& mlir) {
  std::unordered_map<unsigned, unsigned> numbers = {{0, 0}};
  std::string out;
  // A location is "file":line:column. A quote inside a string is escaped, so nothing else looks like it.
  for (std::string_view rest = mlir; copy_through(rest, "\":", out);) {
    if (out.ends_with("\\\":")) continue;
    copy_number(rest, ':', out, [&](unsigned line) {
      const auto [entry, fresh] = numbers.try_emplace(line, lines_.size());
      if (fresh) lines_.push_back(line);
      return entry->second;
    });
  }
  mlir = std::move(out);
}

std::string LineNumbers::restore(std::string_view ptx) const {
  const auto real = [&](unsigned number) { return this->real(number); };
  std::string out;
  while (!ptx.empty()) {
    std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(line.size());
    if (line.starts_with("\t.loc\t")) {
      std::string_view directive = line.substr(0, line.find("//"));
      line.remove_prefix(directive.size());
      do {  // "file line column", and perhaps again for the place that it was inlined at.
        copy_through(directive, " ", out);
        copy_number(directive, ' ', out, real);
      } while (copy_through(directive, "inlined_at ", out));
      copy_places(line, out, real);
    } else if (line.starts_with(declaration_comment)) {
      copy_places(line, out, real);
    }
    out += line;
    copy_through(ptx, "\n", out);
  }
  return out;
}

}  // namespace cupola::jit
