#include "compiler/backend/passes.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/SymbolTable.h>

#include <stdexcept>

#include "compiler/backend/compilation.hpp"
#include "compiler/llvm/address_spaces.hpp"
#include "compiler/llvm/attached.hpp"
#include "compiler/llvm/chain.hpp"
#include "compiler/llvm/heap.hpp"
#include "compiler/llvm/markers.hpp"
#include "compiler/llvm/miscompiles.hpp"
#include "compiler/ptx/architectures.hpp"
#include "compiler/ptx/debug_variables.hpp"
#include "compiler/transforms/passes.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/tiles/passes.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using llvm::Function;
using llvm::StringLiteral;
using Level = Pass::Level;

// LLVM's passes, in the syntax of `opt -passes`.
constexpr StringLiteral tidy_library = "instsimplify,simplifycfg,sroa<modify-cfg>";
/// Keeps the frontend's arithmetic as it is, for the analysis of ranges.
constexpr StringLiteral tidy = "sroa<modify-cfg>,early-cse,simplifycfg,early-cse,loop-simplify";
constexpr StringLiteral spread_constants = "sccp,simplifycfg,instsimplify";
constexpr StringLiteral infer_address_spaces = "infer-address-spaces";
constexpr StringLiteral combine = "instcombine<no-verify-fixpoint>,simplifycfg";
constexpr StringLiteral rotate_loops = "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch)";
constexpr StringLiteral after_full_unrolling = "simplifycfg,sroa<modify-cfg>,early-cse";
constexpr StringLiteral hoist_from_loops = "loop-mssa(licm,loop-deletion)";
constexpr StringLiteral finish =
    "early-cse,adce,instcombine<no-verify-fixpoint>,simplifycfg<no-keep-loops;switch-range-to-icmp>";
constexpr StringLiteral merge_addresses = "early-cse,dce";

constexpr unsigned unrolling_rounds = 3;
/// GVN adds loads that are redundant on some paths only, at a cost that grows with the square of their number.
constexpr int most_loads_for_gvn = 24;

// The forms that a pass can have.

template <void (*pass)(mlir::ModuleOp)>
void on_dialects(Compilation& c) {
  pass(*c.dialects);
}

/// A mapping that is asked for is no use without the proof.
template <void (*pass)(const Remapping&)>
void on_threads(Compilation& c) {
  pass(Remapping(*c.dialects, c.request, c.result, c.workshop.context));
  const std::string& obstacle = c.result.survey.obstacle.reason;
  if (c.request.options.mapping && !obstacle.empty())
    throw std::runtime_error(concat("it cannot be remapped: ", obstacle));
}

template <void (*pass)(const tile::Tiling&)>
void on_tiles(Compilation& c) {
  pass(tile::Tiling(*c.dialects, c.request, c.result));
}

template <void (*pass)(llvm::Module&)>
void on_module(Compilation& c) {
  c.optimizer->forget_all();
  pass(*c.module);
}

template <auto pass>
void on_functions(Compilation& c) {
  for (Function* function : c.optimizer->program()) {
    if constexpr (std::invocable<decltype(pass), Function&>) {
      pass(*function);
    } else if constexpr (std::invocable<decltype(pass), Function&, const KernelBounds&>) {
      pass(*function, c.bounds);
    } else if constexpr (std::invocable<decltype(pass), Function&, llvm::FunctionAnalysisManager&>) {
      pass(*function, c.optimizer->analyses());
    } else {
      pass(*function, c);
    }
    c.optimizer->changed(*function);
  }
}

template <const StringLiteral& passes>
void of_llvm(Compilation& c) {
  for (Function* function : c.optimizer->program()) c.optimizer->run(*function, passes);
}

template <const StringLiteral& passes>
void of_llvm_for_loops(Compilation& c) {
  for (Function* function : c.optimizer->program()) {
    if (c.optimizer->has_loops(*function)) c.optimizer->run(*function, passes);
  }
}

// Passes that combine ours with LLVM's.

