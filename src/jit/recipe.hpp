// Makes the versions of one kernel, or finds them in the disk cache.
#pragma once

#include <cupola/object_code.hpp>
#include <memory>
#include <optional>

#include "compiler/backend/backend.hpp"
#include "jit/launch_facts.hpp"
#include "jit/toolchain.hpp"

namespace cupola::jit {

enum class Remap : std::uint8_t { off, automatic, always };

struct BuildOptions {
  compiler::BackendOptions backend;
  bool cache = true;
  bool specialize = true;    ///< False for the general version alone.
  bool lto = false;          ///< Go through LTO-IR, so that the linker can inline the LTO-IR among the link inputs.
  bool quote_lines = false;  ///< Add line information for the device's own reports, though the user asked for none.
  Remap remap = Remap::automatic;
  std::string name;  ///< The Python function's, for profiles.
};

/// What a version is made for.
struct Purpose {
  compiler::Facts facts;
  std::optional<compiler::Mapping> mapping;  ///< For a tuned version.
  compiler::Sample sample;
};

struct Version {
  Purpose purpose;
  ObjectCode code;  ///< What to load.
  Unit unit;
  bool is_from_cache = false;
  bool calls_other_code = false;
  // As in `BackendResult`.
  compiler::Facts assumed;
  std::uint64_t written = 0;
  std::uint64_t may_write = ~std::uint64_t{0};
  bool is_tunable = false;
  bool may_run_long = true;
  bool may_remap = false;
  bool is_chained = false;
  compiler::TilePlan tiles;
  std::vector<std::string> remarks;

  Guard guard;

  bool remaps() const { return purpose.mapping && purpose.mapping->remaps; }
};

/// It never changes, so any threads may share it.
class Recipe {
 public:
  Recipe(compiler::Lowered lowered, BuildOptions options, std::vector<ObjectCode> links);

  const compiler::Lowered& lowered() const { return lowered_; }
  const BuildOptions& options() const { return options_; }
  const std::vector<ObjectCode>& links() const { return links_; }
  bool may_have_versions() const;

  std::shared_ptr<const Version> make(Purpose purpose) const;
  /// `lowered` is this kernel's, perhaps with line information.
  compiler::Survey survey(const compiler::Lowered& lowered, const Purpose& purpose) const;

  /// What tuning has found to be best for a class of launches on some device. It has no mapping if nothing beat the
  /// kernel as it is.
  std::optional<Purpose> recall(std::string_view device, std::uint64_t launches) const;
  void remember(std::string_view device, std::uint64_t launches, const Purpose& best) const;

  std::string text(const Version& version, compiler::Stage stage) const;
  /// The program after each run of the named pass, or of every pass for an empty name.
  std::string text_after(const Purpose& purpose, std::string pass) const;
  ObjectCode cubin(const Version& version) const;
  Resources resources(const Version& version) const;

 private:
  void fetch(const compiler::Lowered& lowered, Version& version) const;
  void generate(const compiler::Lowered& lowered, Version& version) const;
  std::string cache_key(const compiler::Lowered& lowered) const;
  std::string tuning_key(std::string_view device, std::uint64_t launches) const;
  compiler::BackendOptions backend_options(const Purpose& purpose, bool is_for_loading = false) const;
  bool is_loaded_unassembled() const;
  /// The version's code without what it has for the sake of the CPU device's checks.
  Unit unit_for_gpu(const Version& version) const;

  const compiler::Lowered lowered_;
  const BuildOptions options_;
  const std::vector<ObjectCode> links_;
  const bool is_checked_;  ///< As in `BackendOptions`, for the code that is loaded.
};

}  // namespace cupola::jit
