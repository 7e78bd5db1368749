// A load whose item depends on the round and on one axis is made for the block's whole span along that axis, by
// whichever threads read memory best. The next rounds' items are on their way while these are used.
#include <numeric>

#include "compiler/analysis/sampler.hpp"
#include "compiler/analysis/spread.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using kernel::Position;

constexpr std::int64_t shared_limit = 47 * 1024;
constexpr std::int64_t most_items_in_flight = 64;  ///< For each thread.

struct Operand {
  kernel::LoadOp load;
  Slice slice;                    ///< What computes its indices from the ids and the counter.
  unsigned place = 0;             ///< The axis of the hardware that it varies along.
  bool runs_with_rounds = false;  ///< Its items lie closer from round to round than from thread to thread.
  unsigned width = 1;             ///< So many of a thread's items lie together in shared memory.
  unsigned run = 1;               ///< So many items that lie together in the array are fetched by one thread.
  std::int64_t pitch = 0;         ///< From round to round in shared memory.
  Value memory;
};

struct Fetched {
  Value item, memory, index, exists;
};

class Stager {
 public:
  Stager(const Remapping& remapping, kernel::ThreadsOp threads, scf::ForOp loop)
      : remapping_(remapping), mapping_(remapping.mapping), threads_(threads), loop_(loop), b_(loop) {}

  /// Chooses the loads, within what is left of shared memory. False if there are none.
  bool choose(std::int64_t& room) {
    unsigned spanned = 0;
    for (const Mapping::Axis& axis : mapping_.axes) spanned |= static_cast<unsigned>(axis.span() > 1) << axis.logical;
    const Spread spread(threads_, spanned);
    const Value counter = loop_.getInductionVar();
    if (!threads_.isUniform(loop_.getLowerBound()) || !threads_.isUniform(loop_.getUpperBound())) return false;
    if (constant_of(loop_.getStep()) != 1 || !counter.getType().isInteger(64)) return false;
    std::int64_t in_flight = 0;
    for (kernel::LoadOp load : loop_.getOps<kernel::LoadOp>()) {
      const unsigned axes = spread.of(load.getOperation());
      if (!load->hasAttr(kernel::constant_attribute) || !std::has_single_bit(axes)) continue;
      if (!load.getType().isIntOrFloat() || load.getType().getIntOrFloatBitWidth() < 8) continue;
      Operand operand = {load, {}, mapping_.place_of(std::countr_zero(axes))};
      bool counts = false;
      const auto is_given = [&](Value value) {
        counts |= value == counter;
        return value == counter || threads_.isUniform(value) || threads_.getAxisOf(value);
      };
      if (!gather_slice(load->getOperands(), is_given, operand.slice) || !counts) continue;
      lay_out(operand);
      const std::int64_t items = operand.pitch * mapping_.stage;
      const std::int64_t bytes = items * size_of(operand) + static_cast<std::int64_t>(wide_access);
      if (bytes > room || in_flight + items > most_items_in_flight * mapping_.threads()) continue;
      room -= bytes;
      in_flight += items;
      operands_.push_back(std::move(operand));
    }
    return !operands_.empty();
  }

  /// Puts a loop over whole stages in front of the loop, which is left with the rest of the rounds.
  void rewrite() {
    for (Operand& operand : operands_) {
      operand.memory = b_.shared_array(operand.load.getType(), operand.pitch * mapping_.stage);
    }
    const Value start = loop_.getLowerBound();
    const Value rounds = b_.sub(b_.max(loop_.getUpperBound(), start), start);
    const Value end = b_.add(start, b_.mul(b_.floor_div(rounds, mapping_.stage), mapping_.stage));
    b_.when(b_.less(start, end), [&] { deliver(fetch(start)); });
    const Value last = b_.sub(end, mapping_.stage);
    auto stages = scf::ForOp::create(b_, start, end, b_.number(mapping_.stage), loop_.getInits());
    stages.getBody()->clear();
    b_.setInsertionPointToStart(stages.getBody());
    const Value first = stages.getInductionVar();
    const SmallVector<Fetched> next = fetch(b_.min(b_.add(first, mapping_.stage), last));
    const ValueRange results = run_stage(first, stages.getRegionIterArgs());
    deliver(next);
    scf::YieldOp::create(b_, results);
    loop_.setLowerBound(end);
    loop_.getInitArgsMutable().assign(stages.getResults());
  }

 private:
  static unsigned size_of(Operand& operand) { return operand.load.getType().getIntOrFloatBitWidth() / 8; }

  std::int64_t step_of(Operand& operand, Value moved) const {
    const auto address = [&](std::int64_t place) {
      Sampler sampler(remapping_.sample);
      sampler.give(moved, place);
      return sampler.address_of(operand.load);
    };
    return address(1) - address(0);
  }

  void lay_out(Operand& operand) {
    const Mapping::Axis& axis = mapping_.axes[operand.place];
    const std::int64_t by_round = step_of(operand, loop_.getInductionVar());
    const std::int64_t by_thread = step_of(operand, threads_.getId(axis.logical));
    const auto widest = static_cast<unsigned>(wide_access) / size_of(operand);
    operand.runs_with_rounds = std::abs(by_round) < std::abs(by_thread);
    operand.width = std::gcd(axis.copies(), widest);
    operand.run = std::gcd(operand.runs_with_rounds ? mapping_.stage : axis.adjacent, widest);
    operand.pitch = axis.span() + (operand.runs_with_rounds ? operand.width : 0);
  }

  Value thread_along(unsigned place) { return b_.index(Position::thread, place); }

