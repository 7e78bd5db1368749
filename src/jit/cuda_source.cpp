#include "jit/cuda_source.hpp"

#include <cupola/program.hpp>
#include <set>

#include "driver/libraries.hpp"
#include "jit/disk_cache.hpp"
#include "jit/record.hpp"
#include "jit/toolchain.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

constexpr std::size_t most_headers = 4096;

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

/// Adds to a key the headers that a source may include, whichever way its conditionals go. The toolkit's own headers
/// are left out, since they change only with its libraries.
class HeaderScan {
 public:
  HeaderScan(const std::vector<std::string>& include_path, RecordWriter& key)
      : include_path_(include_path), key_(key) {}

  /// False if what is included cannot be told without a preprocessor.
  bool scan(std::string_view text, const std::string& folder) {
    for (const char* changeable : {"__has_include", "__DATE__", "__TIME"}) {
      if (text.find(changeable) != std::string_view::npos) return false;
    }
    for (std::size_t hash = text.find('#'); hash != std::string_view::npos; hash = text.find('#', hash + 1)) {
      std::string_view rest = skip_blanks(text.substr(hash + 1));
      if (rest.starts_with("/*") || rest.starts_with('\\')) return false;
      if (!rest.starts_with("include")) continue;
      rest = skip_blanks(rest.substr(std::string_view("include").size()));
      if (!rest.starts_with('"') && !rest.starts_with('<')) return false;
      if (!follow(std::string(rest.substr(1, rest.find_first_of("\">\n", 1) - 1)), folder)) return false;
    }
    return true;
  }

 private:
  static std::string_view skip_blanks(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  }

  bool follow(const std::string& name, const std::string& folder) {
    if (name.starts_with('/')) return add(name);
    bool complete = add(concat(folder, '/', name));
    for (const std::string& root : include_path_) complete = complete && add(concat(root, '/', name));
    return complete;
  }

  bool add(const std::string& path) {
    if (!seen_.insert(path).second) return true;
    const auto content = read_file(path);
    if (!content) return true;
    key_.add(path, *content);
    return ++found_ < most_headers && scan(*content, folder_of(path));
  }

  const std::vector<std::string>& include_path_;
  RecordWriter& key_;
  std::set<std::string> seen_;
  std::size_t found_ = 0;
};

ProgramOptions program_options(const CudaSource& source, const compiler::BackendOptions& options, CodeType target) {
  ProgramOptions program = {.name = source.name, .arch = options.arch, .relocatable_device_code = true};
  program.include_path = source.include_path;
  program.debug = options.debug == compiler::DebugLevel::full && !options.optimize;
  program.lineinfo = options.debug != compiler::DebugLevel::none && !program.debug;
  program.link_time_optimization = target == CodeType::ltoir;
  return program;
}

}  // namespace

CompiledSource compile_cuda_source(const CudaSource& source, const compiler::BackendOptions& options, CodeType target,
                                   bool cache) {
  const ProgramOptions settings = program_options(source, options, target);
  RecordWriter key;
  key.add("cuda c++", toolchain_identity(), join(driver::include_folders(), ":"), source.name, source.text,
          join(settings.flags(CompilerBackend::nvrtc, target), " "));
  cache = cache && HeaderScan(source.include_path, key).scan(source.text, folder_of(source.name));
  if (const auto stored = cache ? load_from_cache(key.bytes()) : std::nullopt) {
    RecordReader value(*stored);
    return {ObjectCode(target, std::string(value.text()), source.name), std::string(value.text())};
  }

  const Program program(source.text, SourceType::cxx, settings);
  CompiledSource compiled = {program.compile(target), program.log()};
  if (cache) store_in_cache(key.bytes(), RecordWriter().add(compiled.code.code(), compiled.log).bytes());
  return compiled;
}

}  // namespace cupola::jit
