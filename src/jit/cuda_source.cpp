#include "jit/cuda_source.hpp"

#include <cupola/profile.hpp>
#include <cupola/program.hpp>

#include "core/toolchain/headers.hpp"
#include "core/toolchain/source_text.hpp"
#include "driver/libraries.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/record.hpp"
#include "jit/toolchain.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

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
  const BlockingScope blocking;
  Timed timed([&] { return Activity{Activity::Kind::compile, source.name}; });
  const std::string text = source_text(source.saved, source.name) + source.epilogue;
  const HeaderSet headers(text, settings);
  RecordWriter key;
  key.add("cuda c++", toolchain_identity(), join(driver::include_folders(), ":"), source.name, headers.digest(),
          join(settings.flags(CompilerBackend::nvrtc, target), " "));
  cache = cache && headers.is_complete();
  if (const auto stored = cache ? load_from_cache(key.bytes()) : std::nullopt) {
    timed.note_cache_hit();
    RecordReader value(*stored);
    return {ObjectCode(target, std::string(value.text()), source.name), std::string(value.text())};
  }

  const Program program(text, SourceType::cxx, settings);
  CompiledSource compiled = {program.compile(target), program.log()};
  if (cache) store_in_cache(key.bytes(), RecordWriter().add(compiled.code.code(), compiled.log).bytes());
  return compiled;
}

}  // namespace cupola::jit
