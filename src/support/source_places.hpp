// The calls through which code was inlined. LLVM writes them into the comment of each `.loc` in the PTX:
//   .loc 1 5 12  // a.py:5:12 @[ a.py:8:12 @[ b.py:15:14 ] ]
#pragma once

#include <charconv>
#include <string_view>
#include <vector>

namespace cupola {

struct SourcePlace {
  std::string_view file;
  unsigned line = 0;
  unsigned column = 0;
  std::string_view digits;  ///< Those of the line, within the comment. Empty if the text is no place.
};

/// For "file:line:column" or "file:line".
inline SourcePlace parse_source_place(std::string_view text) {
  SourcePlace place{text};
  for (int field = 0; field < 2; ++field) {
    const std::size_t colon = place.file.find_last_not_of("0123456789");
    if (colon == std::string_view::npos || colon + 1 == place.file.size() || place.file[colon] != ':') break;
    place.digits = place.file.substr(colon + 1);
    place.file = place.file.substr(0, colon);
    place.column = place.line;
    std::from_chars(place.digits.begin(), place.digits.end(), place.line);
  }
  return place;
}

/// What the comment in a line of PTX names: the code's own place, then its caller's, and so on.
inline std::vector<SourcePlace> places_in_comment(std::string_view line) {
  constexpr std::string_view comment = "// ", opening = " @[ ", closing = " ]";
  std::vector<SourcePlace> places;
  std::size_t at = line.find(comment);
  if (at == std::string_view::npos) return places;
  for (line.remove_prefix(at + comment.size()); (at = line.find(opening)) != std::string_view::npos;) {
    places.push_back(parse_source_place(line.substr(0, at)));
    line.remove_prefix(at + opening.size());
    if (line.ends_with(closing)) line.remove_suffix(closing.size());
  }
  places.push_back(parse_source_place(line));
  return places;
}

}  // namespace cupola
