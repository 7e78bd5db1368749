#include "jit/recipe.hpp"

#include <cupola/error.hpp>
#include <cupola/profile.hpp>

#include "driver/cpu_device.hpp"
#include "jit/kernel_cache.hpp"
#include "jit/line_numbers.hpp"
#include "jit/stored_version.hpp"

namespace cupola::jit {

using compiler::Stage;

Recipe::Recipe(compiler::Lowered lowered, BuildOptions options, std::vector<ObjectCode> links)
    : lowered_(std::move(lowered)),
      options_(std::move(options)),
      links_(std::move(links)),
      is_checked_(lowered_.convention == compiler::Convention::launch && wants_line_info()) {}

/// Linked code may have variables, which must exist once.
bool Recipe::may_have_versions() const {
  return options_.specialize && options_.backend.optimize && !options_.lto && links_.empty() &&
         lowered_.convention == compiler::Convention::launch;
}

std::shared_ptr<const Version> Recipe::make(Purpose purpose) const {
  Timed timed([&] { return Activity{Activity::Kind::compile, options_.name, purpose.mapping.has_value()}; });
  auto version = std::make_shared<Version>(Version{std::move(purpose)});
  if (is_loaded_unassembled()) {
    compiler::Lowered renumbered = lowered_;
    const LineNumbers lines(renumbered.mlir);
    try {
      fetch(renumbered, *version);
    } catch (TileFailure& failure) {
      failure.refusal.line = lines.real(failure.refusal.line);
      throw;
    }
    ObjectCode& ptx = version->unit.code;
    ptx = ObjectCode(CodeType::ptx, lines.restore(ptx.code()), lowered_.symbol);
    version->code = version->calls_other_code
                        ? assemble(version->unit, {}, backend_options(version->purpose, /*is_for_loading=*/true))
                        : ObjectCode(CodeType::cubin, unassembled_image({&ptx.code(), 1}), lowered_.symbol);
  } else {
    fetch(lowered_, *version);
  }
  if (version->is_from_cache) timed.note_cache_hit();
  version->guard =
      Guard(lowered_, version->assumed, version->written, overlap_of(version->purpose.facts, version->written));
  return version;
}

compiler::Survey Recipe::survey(const compiler::Lowered& lowered, const Purpose& purpose) const {
  return run_backend(lowered, backend_options({.sample = purpose.sample}), purpose.facts, Stage::survey).survey;
}

void Recipe::fetch(const compiler::Lowered& lowered, Version& version) const {
  if (!options_.cache) return generate(lowered, version);
  RecordWriter demands;
  write_demands(demands, version.purpose);
  const std::string key = cache_key(lowered) + demands.bytes();
  if (const auto stored = load_from_cache(key)) {
    deserialize(*stored, lowered.symbol, version);
    version.is_from_cache = true;
  } else {
    generate(lowered, version);
    store_in_cache(key, serialize(version));
  }
}

void Recipe::generate(const compiler::Lowered& lowered, Version& version) const {
  const compiler::BackendOptions options = backend_options(version.purpose, /*is_for_loading=*/true);
  if (options_.lto) {
    try {
      version.unit.code = compile_to_ltoir(lowered, options, version.purpose.facts);
    } catch (const BackendError&) {  // PTX links with LTO-IR too, only without inlining.
    } catch (const NvvmError&) {
    }
  }
  if (!version.unit.code) {
    compiler::BackendResult result = run_backend(lowered, options, version.purpose.facts, Stage::ptx);
    version.unit = {ObjectCode(CodeType::ptx, std::move(result.text), lowered.symbol), result.assembling};
    version.calls_other_code = result.calls_other_code;
    version.assumed = std::move(result.assumed);
    version.written = result.written;
    version.may_write = result.may_write;
    version.is_tunable = result.is_tunable;
    version.may_run_long = result.may_run_long;
    version.may_remap = result.may_remap;
    version.is_chained = result.is_chained;
    version.tiles = std::move(result.tiles);
    version.remarks = std::move(result.remarks);
  }
  if (is_loaded_unassembled()) return;
  // A GPU's driver can always assemble for it, even where the toolkit is too old or too new.
  const bool is_for_driver =
      links_.empty() && !options_.lto && !can_assemble_for(options.gpu.empty() ? options.arch : options.gpu);
  try {
    version.code = is_for_driver ? version.unit.code : assemble(version.unit, links_, options);
  } catch (const CompileError& error) {
    if (!lowered.is_tiled) throw;
    throw TileFailure(TileFailure::Kind::failed, {error.what()});
  }
}

compiler::BackendOptions Recipe::backend_options(const Purpose& purpose, bool is_for_loading) const {
  compiler::BackendOptions options = options_.backend;
  if (is_for_loading && options_.quote_lines) options.debug = std::max(options.debug, compiler::DebugLevel::lines);
  options.chains = is_for_loading && may_have_versions() && !purpose.mapping && options_.remap != Remap::off;
  options.is_checked = is_for_loading && is_checked_;
  options.mapping = purpose.mapping;
  options.sample = purpose.sample;
  return options;
}

bool Recipe::is_loaded_unassembled() const {
  return !runs_machine_code() && links_.empty() && !options_.lto && !lowered_.has_foreign_code &&
         options_.backend.ptxas_options.empty() && options_.backend.debug != compiler::DebugLevel::full;
}

/// The MLIR stands for the bytecode, the captured values and the callees: it changes exactly when they matter.
std::string Recipe::cache_key(const compiler::Lowered& lowered) const {
  const compiler::BackendOptions backend = backend_options({}, /*is_for_loading=*/true);
  RecordWriter key;
  key.add("kernel 5", toolchain_identity(), runs_machine_code(), options_.lto, backend.arch, backend.gpu,
          backend.optimize, backend.fastmath, static_cast<unsigned>(backend.debug), backend.launch_bounds[0],
          backend.launch_bounds[1], backend.launch_bounds[2], backend.max_registers, backend.force_inline,
          backend.chains, backend.is_checked, backend.least_ptx_version, lowered.symbol, lowered.mlir,
          backend.ptxas_options.size(), lowered.arrays.size(), links_.size());
  for (const std::string& option : backend.ptxas_options) key.add(option);
  for (const auto& [pointer, rank, item_size, strided] : lowered.arrays) key.add(pointer, rank, item_size, strided);
  for (const ObjectCode& link : links_) key.add(static_cast<unsigned>(link.type()), link.code());
  return key.bytes();
}

std::string Recipe::tuning_key(std::string_view device, std::uint64_t launches) const {
  return RecordWriter().add("tuning", device, launches, cache_key(lowered_)).bytes();
}

std::optional<Purpose> Recipe::recall(std::string_view device, std::uint64_t launches) const {
  const auto stored = options_.cache ? load_from_cache(tuning_key(device, launches)) : std::nullopt;
  return stored ? std::optional(deserialize_purpose(*stored)) : std::nullopt;
}

void Recipe::remember(std::string_view device, std::uint64_t launches, const Purpose& best) const {
  if (options_.cache) store_in_cache(tuning_key(device, launches), serialize(best));
}

std::string Recipe::text(const Version& version, Stage stage) const {
  if (stage == Stage::ptx && version.unit.code.type() == CodeType::ptx && !options_.quote_lines && !is_checked_ &&
      !version.is_chained) {
    return version.unit.code.code();
  }
  const compiler::BackendOptions options = backend_options(version.purpose);
  if (stage == Stage::ptx) return compile_to_ptx(lowered_, options, version.purpose.facts).code.code();
  return run_backend(lowered_, options, version.purpose.facts, stage).text;
}

std::string Recipe::text_after(const Purpose& purpose, std::string pass) const {
  compiler::BackendOptions options = backend_options(purpose);
  options.shown_pass = std::move(pass);
  return run_backend(lowered_, options, purpose.facts, Stage::passes).text;
}

Unit Recipe::unit_for_gpu(const Version& version) const {
  if (!is_checked_ || version.unit.code.type() != CodeType::ptx) return version.unit;
  compiler::BackendOptions options = backend_options(version.purpose, /*is_for_loading=*/true);
  options.is_checked = false;
  return compile_to_ptx(lowered_, options, version.purpose.facts);
}

ObjectCode Recipe::cubin(const Version& version) const {
  if (!is_checked_ && !is_loaded_unassembled() && version.code.type() == CodeType::cubin) return version.code;
  Unit unit = unit_for_gpu(version);
  return assemble(unit, links_, options_.backend);
}

Resources Recipe::resources(const Version& version) const {
  return measure_resources(unit_for_gpu(version), links_, options_.backend);
}

}  // namespace cupola::jit
