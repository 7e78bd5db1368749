#include "jit/disk_cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cupola/program_cache.hpp>
#include <utility>
#include <vector>

#include "jit/record.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t default_limit = std::uint64_t{512} << 20;
constexpr std::uint64_t block_size = 4096;

/// Grows by a byte for each block stored, so its size tells how full the cache is without a look at every entry.
constexpr char ledger_name[] = ".ledger";

class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  File open_inside(const std::string& name, int flags) const {
    return File(openat(descriptor_, name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  }

  std::optional<struct stat> status() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? std::optional(status) : std::nullopt;
  }

  std::optional<std::string> read_all() const {
    const auto about = status();
    if (!about || !S_ISREG(about->st_mode)) return std::nullopt;
    std::string content(about->st_size, '\0');
    for (std::size_t done = 0; done < content.size();) {
      const ssize_t count = read(descriptor_, content.data() + done, content.size() - done);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return std::nullopt;
      done += count;
    }
    return content;
  }

  bool write_all(std::string_view content) const {
    while (!content.empty()) {
      const ssize_t count = write(descriptor_, content.data(), content.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      content.remove_prefix(count);
    }
    return true;
  }

 private:
  int descriptor_;
};

std::uint64_t size_limit() {
  const char* text = std::getenv("CUPOLA_CACHE_SIZE_MB");
  if (text == nullptr) return default_limit;
  char* end = nullptr;
  const double megabytes = std::strtod(text, &end);
  const bool valid = end != text && *end == '\0' && megabytes >= 0 && megabytes < 1e12;
  return valid ? static_cast<std::uint64_t>(megabytes * (1 << 20)) : default_limit;
}

/// Entries are code that will run, so they are read only from a folder that nobody else can write to.
File open_folder(bool create) {
  if (cache_folder().empty()) return File();
  const std::string path = cache_folder() + '/';
  const auto open_it = [&] { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
  int descriptor = open_it();
  if (descriptor < 0 && create) {
    for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      mkdir(path.substr(0, slash).c_str(), 0700);
    }
    descriptor = open_it();
  }
  File folder(descriptor);
  const auto about = folder.status();
  return about && about->st_uid == geteuid() && (about->st_mode & (S_IWGRP | S_IWOTH)) == 0 ? std::move(folder)
                                                                                            : File();
}

std::uint64_t checksum(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::string entry_name(std::string_view key) { return hex(checksum(key)).substr(2); }

std::uint64_t blocks_for(std::uint64_t bytes) { return (bytes + block_size - 1) / block_size; }

/// Removes the oldest files, among them those of writers that were killed. Returns the number of blocks left.
std::uint64_t evict(const File& folder, std::uint64_t blocks_to_keep) {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> used;
    std::uint64_t blocks;
    std::string name;
  };
  std::vector<Entry> entries;
  DIR* listing = fdopendir(openat(folder.descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return 0;
  std::uint64_t total = 0;
  while (const dirent* item = readdir(listing)) {
    struct stat about{};
    if (item->d_name[0] == '.' || fstatat(folder.descriptor(), item->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    entries.push_back({{about.st_mtim.tv_sec, about.st_mtim.tv_nsec}, blocks_for(about.st_size), item->d_name});
    total += entries.back().blocks;
  }
  closedir(listing);

  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.used < b.used; });
  for (const Entry& entry : entries) {
    if (total <= blocks_to_keep) break;
    unlinkat(folder.descriptor(), entry.name.c_str(), 0);
    total -= entry.blocks;
  }
  return total;
}

/// Books space for an entry ahead of writing it, so that a writer that dies leaves the count too high, never too low.
bool make_room(const File& folder, std::uint64_t blocks) {
  const std::uint64_t limit = size_limit() / block_size;
  const File ledger = folder.open_inside(ledger_name, O_WRONLY | O_CREAT | O_APPEND);
  const auto about = ledger.status();
  if (blocks > limit || !about) return false;
  if (const std::uint64_t booked = about->st_size; booked == 0 || booked + blocks > limit) {
    const std::uint64_t left = evict(folder, std::min(limit / 4 * 3, limit - blocks));
    if (ftruncate(ledger.descriptor(), static_cast<off_t>(left)) != 0) return false;
  }
  return ledger.write_all(std::string(blocks, '\0'));
}

}  // namespace

std::string cache_folder() {
  const std::string root = cache_root();
  return root.empty() || size_limit() == 0 ? "" : concat(root, "/kernels-", geteuid());
}

std::optional<std::string> load_from_cache(std::string_view key) {
  const File folder = open_folder(/*create=*/false);
  if (!folder) return std::nullopt;
  const File file = folder.open_inside(entry_name(key), O_RDONLY);
  const auto content = file.read_all();
  if (!content) return std::nullopt;
  try {
    RecordReader entry(*content);
    if (entry.number() != format_version || entry.text() != key) return std::nullopt;
    const std::string_view value = entry.text();
    if (entry.number() != checksum(value)) return std::nullopt;
    futimens(file.descriptor(), nullptr);
    return std::string(value);
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

void store_in_cache(std::string_view key, std::string_view value) {
  RecordWriter entry;
  entry.add(format_version, key, value, checksum(value));
  const File folder = open_folder(/*create=*/true);
  if (!folder || !make_room(folder, blocks_for(entry.bytes().size()))) return;

  const std::string name = entry_name(key);
  const std::string draft = concat(name, '.', gettid());
  const File file = folder.open_inside(draft, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.write_all(entry.bytes()) ||
      renameat(folder.descriptor(), draft.c_str(), folder.descriptor(), name.c_str()) != 0) {
    unlinkat(folder.descriptor(), draft.c_str(), 0);
  }
}

std::optional<std::string> read_file(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).read_all();
}

std::string file_identity(const std::string& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) return path;
  return concat(path, ' ', about.st_size, ' ', about.st_mtim.tv_sec, '.', about.st_mtim.tv_nsec);
}

}  // namespace cupola::jit
