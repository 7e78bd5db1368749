// The program cache that lives in a folder.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "core/toolchain/sha256.hpp"
#include "core/toolchain/source_text.hpp"
#include "cupola/program_cache.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

constexpr std::string_view entry_suffix = ".program";
constexpr std::string_view draft_suffix = ".partial";
constexpr std::time_t seconds_until_abandoned = 3600;

[[noreturn]] void fail(const std::string& path) { throw std::system_error(errno, std::generic_category(), path); }

void make_folders(const std::string& path) {
  for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail(path);
}

/// The kernel's own clock for files ticks too slowly to order uses. A read-only cache still serves.
void mark_used(const std::string& path) {
  timespec now[2];
  clock_gettime(CLOCK_REALTIME, now);
  now[1] = now[0];
  utimensat(AT_FDCWD, path.c_str(), now, 0);
}

class FileCache final : public ProgramCache {
 public:
  FileCache(const std::string& folder, std::size_t limit) : limit_(limit) {
    make_folders(folder);
    const std::unique_ptr<char, void (*)(void*)> absolute(realpath((folder + '/').c_str(), nullptr), std::free);
    if (!absolute) fail(folder);
    folder_ = absolute.get();
    for (const File& draft : files(draft_suffix)) {
      if (draft.used.first < std::time(nullptr) - seconds_until_abandoned) unlink(draft.path.c_str());
    }
  }

  std::optional<std::string> get(const std::string& key) override {
    const BlockingScope blocking;
    const std::string path = path_of(key);
    try {
      std::string code = read_file(path);
      mark_used(path);
      return code;
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::no_such_file_or_directory) throw;
      return {};
    }
  }

  void put(const std::string& key, const std::string& code) override {
    if (code.size() > limit_) return static_cast<void>(erase(key));
    const BlockingScope blocking;
    make_folders(folder_);
    const std::string path = path_of(key);
    std::string draft = concat(folder_, "/XXXXXX", draft_suffix);
    const int descriptor = mkostemps(draft.data(), draft_suffix.size(), O_CLOEXEC);
    if (descriptor < 0) fail(folder_);
    std::string_view rest = code;
    for (ssize_t count = 0; !rest.empty() && (count >= 0 || errno == EINTR);) {
      count = write(descriptor, rest.data(), rest.size());
      rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
    const bool stored = rest.empty() && fsync(descriptor) == 0 && std::rename(draft.c_str(), path.c_str()) == 0;
    const int cause = errno;
    close(descriptor);
    if (!stored) {
      unlink(draft.c_str());
      throw std::system_error(cause, std::generic_category(), path);
    }
    mark_used(path);
    if (limit_ != SIZE_MAX) evict();
  }

  bool erase(const std::string& key) override { return remove(path_of(key)); }
  std::size_t size() const override { return files(entry_suffix).size(); }

  void clear() override {
    for (const File& file : files(entry_suffix)) remove(file.path);
  }

 private:
  struct File {
    std::string path;
    std::size_t size;
    std::pair<std::time_t, long> used;
  };

  std::string path_of(const std::string& key) const { return concat(folder_, '/', sha256(key), entry_suffix); }

  static bool remove(const std::string& path) {
    if (unlink(path.c_str()) == 0) return true;
    if (errno != ENOENT) fail(path);
    return false;
  }

  std::vector<File> files(std::string_view suffix) const {
    std::vector<File> found;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder_.c_str()), closedir);
    while (const dirent* item = listing ? readdir(listing.get()) : nullptr) {
      const std::string path = concat(folder_, '/', item->d_name);
      struct stat status;
      if (path.ends_with(suffix) && stat(path.c_str(), &status) == 0) {
        found.push_back(
            {path, static_cast<std::size_t>(status.st_size), {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
      }
    }
    return found;
  }

  void evict() const {
    std::vector<File> entries = files(entry_suffix);
    std::sort(entries.begin(), entries.end(), [](const File& a, const File& b) { return a.used > b.used; });
    std::size_t bytes = 0;
    for (const File& entry : entries) {
      bytes += entry.size;
      if (bytes > limit_) remove(entry.path);
    }
  }

  std::string folder_;
  std::size_t limit_;
};

}  // namespace

std::string cache_root() {
  const std::pair<const char*, const char*> places[] = {
      {"CUPOLA_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/cupola"}, {"HOME", "/.cache/cupola"}};
  for (const auto& [variable, below] : places) {
    if (const char* value = std::getenv(variable); value && *value) return concat(value, below);
  }
  return {};
}

std::unique_ptr<ProgramCache> make_file_cache(std::string folder, std::size_t max_bytes) {
  if (folder.empty()) {
    if (cache_root().empty())
      throw std::runtime_error("there is no folder for the cache: set CUPOLA_CACHE_DIR or HOME");
    folder = cache_root() + "/programs";
  }
  return std::make_unique<FileCache>(folder, max_bytes);
}

}  // namespace cupola
