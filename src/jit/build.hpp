// One kernel with one signature, and the few versions of it that its launches have needed.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "jit/recipe.hpp"

namespace cupola::jit {

/// Limits the time that a version of a tile kernel may take to compile, in all threads. 0 sets no limit. Gives the
/// former one.
double limit_tile_compiling(double seconds);

/// Thread-safe. Versions live as long as their build, and are numbered in the order of compiling.
class Build {
 public:
  static constexpr unsigned max_versions = 32;

  /// Compiles nothing.
  Build(compiler::Lowered lowered, BuildOptions options, std::vector<ObjectCode> links);

  const std::shared_ptr<const Recipe>& recipe() const { return recipe_; }
  const compiler::Lowered& lowered() const { return recipe_->lowered(); }
  const std::shared_ptr<const Version>& version(unsigned index) const { return versions_[index]; }

  /// The version for a launch, unless it has yet to be compiled. It takes no lock and allocates nothing.
  std::optional<unsigned> find(const LaunchView& launch) const noexcept;
  /// The same, compiled or read from the disk cache if need be.
  unsigned compile(const LaunchView& launch);
  /// The version compiled last. If there is none, it compiles one for a typical launch.
  unsigned latest();
  /// The last launch that needed a new version, in full detail, or else a typical one.
  Purpose latest_launch();

  unsigned version_count() const { return count_.load(std::memory_order_acquire); }
  unsigned cache_hits() const;

 private:
  bool is_specialized() const;
  std::uint64_t arrangement(const LaunchView& launch) const noexcept;
  compiler::Facts facts_for_next_version(const LaunchView& launch);
  unsigned add_version(compiler::Facts facts, std::uint64_t arrangement);

  const std::shared_ptr<const Recipe> recipe_;
  /// A version of a tile kernel serves only launches whose arrays lie alike, so that an odd one slows no others.
  const bool sorts_launches_;
  const unsigned general_version_;  ///< The last that there can be, which serves any launch.
  std::array<std::shared_ptr<const Version>, max_versions> versions_;
  std::array<std::uint64_t, max_versions> arrangements_ = {};
  std::atomic<unsigned> count_ = 0;
  std::mutex compiling_;
  /// For each arrangement, what all launches that needed a new version had in common.
  std::map<std::uint64_t, compiler::Facts> seen_;
  std::optional<Purpose> latest_launch_;
};

}  // namespace cupola::jit
