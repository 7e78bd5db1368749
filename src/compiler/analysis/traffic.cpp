#include "compiler/analysis/traffic.hpp"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/backend/facts.hpp"
#include "compiler/ir/updates.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr double unknown_rounds = 16;
constexpr std::int64_t round_number = 64;

std::int64_t distance(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(std::min({a - b, b - a, small_limit}));
}

}  // namespace

std::int64_t address_of(const Access& access, Sampler& sampler) {
  if (auto item = dyn_cast<kernel::ItemOp>(access.op)) return sampler.address_of(item);
  return sampler.value_of(access.op->getOperand(isa<LLVM::StoreOp>(access.op) ? 1 : 0));
}

Traffic measure_traffic(kernel::ThreadsOp threads, const Accesses& accesses, const Sample& sample) {
  Traffic traffic;
  for (const auto [extent, limit] : llvm::zip(traffic.extents, threads.getLimits())) {
    extent = std::clamp<std::int64_t>(Sampler(sample).value_of(limit), 1, 2 * small_limit);
  }
  const auto thread_past_centre = [&](unsigned moved) {
    Sampler sampler(sample);
    for (unsigned axis = 0; axis < 3; ++axis) {
      sampler.give(threads.getId(axis), traffic.extents[axis] / 2 / round_number * round_number + (axis == moved));
    }
    return sampler;
  };
  Sampler centre = thread_past_centre(3);
  Sampler neighbours[] = {thread_past_centre(0), thread_past_centre(1), thread_past_centre(2)};
  const auto rounds_of = [&](Operation* loop) {
    const auto rounds = isa<scf::ForOp>(loop) ? centre.rounds_of(cast<scf::ForOp>(loop)) : std::nullopt;
    return rounds ? std::max(static_cast<double>(*rounds), 1.0) : unknown_rounds;
  };
  threads.walk([&](LoopLikeOpInterface loop) { traffic.most_rounds = std::max(traffic.most_rounds, rounds_of(loop)); });

  for (const Access& access : accesses.all) {
    if (access.origin.arrays == 0) continue;
    auto item = dyn_cast<kernel::ItemOp>(access.op);
    auto update = dyn_cast<kernel::AtomicOp>(access.op);
    Stream stream = {.effect = access.effect,
                     .size = item ? static_cast<std::int64_t>(kernel::view_of(item).getType().getItemSize()) : 8,
                     .address = address_of(access, centre),
                     .count = 1,
                     .rounds = 1,
                     .is_combinable = update && is_combinable(update)};
    for (const auto [step, neighbour] : llvm::zip(stream.by_thread, neighbours)) {
      step = distance(address_of(access, neighbour), stream.address);
    }
    Operation* inner = access.op->getParentOfType<LoopLikeOpInterface>();
    for (Operation* loop = inner; loop; loop = loop->getParentOfType<LoopLikeOpInterface>())
      stream.count *= rounds_of(loop);
    if (inner) stream.rounds = rounds_of(inner);
    if (auto loop = dyn_cast_if_present<scf::ForOp>(inner)) {
      Sampler later = thread_past_centre(3);
      later.give(loop.getInductionVar(), centre.value_of(loop.getLowerBound()) + centre.value_of(loop.getStep()));
      stream.by_round = distance(address_of(access, later), stream.address);
    }
    traffic.streams.push_back(stream);
  }
  return traffic;
}

}  // namespace cupola::compiler
