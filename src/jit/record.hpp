// Strings and numbers packed one after another, for the keys and values of the disk cache.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cupola::jit {

class RecordWriter {
 public:
  template <class... Fields>
  RecordWriter& add(const Fields&... fields) {
    (put(fields), ...);
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void put(std::uint64_t number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }

  void put(std::string_view text) {
    put(text.size());
    bytes_ += text;
  }

  std::string bytes_;
};

/// Throws std::out_of_range when the record ends too soon.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return take(number()); }

 private:
  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw std::out_of_range("truncated record");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace cupola::jit
