// Building strings without iostreams, whose headers are slow to compile.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace cupola {

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, char letter) { out += letter; }
void append_signed(std::string& out, std::int64_t number);
void append_unsigned(std::string& out, std::uint64_t number);

template <std::integral T>
void append(std::string& out, T number) {
  if constexpr (std::signed_integral<T>) {
    append_signed(out, number);
  } else {
    append_unsigned(out, number);
  }
}

/// The pieces as one string. A type takes part by offering `append(std::string&, const T&)`.
template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string out;
  (append(out, pieces), ...);
  return out;
}

/// The items as one string, each passed through `show`.
template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string out;
  std::string_view gap;
  for (const auto& item : items) {
    out += gap;
    append(out, show(item));
    gap = separator;
  }
  return out;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) -> const auto& { return item; });
}

/// "0x" and the lower-case digits of `number`.
std::string hex(std::uint64_t number);

}  // namespace cupola
