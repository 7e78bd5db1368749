#include "opt/report.hpp"

#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/analysis/accesses.hpp"
#include "compiler/analysis/indices.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "support/text.hpp"

namespace cupola::opt {
namespace {

using namespace compiler;
using Words = std::vector<std::string>;

std::string arrays_in(std::uint64_t mask) {
  Words arrays;
  for (unsigned index = 0; index < 64; ++index) {
    if (mask & array_bit(index)) arrays.push_back(concat("array ", index));
  }
  return arrays.empty() ? "nothing" : join(arrays, ", ");
}

std::string describe(const Origin& origin) {
  Words kinds;
  if (origin.arrays) kinds.push_back(arrays_in(origin.arrays));
  if (origin.own) kinds.emplace_back("own");
  if (origin.shared) kinds.emplace_back("shared");
  if (origin.table) kinds.emplace_back("table");
  if (origin.unknown) kinds.emplace_back("unknown");
  return join(kinds, ", ");
}

std::string describe(const Variation& variation) {
  Words causes;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (variation.threads >> axis & 1) causes.push_back(concat("thread.", "xyz"[axis]));
    if (variation.blocks >> axis & 1) causes.push_back(concat("block.", "xyz"[axis]));
  }
  if (variation.loops) causes.emplace_back("loop");
  if (variation.memory) causes.emplace_back("memory");
  if (variation.unknown) return "unknown";
  return causes.empty() ? "uniform" : concat("f(", join(causes, ", "), ")");
}

std::string describe(mlir::Value term, const Indices& indices) {
  if (auto index = term.getDefiningOp<kernel::IndexOp>()) {
    return concat(stringifyPosition(index.getPosition()).str(), ".", stringifyAxis(index.getAxis()).str());
  }
  if (const auto axis = Indices::block_start(term)) return concat("block_start.", stringifyAxis(*axis).str());
  unsigned depth = 0;
  for (auto loop = loop_counted_by(term); loop; loop = loop->getParentOfType<mlir::scf::ForOp>()) {
    ++depth;
  }
  return depth > 0 ? concat("loop", depth) : describe(indices.variation_of(term));
}

std::string describe(const LinearIndex& index, const Indices& indices) {
  Words terms;
  for (const auto& [term, factor] : index.terms) {
    terms.push_back(concat(factor == 1 ? "" : concat(factor, " * "), describe(term, indices)));
  }
  if (index.constant != 0 || terms.empty()) terms.push_back(concat(index.constant));
  return index.wraps ? concat("wrap(", join(terms, " + "), ")") : join(terms, " + ");
}

}  // namespace

void annotate_accesses(Compilation& compilation) {
  const Lowered& lowered = compilation.request.lowered;
  auto function = compilation.dialects->lookupSymbol<mlir::FunctionOpInterface>(lowered.symbol);
  const Accesses accesses = find_accesses(function, lowered.arrays, compilation.workshop.context);
  const Indices indices(function);
  mlir::Builder builder(function.getContext());
  for (const Access& access : accesses.all) {
    constexpr const char* effects[] = {"read ", "write ", "update "};
    std::string text = effects[static_cast<int>(access.effect)] + describe(access.origin);
    if (auto item = mlir::dyn_cast<kernel::ItemOp>(access.op)) {
      const auto show = [&](const LinearIndex& index) { return describe(index, indices); };
      text += concat(" [", join(Indices::item_of(item).indices, ", ", show), "]");
    }
    access.op->setAttr("access", builder.getStringAttr(text));
  }
  function->setAttr("accesses",
                    builder.getStringAttr(concat("reads ", arrays_in(accesses.read), "; writes ",
                                                 arrays_in(accesses.written), "; updates ", arrays_in(accesses.updated),
                                                 accesses.is_self_contained ? "; self-contained" : "; open")));
}

std::string describe(const BackendResult& result, std::string_view comment) {
  const Facts& assumed = result.assumed;
  Words lines;
  if (assumed.small_grid) lines.emplace_back("assumes a small grid");
  for (const auto& [index, reach] : llvm::enumerate(assumed.reach)) {
    if (reach != Reach::unbounded) lines.push_back(concat("assumes array ", index, " is small"));
  }
  for (const KnownBits& fact : assumed.parameters) {
    lines.push_back(concat("assumes parameter ", fact.parameter, " is ",
                           fact.exact()   ? concat(fact.bits)
                           : fact.small() ? "small"
                                          : concat("a multiple of ", fact.mask + 1)));
  }
  if (!assumed.guessed_bound.empty()) lines.emplace_back("assumes small products");
  if (assumed.overlapping != Facts().overlapping) {
    lines.push_back(concat("assumes no overlap with ", arrays_in(~assumed.overlapping)));
  }
  if (result.written != BackendResult().written) {
    lines.push_back(
        concat("changes ", arrays_in(result.written), result.may_write == result.written ? "" : " or more"));
  }
  if (const TilePlan& plan = result.tiles; plan.threads != 0) {
    lines.push_back(concat(plan.threads, " threads, ", plan.shared_bytes, " bytes of shared memory"));
  }
  if (result.tiles.is_persistent) lines.emplace_back("persistent");
  for (const TensorMapPlan& map : result.tiles.tensor_maps) {
    lines.push_back(concat("tensor map of array ", map.array, ": axes ", join(map.axes, " "), ", box ",
                           join(map.box, " "), ", swizzle ", map.swizzle));
  }
  llvm::append_range(lines, result.remarks);
  if (!result.survey.obstacle.reason.empty()) lines.push_back(concat("obstacle: ", result.survey.obstacle.reason));
  for (const Mapping& mapping : result.survey.candidates) lines.push_back(concat("candidate: ", mapping.text()));
  return join(lines, "", [&](const std::string& line) { return concat(comment, " ", line, "\n"); });
}

}  // namespace cupola::opt
