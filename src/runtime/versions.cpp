#include "runtime/versions.hpp"

#include <climits>
#include <stdexcept>
#include <unordered_map>

#include "cupola/capture.hpp"
#include "cupola/launch.hpp"
#include "cupola/profile.hpp"
#include "driver/driver.hpp"
#include "runtime/errors.hpp"
#include "runtime/tiles.hpp"
#include "runtime/waiters.hpp"
#include "support/text.hpp"

namespace cupola::runtime {
namespace {

constexpr unsigned portable_cluster_size = 8;
constexpr unsigned largest_block = 1024;
constexpr std::size_t most_fitting_extents = 1024;

DriverError with_advice(const DriverError& error, const std::string& advice) {
  return {error.code, error.call, concat(error.what(), ". ", advice)};
}

/// On a stream of its own, which neither waits for the program's nor joins a capture.
void fill_tables(const ObjectCode& code, const std::vector<compiler::Table>& tables) {
  if (tables.empty()) return;
  const Quietly quietly;
  const CaptureRelaxed relaxed;
  const Stream stream(Context::require_current());
  for (const auto& [symbol, data] : tables) code.get_global(symbol).upload(data->data(), stream);
  stream.sync();
}

/// Never destroyed: kernels may be dropped after the statics are.
std::unordered_map<CUfunction, Versions*>& owners() {
  static auto* const instance = new std::unordered_map<CUfunction, Versions*>;
  return *instance;
}

}  // namespace

Versions::Versions(jit::Build& build, std::string name, int carveout, bool only_implied_checks)
    : build_(build),
      cooperative_(build.lowered().cooperative),
      can_fail_(!build.lowered().errors.empty()),
      only_implied_checks_(only_implied_checks),
      moved_shared_bytes_(build.lowered().moved_shared_bytes),
      carveout_(carveout),
      name_(std::move(name)),
      tuner_(build.recipe(), std::bind_front(&Versions::add_tuned, this)) {}

Versions::~Versions() {
  for (const auto& contexts : loaded_) {
    for (const Loaded& loaded : contexts) {
      if (owning(loaded.function) == this) owners().erase(loaded.function);
    }
  }
}

Versions* Versions::owning(CUfunction function) {
  const auto found = owners().find(function);
  return found == owners().end() ? nullptr : found->second;
}

inline Loaded& Versions::in_context(unsigned index, ContextId context, const jit::LaunchView* launch) {
  for (Loaded& loaded : loaded_[index]) {
    if (loaded.context == context) return loaded;
  }
  return add(index, context, launch);
}

Loaded Versions::load(std::shared_ptr<const jit::Version> version, ContextId context) const {
  const BlockingScope blocking;
  const Kernel entry = version->code.get_kernel(build_.lowered().symbol);
  Loaded loaded{.context = context, .kernel = Kernel::from_handle(entry.handle(), entry.share(), name_)};
  loaded.function = loaded.kernel.function();
  fill_tables(version->code, build_.lowered().tables);
  if (carveout_ >= 0) loaded.kernel.set_attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, carveout_);
  loaded.may_wait = !version->is_tunable && version->may_run_long && !cooperative_ && !build_.recipe()->options().lto;
  loaded.is_chained = version->is_chained;
  loaded.version = std::move(version);
  if (lowered().is_tiled) prepare_tiles(loaded);
  return loaded;
}

[[gnu::noinline]] Loaded& Versions::add(unsigned index, ContextId context, const jit::LaunchView* launch) {
  if (launch) first_launch_ = {.facts = observe_exactly(lowered(), *launch), .sample = sample_of(lowered(), *launch)};
  Loaded loaded = load(build_.version(index), context);
  set_up(context, loaded.function);
  owners()[loaded.function] = this;
  return loaded_[index].emplace_front(std::move(loaded));
}

Loaded& Versions::add_tuned(std::shared_ptr<const jit::Version> version, const LaunchShape& shape) {
  Loaded& loaded =
      loaded_[jit::Build::max_versions].emplace_front(load(std::move(version), Context::require_current().id()));
  owners()[loaded.function] = this;
  if (!loaded.version->remaps()) widen_limits(loaded, shape);
  return loaded;
}

