#include "compiler/backend/pipeline.hpp"

namespace cupola::compiler {
namespace {

/// When a pass runs.
enum Needs : std::uint16_t {
  always = 0,
  lines = 1,       ///< With line or debug information.
  optimizing = 2,  ///< Unless the user has turned that off.
  to_ptx = 4,      ///< Unless libNVVM takes the program from here.
  tuning = optimizing | to_ptx,
  proving = 8,  ///< For a survey, and for a mapping that remaps.
  surveying = 16,
  remapping = 32,
  as_written = 64,  ///< Unless the threads are known not to talk to each other.
  checking = 128,   ///< For a device that checks accesses.
  chaining = 256,
};

struct Step {
  std::string_view pass;
  unsigned needs = always;
};

constexpr Step in_dialects[] = {
    {"attach-debug-scopes", lines},
    {"inline"},
    {"simplify", optimizing},
    {"fuse-multiply-add", tuning},
    {"apply-launch-facts", optimizing},
    {"structure-control-flow", optimizing},
    {"form-teams"},
    {"simplify", optimizing},
    {"separate-arrays", tuning},

    {"name-threads", proving},
    {"absorb-grid-loops", proving},
    {"trim-threads", proving},
    {"rebase-loops", proving},
    {"split-axes", proving},
    {"absorb-own-loops", proving},
    {"prove-independence", proving},
    {"hold-items", proving},
    {"propose-mappings", surveying},
    {"place-threads", remapping},
    {"split-interior", remapping},
    {"rebase-loops", remapping},
    {"stage-operands", remapping},
    {"unroll-short-loops", remapping},
    {"jam-threads", remapping},
    {"serialize-threads", remapping},
    {"combine-atomics", remapping},
    {"simplify", remapping},
};

constexpr Step to_llvm_dialect[] = {
    {"lower-control-flow"},
    {"lower-kernel"},
    {"call-libdevice"},
    {"convert-to-llvm"},
};

constexpr Step in_llvm[] = {
    {"translate-to-llvm"},
    {"use-fast-functions"},
    {"choose-target"},
    {"link-libdevice", to_ptx},
    {"set-attributes"},
    {"tidy-libdevice"},
    {"inline-helpers"},
    {"keep-roots-guarded", tuning},
    {"prefer-32-bits", optimizing},

    // Sizes, and the kernel's own arrays.
    {"fill-unset-arrays", checking | to_ptx},
    {"place-plain-temporaries", optimizing},
    {"tidy", optimizing},
    {"fold-by-ranges", optimizing},
    {"decide-copies"},
    {"place-temporaries"},
    {"tidy", optimizing},
    {"suit-address-spaces"},
    {"keep-warp-order", as_written},
    {"fold-by-relations", optimizing},
    {"keep-indices-far", checking},
    {"guess-small-products", optimizing},
    {"narrow-integers", optimizing},
    {"free-heap-on-exit"},

    // Loops and memory.
    {"keep-polling-loads", tuning | as_written},
    {"assume-global-arguments", tuning},
    {"infer-address-spaces", tuning},
    {"combine", tuning},
    {"rotate-loops", tuning},
    {"carry-loads-round-loops", tuning},
    {"unroll-fully", tuning},
    {"forward-memory", tuning},
    {"hoist-from-loops", tuning},
    {"unroll-for-latency", tuning},

    // For the code generator.
    {"note-unset-arrays", checking | to_ptx},
    {"inline-libdevice", to_ptx},
    {"align-shared-arrays", tuning},
    {"finish", tuning},
    {"use-read-only-cache", tuning},
    {"split-constant-offsets", tuning},
    {"split-long-blocks", tuning},
    {"merge-addresses", tuning},
    {"widen-accesses", tuning},
    {"hoist-shared-addresses", tuning},
    {"restore-roots", tuning},
    {"expand-markers"},
    {"avoid-miscompiles"},
    {"chain-launches", chaining},
    {"store-variables", lines},
    {"restore-data-layout", optimizing},
};

/// A tile kernel has these in place of `in_dialects`.
constexpr Step on_tiles[] = {
    {"attach-debug-scopes", lines},
    {"inline"},
    {"simplify"},
    {"fuse-multiply-add"},
    {"simplify-tiles"},
    {"apply-launch-facts"},
    {"structure-control-flow"},
    {"simplify"},
    {"describe-accesses"},
    {"plan-products"},
    {"share-factors"},
    {"fetch-factors"},
    {"copy-factors-ahead"},
    {"overlap-products"},
    {"loop-over-blocks"},
    {"specialize-warps"},
    {"lower-control-flow"},
    {"simplify"},
    {"assign-layouts"},
    {"plan-shared-memory"},
    {"place-barriers"},
    {"take-turns"},
    {"lower-tiles"},
    {"inline"},
    {"simplify"},
};

/// And these in place of `in_llvm`. Its accesses are assembly by now, and its loops as long as they are meant to be.
constexpr Step after_tiles[] = {
    {"translate-to-llvm"},
    {"use-fast-functions"},
    {"choose-target"},
    {"link-libdevice"},
    {"set-attributes"},
    {"tidy-libdevice"},
    {"inline-helpers"},
    {"decide-copies"},
    {"place-temporaries"},
    {"tidy"},
    {"inline-libdevice"},
    {"expand-markers"},
    {"finish"},
    {"avoid-miscompiles"},
    {"chain-launches", chaining},
};

}  // namespace

std::vector<const Pass*> pipeline_for(const BackendRequest& request) {
  const BackendOptions& options = request.options;
  const Stage stage = request.stage;
  const bool remaps = options.mapping && options.mapping->remaps;
  const unsigned goal = stage == Stage::survey ? proving | surveying : remaps ? proving | remapping : as_written;
  const unsigned given = goal | (options.debug != DebugLevel::none ? lines : always) |
                         (options.optimize ? optimizing : always) | (stage != Stage::nvvm_ir ? to_ptx : always) |
                         (options.chains ? chaining : always) | (options.is_checked ? checking : always);
  std::vector<const Pass*> pipeline;
  const auto add = [&](std::span<const Step> steps) {
    for (const auto& [name, needs] : steps) {
      if ((needs & given) == needs) pipeline.push_back(&pass_named(name));
    }
  };
  request.lowered.is_tiled ? add(on_tiles) : add(in_dialects);
  if (stage == Stage::survey || stage == Stage::accesses) return pipeline;
  add(to_llvm_dialect);
  if (stage != Stage::llvm_dialect) request.lowered.is_tiled ? add(after_tiles) : add(in_llvm);
  return pipeline;
}

}  // namespace cupola::compiler