/// These do better the more sizes have become constants.
template <void (*pass)(Function&)>
void settle_temporaries(Function& function, Compilation& c) {
  if (!has_temporaries(function)) return;
  if (c.request.options.optimize) c.optimizer->run(function, spread_constants);
  pass(function);
}

unsigned wanted_rounds(const Compilation& c) { return c.request.options.mapping.value_or(Mapping()).unroll; }

void unroll_partly(Function& function, Compilation& c) {
  unroll_for_latency(function, c.optimizer->analyses(), wanted_rounds(c));
}

/// Unrolling an outer loop can give an inner one a constant length.
void unroll_in_rounds(Function& function, Compilation& c) {
  for (unsigned round = 0; round < unrolling_rounds && c.optimizer->has_loops(function); ++round) {
    if (!unroll_fully(function, c.optimizer->analyses(), wanted_rounds(c))) break;
    c.optimizer->changed(function);
    c.optimizer->run(function, after_full_unrolling);
    c.optimizer->run(function, combine);
  }
}

void forward_memory(Compilation& c) {
  for (Function* function : c.optimizer->program()) {
    c.optimizer->run(*function, "early-cse<memssa>,dse");
    const auto loads = count_if(instructions(*function), llvm::IsaPred<llvm::LoadInst>);
    if (function->size() > 1 && loads <= most_loads_for_gvn) c.optimizer->run(*function, "gvn");
  }
}

void guess_products(Compilation& c) {
  if (c.is_launched(c.entry()) && c.request.facts.may_guess) {
    guess_small_products(c.entry(), c.bounds.products, c.result.assumed);
  }
}

void narrow(Compilation& c) {
  on_functions<narrow_integers>(c);
  c.bounds.products.guessed.clear();
}

void widen(Function& function, Compilation& c) {
  widen_accesses(function, c.is_launched(function) ? c.request.facts : Facts(), c.result.assumed,
                 c.optimizer->analyses(), [&] { c.optimizer->run(function, "load-store-vectorizer"); });
}

void tidy_libdevice(Compilation& c) {
  for (Function& function : *c.module) {
    if (is_libdevice(function)) c.optimizer->run(function, tidy_library);
  }
}

/// Told that 64 bits are native, LLVM would widen what has just been narrowed.
void prefer_32_bits(Compilation& c) {
  c.optimizer->forget_all();
  c.module->setDataLayout(concat(c.module->getDataLayoutStr(), "-n16:32"));
}

void restore_data_layout(Compilation& c) {
  c.optimizer->forget_all();
  c.module->setDataLayout(c.machine->createDataLayout());
}

void chain(Compilation& c) {
  c.result.is_chained =
      sm_number(c.request.options.arch) >= 90 && chain_launches(c.entry(), c.request.lowered.is_tiled);
}

void convert(Compilation& c) {
  if (!c.workshop.converter.convert(*c.dialects)) c.workshop.reader.fail();
}

void translate(Compilation& c) {
  auto module = Converter::translate(*c.dialects, c.workshop.context);
  if (!module) c.workshop.reader.fail();
  for (mlir::Operation& op : *c.dialects->getBody()) {
    const auto texts = op.getAttrOfType<mlir::ArrayAttr>(attached_attribute);
    if (!texts) continue;
    Attached function{mlir::SymbolTable::getSymbolName(&op).str()};
    for (const mlir::Attribute text : texts) {
      if (const auto string = dyn_cast<mlir::StringAttr>(text)) function.modules.push_back(string.str());
    }
    splice(*module, function);
  }
  c.adopt(std::move(module));
}

void fold_ranges(Function& function, const KernelBounds& bounds) { fold_by_ranges(function, bounds.products); }

void fold_relations(Function& function, Compilation& c) {
  fold_by_relations(function, c.bounds.products, c.optimizer->analyses());
}

