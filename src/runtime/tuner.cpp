#include "runtime/tuner.hpp"

#include <algorithm>
#include <cupola/capture.hpp>
#include <cupola/error.hpp>
#include <cupola/work.hpp>

#include "driver/cpu_device.hpp"
#include "runtime/waiters.hpp"

namespace cupola::runtime {
namespace {

using jit::Remap;

constexpr std::uint64_t least_threads = 1024;
constexpr std::size_t most_tunings = 32;
/// For one class of launches. Each relies on less than the one before.
constexpr unsigned most_attempts = 3;
/// Each version has its own copy of them.
constexpr std::size_t most_table_bytes = 1 << 20;
constexpr unsigned deepest_block = 64;

/// A tuned version must not run a launch that the driver would refuse.
bool fits_kernel(const Occasion& occasion) {
  const int most = occasion.plain.kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  return volume(occasion.shape.block) <= static_cast<unsigned>(most) && occasion.shape.block.z <= deepest_block;
}

bool fits_device(const compiler::Dims& grid) { return std::max(grid[1], grid[2]) <= compiler::most_slow_blocks; }

/// A node of a graph may be given another shape, and then keeps its parameters. So it must have no more than its own.
bool can_run(const Loaded& tuned, const Occasion& occasion) {
  const jit::Purpose& purpose = tuned.version->purpose;
  if (!tuned.version->remaps()) return true;
  return fits_device(purpose.mapping->grid_for(occasion.launch.grid, occasion.launch.block)) &&
         (purpose.facts.knows_grid() || !is_capturing(occasion.stream));
}

}  // namespace

Tuner::Tuner(std::shared_ptr<const jit::Recipe> recipe, Load load)
    : recipe_(std::move(recipe)), load_(std::move(load)) {
  if (!refusal().empty()) return;
  if (recipe_->options().remap == Remap::always) {
    least_threads_ = 1;
  } else if (!wants_line_info()) {  // A device that checks accesses names its own threads in its reports.
    least_threads_ = least_threads;
  }
}

std::string_view Tuner::refusal() const {
  const jit::BuildOptions& options = recipe_->options();
  if (recipe_->lowered().is_tiled) return "it is a tile kernel";
  if (options.remap == Remap::off) return "remapping is turned off";
  if (!options.backend.optimize || options.backend.debug == compiler::DebugLevel::full)
    return "it is built for debugging";
  if (!options.specialize) return "specialisation is turned off";
  if (!recipe_->may_have_versions()) return "it is linked with other code";
  std::size_t table_bytes = 0;
  for (const compiler::Table& table : recipe_->lowered().tables) table_bytes += table.data->size();
  return table_bytes > most_table_bytes ? "it captures over 1 MiB of tables" : "";
}

void Tuner::impose(compiler::Mapping mapping, bool is_exact) {
  ++changes_;
  imposed_ = mapping;
  is_exact_ = is_exact;
  retired_.splice(retired_.end(), tunings_);
  latest_ = nullptr;
  if (refusal().empty()) least_threads_ = 1;
}

Choice Tuner::choose(const Occasion& occasion) {
  const jit::Version& plain = *occasion.plain.version;
  const bool is_tunable = plain.is_tunable || recipe_->lowered().cooperative;
  if (!is_tunable || occasion.shape.cluster || !fits_device(occasion.launch.grid)) return {.grounds = no_tuning()};
  const bool overlaps = jit::overlap_of(plain.purpose.facts, plain.written) != jit::Overlap::absent;
  const std::uint64_t launches =
      jit::class_of(recipe_->lowered(), occasion.launch, std::uint64_t{occasion.shape.shared_memory} << 1 | overlaps);
  const auto found = std::ranges::find_if(tunings_, [&](const Tuning& tuning) {
    return tuning.is_for(occasion.plain.context, launches) && tuning.admits(occasion.launch);
  });
  Tuning* tuning = found == tunings_.end() ? nullptr : &*found;
  if (tuning) latest_ = tuning;
  Choice choice = is_busy_                   ? Choice{tuning ? tuning->leader() : nullptr}
                  : tuning && tuning->pass() ? Choice{.tuned = tuning->leader(), .grounds = Grounds{tuning, changes_}}
                                             : choose_slowly(tuning, launches, occasion);
  return !choice.tuned || can_run(*choice.tuned, occasion) ? std::move(choice) : Choice();
}

[[gnu::noinline]] Choice Tuner::choose_slowly(Tuning* tuning, std::uint64_t launches, const Occasion& occasion) {
  is_busy_ = true;
  ++changes_;
  const std::unique_ptr<bool, void (*)(bool*)> busy(&is_busy_, [](bool* flag) { *flag = false; });
  const CaptureRelaxed relaxed;
  const std::size_t count = tunings_.size();
  try {
    if (!tuning) tuning = add_tuning(launches, occasion);
    if (tuning) latest_ = tuning;
    return tuning ? tuning->advance(occasion) : Choice();
  } catch (const std::exception& error) {
    // The launch itself reports what is wrong with the device, and needs no tuning to be right.
    if (tunings_.size() > count) tuning = &tunings_.back();
    if (tuning) tuning->give_up();
    const auto* refused = dynamic_cast<const DriverError*>(&error);
    if (imposed_ || (refused && refused->code == interrupted_code)) throw;
    return {};
  }
}

Tuning* Tuner::add_tuning(std::uint64_t launches, const Occasion& occasion) {
  Tuning* last = nullptr;
  unsigned attempts = 0;
  for (Tuning& tuning : tunings_) {
    if (!tuning.is_for(occasion.plain.context, launches)) continue;
    last = &tuning;
    ++attempts;
  }
  if (last && last->phase() == Tuning::Phase::watching) {
    last->widen(occasion.launch);
    return last;
  }
  if (attempts == most_attempts || tunings_.size() == most_tunings || has_waiter(occasion.plain.context))
    return nullptr;

  compiler::Facts facts = jit::observe_exactly(recipe_->lowered(), occasion.launch);
  if (last) facts = jit::common_facts(last->purpose().facts, facts);
  if (attempts == most_attempts - 1 || !is_exact_) jit::forget_sizes(recipe_->lowered(), facts);
  const bool is_fit = facts.small_grid && fits_kernel(occasion);
  Tuning& tuning = tunings_.emplace_back(recipe_, load_, launches, std::move(facts), occasion);
  if (!is_fit) {
    tuning.give_up();
  } else if (imposed_ || recipe_->options().remap == Remap::always) {
    tuning.impose(imposed_, occasion);
  } else if (last || !tuning.recall(occasion)) {
    tuning.hurry(occasion);
  }
  return &tuning;
}

}  // namespace cupola::runtime