std::optional<LaunchShape> Versions::written_shape(CUfunction function) const {
  for (const Loaded& loaded : loaded_[jit::Build::max_versions]) {
    if (loaded.function != function || !loaded.version->remaps()) continue;
    const auto &grid = loaded.version->purpose.facts.grid, &block = loaded.version->purpose.facts.block;
    return LaunchShape{{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}};
  }
  return std::nullopt;
}

Loaded& Versions::select(ContextId context, const LaunchShape& shape, void** parameters) {
  const jit::LaunchView view = shape.view(parameters);
  std::optional<unsigned> index = build_.find(view);
  if (!index) [[unlikely]]
    index = build_.compile(view);
  Loaded& loaded = in_context(*index, context, &view);
  if (shape.shared_memory > loaded.reserved_shared_memory || shape.cluster) [[unlikely]]
    widen_limits(loaded, shape);
  return loaded;
}

[[gnu::noinline]] void Versions::widen_limits(Loaded& loaded, const LaunchShape& shape) {
  if (shape.shared_memory > loaded.reserved_shared_memory) {
    try {
      loaded.kernel.reserve_shared_memory(shape.shared_memory);
    } catch (const DriverError& error) {
      if (error.code != CUDA_ERROR_INVALID_VALUE) throw;
      const int room = Device().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                       loaded.kernel.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) -
                       static_cast<int>(moved_shared_bytes_);
      const std::string advice = room < 0
                                     ? concat("Make the shared arrays ", -room, " bytes smaller")
                                     : concat("Give at most ", room, " as the fourth item of the launch configuration");
      throw SharedMemoryError(with_advice(error, advice));
    }
    loaded.reserved_shared_memory = shape.shared_memory;
  }
  if (shape.cluster && volume(*shape.cluster) > portable_cluster_size && !loaded.allows_large_clusters) {
    loaded.kernel.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    loaded.allows_large_clusters = true;
  }
}

Loaded& Versions::select_for_tasks(ContextId context, std::uint64_t tasks, LaunchShape& shape, void** parameters) {
  const auto select_with = [&](unsigned threads) -> Loaded& {
    const std::uint64_t blocks = (tasks - 1) / threads + 1;
    if (blocks > INT_MAX) {
      throw std::invalid_argument(concat(tasks, " tasks are too many for one grid of blocks of ", threads));
    }
    shape.grid = static_cast<unsigned>(blocks);
    shape.block = threads;
    return select(context, shape, parameters);
  };
  if (shape.block.x != 0) return select_with(shape.block.x);

  // The version depends on the shape, and the best block on the version. The block only shrinks, so this ends.
  for (unsigned threads = largest_block;;) {
    Loaded& loaded = select_with(threads);
    if (loaded.best_block == 0 || loaded.best_block_shared_memory != shape.shared_memory) {
      loaded.best_block = std::max(loaded.kernel.max_potential_block_size(shape.shared_memory).max_block_size, 1);
      loaded.best_block_shared_memory = shape.shared_memory;
    }
    if (loaded.best_block >= threads) return loaded;
    threads = loaded.best_block;
  }
}

Loaded& Versions::latest(ContextId context) { return in_context(build_.latest(), context); }

jit::Purpose Versions::known_launch() {
  if (const Tuning* tuning = tuner_.latest()) return tuning->purpose();
  return first_launch_ ? *first_launch_ : build_.latest_launch();
}

LaunchConfig Versions::to_config(const LaunchShape& shape) const {
  const Dim3 unit = shape.cluster.value_or(Dim3{});
  return {.grid = {shape.grid.x / unit.x, shape.grid.y / unit.y, shape.grid.z / unit.z},
          .block = shape.block,
          .cluster = shape.cluster,
          .shmem_size = shape.shared_memory,
          .is_cooperative = cooperative_};
}