constexpr Pass passes[] = {
    {"attach-debug-scopes", Level::dialects,
     [](Compilation& c) { attach_debug_scopes(*c.dialects, c.request.options); }},
    {"inline", Level::dialects,
     [](Compilation& c) { inline_functions(*c.dialects, c.request.lowered.symbol, !c.request.options.optimize); }},
    {"simplify", Level::dialects, on_dialects<simplify>},
    {"fuse-multiply-add", Level::dialects, on_dialects<fuse_multiply_add>},
    {"apply-launch-facts", Level::dialects,
     [](Compilation& c) { apply_launch_facts(*c.dialects, c.request.lowered, c.request.facts, c.result.assumed); }},
    {"structure-control-flow", Level::dialects, on_dialects<structure_control_flow>},
    {"form-teams", Level::dialects, [](Compilation& c) { tile::form_teams(*c.dialects, c.request, c.result); }},
    {"separate-arrays", Level::dialects,
     [](Compilation& c) {
       separate_arrays(*c.dialects, c.request.lowered, c.request.facts, c.workshop.context, c.result);
     }},
    {"name-threads", Level::dialects, on_threads<name_threads>},
    {"absorb-grid-loops", Level::dialects, on_threads<absorb_grid_loops>},
    {"trim-threads", Level::dialects, on_threads<trim_threads>},
    {"rebase-loops", Level::dialects, on_threads<rebase_loops>},
    {"split-axes", Level::dialects, on_threads<split_axes>},
    {"absorb-own-loops", Level::dialects, on_threads<absorb_own_loops>},
    {"prove-independence", Level::dialects, on_threads<prove_independence>},
    {"hold-items", Level::dialects, on_threads<hold_items>},
    {"propose-mappings", Level::dialects, on_threads<propose_mappings>},
    {"place-threads", Level::dialects, on_threads<place_threads>},
    {"split-interior", Level::dialects, on_threads<split_interior>},
    {"stage-operands", Level::dialects, on_threads<stage_operands>},
    {"unroll-short-loops", Level::dialects, on_threads<unroll_short_loops>},
    {"jam-threads", Level::dialects, on_threads<jam_threads>},
    {"serialize-threads", Level::dialects, on_threads<serialize_threads>},
    {"combine-atomics", Level::dialects, on_threads<combine_atomics>},
    {"simplify-tiles", Level::dialects, on_tiles<tile::simplify_tiles>},
    {"describe-accesses", Level::dialects, on_tiles<tile::describe_accesses>},
    {"plan-products", Level::dialects, on_tiles<tile::plan_products>},
    {"share-factors", Level::dialects, on_tiles<tile::share_factors>},
    {"fetch-factors", Level::dialects, on_tiles<tile::fetch_factors>},
    {"copy-factors-ahead", Level::dialects, on_tiles<tile::copy_factors_ahead>},
    {"overlap-products", Level::dialects, on_tiles<tile::overlap_products>},
    {"loop-over-blocks", Level::dialects, on_tiles<tile::loop_over_blocks>},
    {"specialize-warps", Level::dialects, on_tiles<tile::specialize_warps>},
    {"assign-layouts", Level::dialects, on_tiles<tile::assign_layouts>},
    {"plan-shared-memory", Level::dialects, on_tiles<tile::plan_shared_memory>},
    {"place-barriers", Level::dialects, on_tiles<tile::place_barriers>},
    {"take-turns", Level::dialects, on_tiles<tile::take_turns>},
    {"lower-tiles", Level::dialects, on_tiles<tile::lower_tiles>},
    {"lower-control-flow", Level::dialects, on_dialects<lower_control_flow>},
    {"lower-kernel", Level::dialects, [](Compilation& c) { lower_kernel(*c.dialects, c.request.options); }},
    {"call-libdevice", Level::dialects, on_dialects<call_libdevice>},
    {"convert-to-llvm", Level::dialects, convert},
    {"translate-to-llvm", Level::dialects, translate},

    {"use-fast-functions", Level::llvm, [](Compilation& c) { use_fast_functions(*c.module, c.request.options); }},
    {"choose-target", Level::llvm, [](Compilation& c) { c.choose_target(); }},

    {"link-libdevice", Level::target,
     [](Compilation& c) { c.workshop.libdevice.link_into(*c.module, c.request.libdevice, c.request.options); }},
    {"set-attributes", Level::target,
     [](Compilation& c) { prepare_module(*c.module, c.entry(), c.request.options, c.request.facts); }},
    {"tidy-libdevice", Level::target, tidy_libdevice},
    {"inline-helpers", Level::target, on_module<inline_helpers>},
    {"keep-roots-guarded", Level::target, on_functions<keep_roots_guarded>},
    {"prefer-32-bits", Level::target, prefer_32_bits},
    {"fill-unset-arrays", Level::target, on_functions<fill_unset_arrays>},
    {"place-plain-temporaries", Level::target, on_functions<place_plain_temporaries>},
    {"tidy", Level::target, of_llvm<tidy>},
    {"fold-by-ranges", Level::target, on_functions<fold_ranges>},
    {"decide-copies", Level::target, on_functions<settle_temporaries<decide_copies>>},
    {"place-temporaries", Level::target, on_functions<settle_temporaries<place_temporaries>>},
    {"suit-address-spaces", Level::target, on_functions<suit_address_spaces>},
    {"keep-warp-order", Level::target, on_functions<keep_warp_order>},
    {"fold-by-relations", Level::target, on_functions<fold_relations>},
    {"keep-indices-far", Level::target, on_functions<keep_indices_far>},
    {"guess-small-products", Level::target, guess_products},
    {"narrow-integers", Level::target, narrow},
    {"free-heap-on-exit", Level::target, on_module<free_heap_on_exit>},
    {"keep-polling-loads", Level::target, on_functions<keep_polling_loads>},
    {"assume-global-arguments", Level::target, on_functions<assume_global_arguments>},
    {"infer-address-spaces", Level::target, of_llvm<infer_address_spaces>},
    {"combine", Level::target, of_llvm<combine>},
    {"rotate-loops", Level::target, of_llvm_for_loops<rotate_loops>},
    {"carry-loads-round-loops", Level::target, on_functions<carry_loads_round_loops>},
    {"unroll-fully", Level::target, on_functions<unroll_in_rounds>},
    {"forward-memory", Level::target, forward_memory},
    {"hoist-from-loops", Level::target, of_llvm_for_loops<hoist_from_loops>},
    {"unroll-for-latency", Level::target, on_functions<unroll_partly>},
    {"note-unset-arrays", Level::target, on_functions<note_unset_arrays>},
    {"inline-libdevice", Level::target, on_module<inline_libdevice>},
    {"align-shared-arrays", Level::target, on_module<align_shared_arrays>},
    {"finish", Level::target, of_llvm<finish>},
    {"use-read-only-cache", Level::target, on_functions<use_read_only_cache>},
    {"split-constant-offsets", Level::target, on_functions<split_constant_offsets>},
    {"split-long-blocks", Level::target, on_functions<split_long_blocks>},
    {"merge-addresses", Level::target, of_llvm<merge_addresses>},
    {"widen-accesses", Level::target, on_functions<widen>},
    {"hoist-shared-addresses", Level::target, on_functions<hoist_shared_addresses>},
    {"restore-roots", Level::target, on_module<restore_roots>},
    {"expand-markers", Level::target, on_module<expand_markers>},
    {"avoid-miscompiles", Level::target, on_module<avoid_miscompiles>},
    {"chain-launches", Level::target, chain},
    {"store-variables", Level::target, on_functions<store_variables>},
    {"restore-data-layout", Level::target, restore_data_layout},
};

}  // namespace

std::span<const Pass> all_passes() { return passes; }

const Pass& pass_named(std::string_view name) {
  const Pass* found = llvm::find_if(passes, [&](const Pass& pass) { return pass.name == name; });
  if (found != std::end(passes)) return *found;
  throw std::runtime_error(concat("there is no pass '", name, "'; the passes are ",
                                  join(passes, ", ", [](const Pass& pass) { return pass.name; })));
}

}  // namespace cupola::compiler
