#include "jit/build.hpp"

#include <algorithm>

#include "driver/interruptible.hpp"
#include "support/text.hpp"

namespace cupola::jit {
namespace {

using compiler::Facts;

/// After this many versions, further ones rely on sizes alone.
constexpr unsigned versions_in_full_detail = 4;
constexpr unsigned most_thread_versions = 8;
constexpr unsigned typical_block = 256;

std::atomic<double> tile_time_limit = 0;

std::shared_ptr<const Version> make_in_time(const std::shared_ptr<const Recipe>& recipe, Facts facts) {
  const double seconds = recipe->lowered().is_tiled ? tile_time_limit.load() : 0;
  if (seconds == 0) return recipe->make({std::move(facts)});
  const auto made = std::make_shared<std::shared_ptr<const Version>>();
  if (driver::run_within(seconds, [=] { *made = recipe->make({facts}); })) return *made;
  throw TileFailure(TileFailure::Kind::timed_out,
                    {concat("compiling ", recipe->options().name, " took too long: smaller tiles compile faster")});
}

}  // namespace

double limit_tile_compiling(double seconds) { return tile_time_limit.exchange(seconds); }

Build::Build(compiler::Lowered lowered, BuildOptions options, std::vector<ObjectCode> links)
    : recipe_(std::make_shared<Recipe>(std::move(lowered), std::move(options), std::move(links))),
      sorts_launches_(recipe_->lowered().is_tiled && is_specialized()),
      general_version_((sorts_launches_ ? max_versions : most_thread_versions) - 1) {}

std::uint64_t Build::arrangement(const LaunchView& launch) const noexcept {
  return sorts_launches_ ? arrangement_of(lowered(), launch) : 0;
}

std::optional<unsigned> Build::find(const LaunchView& launch) const noexcept {
  const std::uint64_t wanted = arrangement(launch);
  for (unsigned index = 0, count = version_count(); index < count; ++index) {
    if ((arrangements_[index] == wanted || index == general_version_) && versions_[index]->guard.admits(launch))
      return index;
  }
  return std::nullopt;
}

unsigned Build::compile(const LaunchView& launch) {
  const BlockingScope blocking;
  const std::lock_guard lock(compiling_);
  if (const auto index = find(launch)) return *index;
  latest_launch_ = {.facts = observe_exactly(lowered(), launch), .sample = sample_of(lowered(), launch)};
  const auto add = [&] { return add_version(facts_for_next_version(launch), arrangement(launch)); };
  const unsigned index = add();
  return versions_[index]->guard.guessed_wrong(launch) ? add() : index;
}

unsigned Build::latest() {
  if (version_count() == 0) {
    const BlockingScope blocking;
    const std::lock_guard lock(compiling_);
    if (version_count() == 0) add_version(is_specialized() ? typical_facts(lowered()) : Facts(), 0);
  }
  return version_count() - 1;
}

Purpose Build::latest_launch() {
  const BlockingScope blocking;
  const std::lock_guard lock(compiling_);
  if (latest_launch_) return *latest_launch_;
  Purpose typical = {typical_facts(lowered())};
  typical.facts.block = {typical_block, 1, 1};
  typical.facts.grid = {0, 1, 1};
  return typical;
}

unsigned Build::cache_hits() const {
  return std::ranges::count_if(versions_.begin(), versions_.begin() + version_count(), &Version::is_from_cache);
}

/// The grid of a cooperative launch is sized for the registers of the version that was asked beforehand.
bool Build::is_specialized() const { return recipe_->may_have_versions() && !lowered().cooperative; }

/// Each new version relies only on what has held so far, so a kernel whose arguments vary soon stops compiling.
Facts Build::facts_for_next_version(const LaunchView& launch) {
  if (!is_specialized() || version_count() == general_version_) return {};
  const Facts observed = observe(lowered(), launch);
  const auto [entry, is_first] = seen_.try_emplace(arrangement(launch), observed);
  Facts& seen = entry->second;
  if (!is_first) seen = common_facts(seen, observed);
  if (sorts_launches_ && !is_first) forget_integers(lowered(), seen);
  if (!sorts_launches_ && version_count() >= versions_in_full_detail) keep_only_sizes(seen);
  for (unsigned index = 0; index < version_count(); ++index) {
    if (versions_[index]->guard.guessed_wrong(launch)) seen.may_guess = false;
  }
  return seen;
}

unsigned Build::add_version(Facts facts, std::uint64_t arrangement) {
  const unsigned index = version_count();
  versions_[index] = make_in_time(recipe_, std::move(facts));
  arrangements_[index] = arrangement;
  count_.store(index + 1, std::memory_order_release);
  return index;
}

}  // namespace cupola::jit
