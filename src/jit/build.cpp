#include "jit/build.hpp"

#include <algorithm>

namespace cupola::jit {
namespace {

using compiler::Facts;

/// After this many versions, further ones rely on sizes alone.
constexpr unsigned versions_in_full_detail = 4;
constexpr unsigned typical_block = 256;

}  // namespace

Build::Build(compiler::Lowered lowered, BuildOptions options, std::vector<ObjectCode> links)
    : recipe_(std::make_shared<Recipe>(std::move(lowered), std::move(options), std::move(links))) {}

std::optional<unsigned> Build::find(const LaunchView& launch) const noexcept {
  for (unsigned index = 0, count = version_count(); index < count; ++index) {
    if (versions_[index]->guard.admits(launch)) return index;
  }
  return std::nullopt;
}

unsigned Build::compile(const LaunchView& launch) {
  const BlockingScope blocking;
  const std::lock_guard lock(compiling_);
  if (const auto index = find(launch)) return *index;
  latest_launch_ = {.facts = observe_exactly(lowered(), launch), .sample = sample_of(lowered(), launch)};
  const unsigned index = add_version(facts_for_next_version(launch));
  return versions_[index]->guard.guessed_wrong(launch) ? add_version(facts_for_next_version(launch)) : index;
}

unsigned Build::latest() {
  if (version_count() == 0) {
    const BlockingScope blocking;
    const std::lock_guard lock(compiling_);
    if (version_count() == 0) add_version(is_specialized() ? typical_facts(lowered()) : Facts());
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
  if (!is_specialized() || version_count() == max_versions - 1) return {};
  const Facts observed = observe(lowered(), launch);
  seen_ = seen_ ? common_facts(*seen_, observed) : observed;
  if (version_count() >= versions_in_full_detail) keep_only_sizes(*seen_);
  for (unsigned index = 0; index < version_count(); ++index) {
    if (versions_[index]->guard.guessed_wrong(launch)) seen_->may_guess = false;
  }
  return *seen_;
}

unsigned Build::add_version(Facts facts) {
  const unsigned index = version_count();
  versions_[index] = recipe_->make({std::move(facts)});
  count_.store(index + 1, std::memory_order_release);
  return index;
}

}  // namespace cupola::jit