[[gnu::noinline]] CUresult Versions::start_in_full(const Loaded& loaded, const LaunchShape& shape, CUstream stream,
                                                   void** parameters, bool is_early) const {
  LaunchConfig config = to_config(shape);
  config.programmatic_stream_serialization = is_early && lowered().is_tiled && !is_profiling();
  const NativeLaunchConfig native(config, stream);
  const auto describe = [&] {
    return Activity{
        Activity::Kind::kernel, name_, loaded.version->purpose.mapping.has_value(), 0, shape.grid, shape.block};
  };
  Timed timed(describe, stream);
  const CUresult result = CUPOLA_TRY_UNLOCKED(cuLaunchKernelEx, &native.get(), loaded.function, parameters, nullptr);
  if (result != CUDA_SUCCESS) timed.cancel();
  if (loaded.may_wait && result == CUDA_SUCCESS) note_waiter(loaded.context, stream);
  return result;
}

[[gnu::hot]] void Versions::start(const Loaded& loaded, const LaunchShape& shape, CUstream stream, void** parameters,
                                  bool is_captured) const {
  static constinit CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              .value = {.programmaticStreamSerializationAllowed = 1}};
  // A graph keeps plain edges, since its nodes may be given other code.
  const bool is_early = (loaded.is_chained && !is_captured) || shape.is_dependent;
  const CUlaunchConfig config{shape.grid.x,
                              shape.grid.y,
                              shape.grid.z,
                              shape.block.x,
                              shape.block.y,
                              shape.block.z,
                              shape.shared_memory,
                              stream,
                              is_early ? &early : nullptr,
                              is_early};
  // This call is a little quicker than cuLaunchKernel.
  const CUresult result = cooperative_ || shape.cluster || loaded.may_wait || is_profiling()
                              ? start_in_full(loaded, shape, stream, parameters, is_early)
                              : CUPOLA_TRY_UNLOCKED(cuLaunchKernelEx, &config, loaded.function, parameters, nullptr);
  if (result != CUDA_SUCCESS) [[unlikely]]
    refuse(result, loaded, shape, stream);
}

[[gnu::noinline]] void Versions::refuse(CUresult result, const Loaded& loaded, const LaunchShape& shape,
                                        CUstream stream) const {
  try {
    throw_launch_error(result, Stream::from_handle(stream), to_config(shape), loaded.kernel);
  } catch (const DriverError& error) {
    const std::uint64_t threads = volume(shape.block);
    const bool refused = result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (!refused || threads > largest_block || lowered().is_tiled) throw;
    const unsigned most = loaded.kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (threads <= most) throw;
    throw with_advice(error, concat("Use blocks of at most ", most, " threads, or compile with cuda.jit(launch_bounds=",
                                    threads, "), which makes the kernel fit, if need be by spilling registers"));
  }
}

std::uint64_t Versions::hash_extents(void* const* parameters) const {
  std::uint64_t hash = 0;
  for (const compiler::ArrayParameter& array : build_.lowered().arrays) {
    for (unsigned axis = 1; axis <= array.rank; ++axis) {
      hash = (hash ^ *static_cast<const std::uint64_t*>(parameters[array.pointer + axis])) * 0x100000001b3 + 1;
    }
  }
  return hash;
}

bool Versions::is_trusted_with(void* const* parameters) const {
  return only_implied_checks_ && fitting_extents_.contains(hash_extents(parameters));
}

void Versions::trust_with(void* const* parameters) {
  if (!only_implied_checks_) return;
  if (fitting_extents_.size() == most_fitting_extents) fitting_extents_.clear();
  fitting_extents_.insert(hash_extents(parameters));
}

std::vector<CUdeviceptr> Versions::unchanged_arrays(const Loaded& loaded, void* const* parameters) const {
  std::vector<CUdeviceptr> addresses;
  const auto& arrays = build_.lowered().arrays;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if ((loaded.version->may_write & compiler::array_bit(i)) == 0) {
      addresses.push_back(*static_cast<const CUdeviceptr*>(parameters[arrays[i].pointer]));
    }
  }
  return addresses;
}

}  // namespace cupola::runtime
