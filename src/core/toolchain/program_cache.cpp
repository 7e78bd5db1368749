#include "cupola/program_cache.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "core/toolchain/digest.hpp"
#include "core/toolchain/headers.hpp"
#include "core/toolchain/image.hpp"
#include "core/toolchain/options.hpp"
#include "core/toolchain/source_text.hpp"
#include "driver/cpu_device.hpp"
#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

constexpr int key_format = 2;

class MemoryCache final : public ProgramCache {
 public:
  explicit MemoryCache(std::size_t limit) : limit_(limit) {}

  std::optional<std::string> get(const std::string& key) override {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().code;
  }

  void put(const std::string& key, const std::string& code) override {
    const std::lock_guard lock(mutex_);
    remove(key);
    if (code.size() > limit_) return;
    while (bytes_ > limit_ - code.size()) remove(entries_.back().key);
    entries_.push_front({key, code});
    index_[key] = entries_.begin();
    bytes_ += code.size();
  }

  bool erase(const std::string& key) override {
    const std::lock_guard lock(mutex_);
    return remove(key);
  }

  std::size_t size() const override {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void clear() override {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty()) remove(entries_.back().key);
  }

 private:
  struct Entry {
    std::string key;
    std::string code;
  };

  bool remove(const std::string& key) {
    const auto node = index_.extract(key);
    if (!node) return false;
    bytes_ -= node.mapped()->code.size();
    entries_.erase(node.mapped());
    return true;
  }

  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  ///< The most recently used comes first.
  std::unordered_map<std::string, std::list<Entry>::iterator> index_;
};

/// The name of the first option that is set, or null.
const char* first_set(std::initializer_list<std::pair<const char*, bool>> options) {
  for (const auto& [name, is_set] : options) {
    if (is_set) return name;
  }
  return nullptr;
}

void require_cacheable(SourceType type, const ProgramOptions& options, bool has_digest) {
  const bool is_cxx = type == SourceType::cxx;
  const char* writer = first_set({{"create_pch", !options.create_pch.empty()},
                                  {"time", !options.time.empty()},
                                  {"fdevice_time_trace", !options.fdevice_time_trace.empty()}});
  if (is_cxx && writer) throw std::invalid_argument(concat("a cache hit would skip the side effect of ", writer));
  const char* reader = is_cxx ? first_set({{"include_path", !options.include_path.empty()},
                                           {"pre_include", !options.pre_include.empty()},
                                           {"pch", options.pch},
                                           {"use_pch", !options.use_pch.empty()},
                                           {"pch_dir", !options.pch_dir.empty()},
                                           {"a name with a folder",
                                            options.name.find('/') != std::string::npos && !options.no_source_include}})
                              : first_set({{"use_libdevice", type == SourceType::nvvm && options.use_libdevice}});
  if (reader && !has_digest) {
    throw std::invalid_argument(
        concat(reader, " brings in files, so a cache key needs an extra_digest of their content"));
  }
}

}  // namespace

ProgramCache::~ProgramCache() = default;

std::unique_ptr<ProgramCache> make_memory_cache(std::size_t max_bytes) {
  return std::make_unique<MemoryCache>(max_bytes);
}

std::string program_cache_key(const std::string& code, SourceType type, const ProgramOptions& options, CodeType target,
                              std::vector<std::string> name_expressions,
                              const std::optional<std::string>& extra_digest) {
  check_target(type, target);
  check_options(type, options);
  require_cacheable(type, options, extra_digest.has_value());
  using driver::Library;
  const auto [backend, library] = type == SourceType::cxx ? std::pair(CompilerBackend::nvrtc, Library::nvrtc)
                                  : type == SourceType::nvvm
                                      ? std::pair(CompilerBackend::nvvm, Library::nvvm)
                                      : std::pair(CompilerBackend::nvjitlink, Library::nvjitlink);
  std::string inputs;
  const auto add = [&](const std::vector<std::string>& texts) {
    inputs += concat(texts.size(), '[');
    for (const std::string& text : texts) inputs += concat(text.size(), ':', text);
  };
  const BlockingScope blocking;
  const int version = driver::has_library(library) ? driver::library_version(library) : -driver::version();
  add({concat(key_format, ' ', static_cast<int>(type), ' ', to_string(target), ' ', version, ' ',
              int{runs_machine_code()}, int{wants_line_info()}, int{type == SourceType::nvvm && options.use_libdevice}),
       driver::library_path(library), options.name, code});
  add(options.flags(backend, target));
  if (type != SourceType::cxx) name_expressions.clear();
  std::sort(name_expressions.begin(), name_expressions.end());
  add(name_expressions);
  add(extra_digest ? std::vector{*extra_digest} : std::vector<std::string>());
  for (const auto& [name, source] : options.extra_sources) add({name, source});
  if (type == SourceType::cxx) add({HeaderSet(source_text(code, options.name), options).digest()});
  return digest({inputs});
}

ObjectCode compile_cached(ProgramCache& cache, const std::string& code, SourceType type, const ProgramOptions& options,
                          CodeType target) {
  const std::string key = program_cache_key(code, type, options, target);
  if (auto stored = cache.get(key)) {
    const ObjectCode found(target, std::move(*stored), options.name);
    if (is_intact(found)) return found;
  }
  const ObjectCode compiled = Program(code, type, options).compile(target);
  cache.put(key, compiled.code());
  return compiled;
}

}  // namespace cupola
