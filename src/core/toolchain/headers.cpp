#include "core/toolchain/headers.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "core/toolchain/source_text.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

/// Empty unless `path` is a file.
std::string absolute_file(const std::string& path) {
  char resolved[PATH_MAX];
  struct stat status;
  return realpath(path.c_str(), resolved) && stat(resolved, &status) == 0 && S_ISREG(status.st_mode) ? resolved : "";
}

/// The name in an `#include` line, with its quotes or brackets. Empty for any other line.
std::string_view included_by(std::string_view line) {
  for (const std::string_view word : {"#", "include", ""}) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with(word)) return {};
    line.remove_prefix(word.size());
  }
  if (!line.starts_with('"') && !line.starts_with('<')) return {};
  return line.substr(0, line.find(line[0] == '<' ? '>' : '"', 1) + 1);
}

}  // namespace

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

std::string HeaderSet::resolve_includes(const std::string& text, const std::string& folder) {
  std::string resolved;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const std::string_view spelled = included_by(line);
    const std::string name(spelled.empty() ? spelled : spelled.substr(1, spelled.size() - 2));
    const std::string path = name.empty() ? name : add(name, spelled[0] == '"' ? folder : "");
    if (path == name) {
      resolved += line;
    } else {
      const std::size_t at = spelled.data() - line.data();
      resolved += concat(line.substr(0, at), '"', path, '"', line.substr(at + spelled.size()));
    }
  }
  return resolved;
}

std::string HeaderSet::add(const std::string& name, const std::string& folder) {
  std::string path = name.starts_with('/') ? absolute_file(name)
                     : folder.empty()      ? ""
                                           : absolute_file(concat(folder, "/", name));
  for (auto each = folders_.begin(); path.empty() && each != folders_.end(); ++each) {
    path = absolute_file(concat(*each, "/", name));
  }
  if (path.empty()) return name;
  if (const auto [entry, is_new] = texts_.try_emplace(path); is_new) {
    const std::string saved = read_file(path);
    const std::string text = clean_source(saved);
    mended_any_ |= text != saved;
    entry->second = resolve_includes(text, folder_of(path));
  }
  return path;
}

}  // namespace cupola
