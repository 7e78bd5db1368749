// Which logical threads a thread of the hardware takes, and the plainest way to run them.
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using kernel::Position;

void describe(const Remapping& remapping) {
  const Mapping& mapping = remapping.mapping;
  std::vector<std::string> names, sizes;
  for (const Mapping::Axis& axis : mapping.axes) {
    if (axis.span() == 1) continue;
    names.emplace_back(1, "xyz"[axis.logical]);
    sizes.push_back(concat(axis.threads));
  }
  remapping.remark(concat("blocks have ", join(sizes, " x ").append(sizes.empty() ? "1" : ""), " threads",
                          names.empty() ? "" : ", along ", join(names, " and then ")));
  if (mapping.copies() > 1) remapping.remark(concat("each does the work of ", mapping.copies(), " threads"));
}

void serialize(kernel::ThreadsOp threads, const Mapping& mapping) {
  Arithmetic b(threads);
  const auto are_below_limits = [&](ValueRange ids) {
    Value all = b.truth(true);
    for (const auto [id, limit] : llvm::zip(ids, threads.getLimits())) all = b.both(all, b.less(id, limit));
    return all;
  };
  const auto run_copy = [&](Value copy) {
    SmallVector<Value> ids = threads.getFirsts();
    for (const Mapping::Axis& axis : mapping.axes) {
      const Value ordinal = b.floor_mod(copy, axis.copies());
      const Value group = b.mul(b.floor_div(ordinal, axis.adjacent), axis.threads * axis.adjacent);
      ids[axis.logical] = b.add(ids[axis.logical], b.add(group, b.floor_mod(ordinal, axis.adjacent)));
      copy = b.floor_div(copy, axis.copies());
    }
    b.when(are_below_limits(ids), [&] {
      auto thread = scf::ExecuteRegionOp::create(b, TypeRange());
      thread->setAttr(kernel::thread_attribute, b.getUnitAttr());
      for (const auto [axis, id] : llvm::enumerate(ids)) threads.getId(axis).replaceAllUsesWith(id);
      threads.getBody().front().eraseArguments(0, 3);
      thread.getRegion().takeBody(threads.getBody());
      for (auto end : llvm::to_vector(thread.getOps<kernel::DoneOp>())) {
        OpBuilder builder(end);
        scf::YieldOp::create(builder, end.getLoc());
        end.erase();
      }
    });
  };
  if (mapping.copies() == 1) {
    run_copy(b.number(0));
  } else {
    b.when(are_below_limits(threads.getFirsts()), [&] { b.loop(0, mapping.copies(), 1, run_copy); });
  }
  threads.erase();
}

}  // namespace

void place_threads(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads || !threads.getFirsts().empty()) return;
  SmallVector<Value> firsts(3);
  for (const unsigned place : {2, 1, 0}) {
    const Mapping::Axis& axis = remapping.mapping.axes[place];
    const Value limit = threads.getLimits()[axis.logical];
    const std::int64_t most = constant_of(limit).value_or(INT64_MAX);
    const bool is_absorbed = (threads.getAbsorbed() >> axis.logical & 1) != 0;
    Arithmetic b(threads);
    Value start = b.mul(b.index(Position::block, place), axis.span());
    // The launch's own grid does not tell the length of such an axis.
    if (axis.blocks != 0 ? most > std::int64_t{axis.blocks} * axis.span() : is_absorbed) {
      const Value blocks = axis.blocks != 0 ? b.number(axis.blocks) : b.index(Position::grid_size, place);
      b.loop(start, limit, b.mul(blocks, axis.span()), [&](Value counter) {
        start = counter;
        threads->moveBefore(b.getBlock(), b.getInsertionPoint());
      });
      b.setInsertionPoint(threads);
    }
    firsts[axis.logical] =
        axis.threads == 1 ? start : b.add(start, b.mul(b.index(Position::thread, place), axis.adjacent));
  }
  threads.getFirstsMutable().assign(firsts);
  describe(remapping);
}

void serialize_threads(const Remapping& remapping) {
  remapping.function.walk([&](kernel::ThreadsOp threads) {
    if (!threads.getFirsts().empty()) serialize(threads, remapping.mapping);
  });
  Block& entry = remapping.function.front();
  remapping.function.walk([&](LLVM::AllocaOp memory) {
    auto builder = OpBuilder::atBlockBegin(&entry);
    memory.getArraySizeMutable().set(builder.clone(*memory.getArraySize().getDefiningOp())->getResult(0));
    memory->moveAfter(&entry.front());
  });
}

}  // namespace cupola::compiler