  Value position(const Operand& operand, Value thread, Value copy) {
    const unsigned row = mapping_.axes[operand.place].threads * operand.width;
    const Value within = b_.add(b_.mul(b_.floor_div(copy, operand.width), row), b_.floor_mod(copy, operand.width));
    return b_.add(b_.mul(thread, operand.width), within);
  }

  /// Of the logical thread that lies so far into the block's span.
  Value position(const Operand& operand, Value offset) {
    const Mapping::Axis& axis = mapping_.axes[operand.place];
    if (axis.adjacent == operand.width) return offset;
    const Value thread = b_.floor_mod(b_.floor_div(offset, axis.adjacent), axis.threads);
    const Value group = b_.floor_div(offset, axis.threads * axis.adjacent);
    return position(operand, thread, b_.add(b_.mul(group, axis.adjacent), b_.floor_mod(offset, axis.adjacent)));
  }

  SmallVector<Fetched> fetch(Value first_round) {
    Value thread = b_.number(0);
    for (const unsigned place : {2, 1, 0})
      thread = b_.add(b_.mul(thread, mapping_.axes[place].threads), thread_along(place));
    SmallVector<Fetched> all;
    for (Operand& operand : operands_) {
      const unsigned runs = mapping_.axes[operand.place].span() * mapping_.stage / operand.run;
      for (unsigned done = 0; done < runs; done += mapping_.threads()) {
        const bool is_full = done + mapping_.threads() <= runs;
        const Value run = b_.add(thread, done);
        fetch_run(operand, first_round, is_full ? run : b_.min(run, runs - 1),
                  is_full ? b_.truth(true) : b_.less(run, runs), all);
      }
    }
    return all;
  }

  void fetch_run(Operand& operand, Value first_round, Value run, Value exists, SmallVector<Fetched>& all) {
    const Mapping::Axis& axis = mapping_.axes[operand.place];
    const unsigned runs_in_line = (operand.runs_with_rounds ? mapping_.stage : axis.span()) / operand.run;
    Value offset = b_.floor_div(run, runs_in_line), round = b_.mul(b_.floor_mod(run, runs_in_line), operand.run);
    if (!operand.runs_with_rounds) std::swap(offset, round);
    const Value limit = threads_.getLimits()[axis.logical];
    const Value start = b_.sub(threads_.getFirsts()[axis.logical], b_.mul(thread_along(operand.place), axis.adjacent));
    Value id = b_.add(start, offset);
    if (constant_of(limit).value_or(1) % axis.span() != 0) id = b_.select(b_.less(id, limit), id, start);
    for (unsigned next = 0; next < operand.run; ++next) {
      const unsigned later = operand.runs_with_rounds ? next : 0, further = next - later;
      IRMapping copies;
      copies.map(threads_.getId(axis.logical), b_.add(id, further));
      copies.map(loop_.getInductionVar(), b_.add(b_.add(first_round, round), later));
      for (Operation* op : operand.slice) b_.clone(*op, copies);
      const Value item = b_.clone(*operand.load, copies)->getResult(0);
      const Value within = axis.adjacent == operand.width ? offset : position(operand, b_.add(offset, further));
      const Value index = b_.add(b_.add(b_.mul(round, operand.pitch), within),
                                 later * operand.pitch + (axis.adjacent == operand.width ? further : 0));
      all.push_back({item, operand.memory, index, exists});
    }
  }

  void deliver(ArrayRef<Fetched> all) {
    kernel::BarrierOp::create(b_);
    for (const Fetched& each : all) b_.when(each.exists, [&] { b_.store(each.item, each.memory, each.index); });
    kernel::BarrierOp::create(b_);
  }

  ValueRange run_stage(Value first_round, ValueRange carried) {
    auto rounds = scf::ForOp::create(b_, b_.number(0), b_.number(mapping_.stage), b_.number(1), carried);
    const OpBuilder::InsertionGuard guard(b_);
    rounds.getBody()->clear();
    b_.setInsertionPointToStart(rounds.getBody());
    IRMapping copies;
    copies.map(loop_.getInductionVar(), b_.add(first_round, rounds.getInductionVar()));
    copies.map(loop_.getRegionIterArgs(), rounds.getRegionIterArgs());
    for (Operation& op : *loop_.getBody()) {
      const auto* operand = llvm::find_if(operands_, [&](const Operand& each) { return each.load == &op; });
      if (operand == operands_.end()) {
        b_.clone(op, copies);
        continue;
      }
      const auto axis = static_cast<kernel::Axis>(mapping_.axes[operand->place].logical);
      const Value copy = kernel::OrdinalOp::create(b_, b_.getI64Type(), axis);
      const Value within = position(*operand, thread_along(operand->place), copy);
      copies.map(op.getResult(0),
                 b_.load(operand->memory, b_.add(within, b_.mul(rounds.getInductionVar(), operand->pitch))));
    }
    return rounds.getResults();
  }

  const Remapping& remapping_;
  const Mapping& mapping_;
  kernel::ThreadsOp threads_;
  scf::ForOp loop_;
  Arithmetic b_;
  SmallVector<Operand, 2> operands_;
};

}  // namespace

void stage_operands(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads || !threads.getInterior() || remapping.mapping.stage == 0 || !can_be_jammed(threads)) return;
  std::int64_t room = shared_limit - (remapping.mapping.combines ? most_private_bytes : 0);
  for (const scf::ForOp loop : llvm::to_vector(threads.getBody().front().getOps<scf::ForOp>())) {
    Stager stager(remapping, threads, loop);
    if (!stager.choose(room)) continue;
    stager.rewrite();
    remapping.remark("operands are staged in shared memory");
  }
  remapping.tidy();
}

}  // namespace cupola::compiler
