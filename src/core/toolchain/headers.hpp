// Headers as people save them. NVRTC reads them itself, and refuses a byte-order mark and UTF-16.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cupola {

/// Reads what a source includes from the user's folders, to be handed to NVRTC in memory. Each `#include` that is
/// resolved here is rewritten to name its file by absolute path, and no line moves.
class HeaderSet {
 public:
  explicit HeaderSet(std::vector<std::string> folders) : folders_(std::move(folders)) {}

  /// `text` with its includes resolved; quoted ones are first looked for in `folder`, unless that is empty.
  std::string resolve_includes(const std::string& text, const std::string& folder);
  /// Reads the header `name` and what it includes. Returns its absolute path, or `name` if it was not found.
  std::string add(const std::string& name, const std::string& folder);

  /// Whether any header was in a form that NVRTC cannot read.
  bool mended_any() const { return mended_any_; }
  const std::map<std::string, std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> folders_;
  std::map<std::string, std::string> texts_;
  bool mended_any_ = false;
};

/// "." for a path with no folder.
std::string folder_of(const std::string& path);

}  // namespace cupola
