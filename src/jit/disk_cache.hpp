// A map from bytes to bytes that outlives the process.
//
// An entry holds its whole key, so no hash collision can give the wrong value, and a checksum. It appears by an atomic
// rename, so processes need no lock and may be killed at any point. Any failure of the file system is a miss.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cupola::jit {

/// Where the entries are. Empty if the environment gives no place for them.
std::string cache_folder();

std::optional<std::string> load_from_cache(std::string_view key);

/// Evicts the entries that were used least recently, when the cache has outgrown its limit.
void store_in_cache(std::string_view key, std::string_view value);

/// The content of a regular file, if it can be read.
std::optional<std::string> read_file(const std::string& path);

/// The path, size and modification time of a file, which stand for the version of a library in a key.
std::string file_identity(const std::string& path);

}  // namespace cupola::jit
