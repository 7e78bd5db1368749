#include "compiler/analysis/tiles/windows.hpp"
#include "compiler/ir/parameters.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/lower/tiles/operations.hpp"
#include "compiler/lower/tiles/shared.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned mbarrier_size = 8;
constexpr unsigned tensor_map_size = 128, tensor_map_alignment = 64;
/// Two warp groups that hold tiles take over most registers of a third, which fetches, if they need them.
constexpr unsigned warps_with_third_group = 8;
constexpr unsigned registers_to_fetch = 40, registers_for_tiles = 232;

/// A light kernel has so many sums for each thread, and so many operations on large tiles besides its products.
constexpr unsigned most_light_sums = 128, most_light_operations = 4;

/// Whether the kernel only sums up overlapped products, and then stores them with few changes.
bool is_light(const Tiling& tiling) {
  unsigned sums = 0, operations = 0;
  const auto registers_of = [](Value tile) { return 1U << std::popcount(Layout::of(tile).registers()); };
  for (ProductOp product : tiling.all<ProductOp>()) {
    if (!product.getOverlapped()) return false;
    sums += registers_of(product);
  }
  tiling.root->walk([&](Operation* op) {
    if (op->getNumResults() == 0 || !is_tile(op->getResult(0).getType())) return;
    if (isa<ProductOp, AwaitProductsOp, SplatOp, ArrangeOp, ConvertOp>(op) || registers_of(op->getResult(0)) < sums / 2)
      return;
    operations += isa<arith::ArithDialect>(op->getDialect()) ? 1 : most_light_operations;
  });
  return sums <= most_light_sums && operations <= most_light_operations;
}

Box box_of(FetchOp fetch) { return WindowShape(fetch).box_to(fetch.getType()).value_or(Box()); }

/// Gives the address of a new parameter.
Value add_tensor_map(Emitter& emitter, FetchOp fetch) {
  const Box box = box_of(fetch);
  const auto argument = Window::in(fetch).view->getAttrOfType<DenseI32ArrayAttr>(argument_mark);
  TensorMapPlan plan = {
      static_cast<unsigned>(argument[0]), {}, {box.lengths.begin(), box.lengths.end()}, fetch.getType().getSwizzle()};
  for (const unsigned axis : box.axes) plan.axes.push_back(argument[axis + 1]);
  emitter.tiling.result.tiles.tensor_maps.push_back(plan);

  const NamedAttribute attributes[] = {
      {LLVM::LLVMDialect::getAlignAttrName(), emitter.getI64IntegerAttr(tensor_map_alignment)},
      {LLVM::LLVMDialect::getByValAttrName(),
       TypeAttr::get(LLVM::LLVMArrayType::get(emitter.getI8Type(), tensor_map_size))},
      {"nvvm.grid_constant", emitter.getUnitAttr()}};
  emitter.getContext()->getOrLoadDialect("nvvm");
  LLVM::LLVMFuncOp function = emitter.tiling.function;
  const Value map = insert_parameter(function, function.getNumArguments(),
                                     LLVM::LLVMPointerType::get(emitter.getContext()), attributes);
  return LLVM::PtrToIntOp::create(emitter, emitter.getI64Type(), map);
}

}  // namespace

Rings::Rings(Emitter& emitter) : emitter_(emitter) {
  const auto variable = [&] {
    const Value place = LLVM::AllocaOp::create(emitter, LLVM::LLVMPointerType::get(emitter.getContext()),
                                               emitter.getI32Type(), emitter.small(1));
    LLVM::StoreOp::create(emitter, emitter.small(0), place);
    return place;
  };
  std::map<unsigned, FetchOp> issued;
  for (FetchOp fetch : emitter.tiling.all<FetchOp>()) {
    if (fetch->hasAttr(issues_mark)) issued[fetch.getRing()] = fetch;
  }
  for (auto [number, fetch] : issued) {
    if (!fetch->hasAttr(follows_mark)) {
      rings_[number] = {.slots = fetch.getSlots(),
                        .barriers = static_cast<unsigned>(mark_of(fetch, barriers_mark)),
                        .next = variable(),
                        .phase = variable(),
                        .oldest = variable()};
    }
    maps_[number] = add_tensor_map(emitter, fetch);
    ring_of(fetch).bytes += bytes_of(element_of(fetch.getResult())) << bits_of(fetch.getResult());
    ring_of(fetch).is_read |= fetch->hasAttr(read_mark);
  }
  if (rings_.empty()) return;
  const bool has_two_groups = emitter.tiling.warps() == warps_with_third_group;
  const Assembling assembling = is_light(emitter.tiling) ? Assembling::light
                                : has_two_groups         ? Assembling::whole_program
                                                         : Assembling::usual;
  emitter.tiling.result.assembling = assembling;
  extra_warps = assembling == Assembling::whole_program ? 4 : 1;
}

Value Rings::barrier_of(const Ring& ring, Value slot, bool is_full) {
  return emitter_.add(emitter_.mul(slot, emitter_.small(mbarrier_size)),
                      emitter_.shared_memory(ring.barriers + (is_full ? 0 : ring.slots * mbarrier_size)));
}

void Rings::lower(PartWarpsOp op) {
  emitter_.when(emitter_.equal(emitter_.thread, emitter_.small(0)), [&] {
    for (const auto& [number, map] : maps_) {
      Assembly assembly;
      emitter_.run(assembly, concat("prefetch.tensormap [", assembly.input(map), "];"));
    }
    for (const auto& [number, ring] : rings_) {
      Assembly assembly;
      const std::string first = assembly.input(barrier_of(ring, emitter_.small(0), true));
      SmallVector<std::string> lines;
      for (unsigned index = 0; index < 2 * ring.slots; ++index) {
        lines.push_back(concat("mbarrier.init.shared.b64 [", first, '+', index * mbarrier_size, "], ",
                               index < ring.slots ? 1 : emitter_.tiling.warps(), ';'));
      }
      emitter_.run(assembly, join(lines, "\n\t"));
    }
    emitter_.run("fence.proxy.async.shared::cta;");
  });
  emitter_.run("bar.sync 0;");
  op.replaceAllUsesWith(emitter_.at_most(emitter_.small(emitter_.tiling.warps()), emitter_.warp));
}

void Rings::lower(EnterRoleOp op) {
  if (extra_warps > 1) {
    emitter_.run(op.getIssues() ? concat("setmaxnreg.dec.sync.aligned.u32 ", registers_to_fetch, ';')
                                : concat("setmaxnreg.inc.sync.aligned.u32 ", registers_for_tiles, ';'));
  }
  if (!op.getIssues()) return;
  Assembly assembly;
  const std::string text = concat("elect.sync _|", assembly.output(emitter_.getI1Type()), ", -1;");
  const Value is_elected = emitter_.run(assembly, text)[0];
  op.replaceAllUsesWith(
      emitter_.both(emitter_.equal(emitter_.warp, emitter_.small(emitter_.tiling.warps())), is_elected));
}

void Rings::wait(Value barrier, Value phase) {
  Assembly assembly;
  const std::string address = assembly.input(barrier);
  const std::string text = concat("{\n\t.reg .pred done;\n\tagain:\n\tmbarrier.try_wait.parity.shared.b64 done, [",
                                  address, "], ", assembly.input(phase), ";\n\t@!done bra again;\n\t}");
  emitter_.run(assembly, text);
}

Value Rings::take(const Ring& ring, Value variable) {
  const Value slot = LLVM::LoadOp::create(emitter_, emitter_.getI32Type(), variable);
  const Value next = emitter_.add(slot, emitter_.small(1));
  LLVM::StoreOp::create(
      emitter_, emitter_.select(emitter_.equal(next, emitter_.small(ring.slots)), emitter_.small(0), next), variable);
  return slot;
}

void Rings::begin_round(Ring& ring, bool issues) {
  const Value slot = ring.slot = take(ring, ring.next), full = barrier_of(ring, slot, true);
  const Value phase = LLVM::LoadOp::create(emitter_, emitter_.getI32Type(), ring.phase);
  const Value other_phase = emitter_.bit_xor(phase, emitter_.small(1));
  LLVM::StoreOp::create(
      emitter_, emitter_.select(emitter_.equal(slot, emitter_.small(ring.slots - 1)), other_phase, phase), ring.phase);
  if (!issues) return wait(full, phase);
  // A new barrier counts as having passed the other phase, so the first round finds each slot empty.
  wait(barrier_of(ring, slot, false), other_phase);
  Assembly assembly;
  emitter_.run(assembly,
               concat("mbarrier.arrive.expect_tx.shared.b64 _, [", assembly.input(full), "], ", ring.bytes, ';'));
}

void Rings::lower(FetchOp op) {
  Ring& ring = ring_of(op);
  if (!op->hasAttr(follows_mark)) begin_round(ring, op->hasAttr(issues_mark));
  const Value buffer = emitter_.add(emitter_.mul(ring.slot, emitter_.small(size_of(op.getType()))),
                                    emitter_.shared_memory(mark_of(op, offset_mark)));
  emitter_.define(op, {buffer});
  if (op->hasAttr(issues_mark)) request(op, buffer, barrier_of(ring, ring.slot, true));
}

void Rings::request(FetchOp op, Value buffer, Value full) {
  const WindowShape shape(op);
  const Box box = box_of(op);
  const Placement plain = {buffer, shape.element, strides_in(op.getType())};
  // Extents are small, so this corner is beyond the array, as any other that is not small counts.
  SmallVector<Value> corner;
  for (const Value wide : op.getCorner()) {
    corner.push_back(
        emitter_.resize(arith::MinUIOp::create(emitter_, wide, emitter_.number(small_limit)), emitter_.getI32Type()));
  }
  Assembly assembly;
  const std::string barrier = assembly.input(full), map = assembly.input(maps_[op.getRing()]),
                    start = assembly.input(buffer);
  SmallVector<std::string> lines;
  for (const Mask part : numbers_in(box.repeats)) {
    SmallVector<std::string> place;
    for (const unsigned axis : box.axes) {
      place.push_back(assembly.input(emitter_.add(corner[axis], emitter_.small(compress(part, shape.along(axis))))));
    }
    lines.push_back(concat("cp.async.bulk.tensor.", place.size(),
                           "d.shared::cluster.global.mbarrier::complete_tx::bytes [", start, '+', plain.offset_of(part),
                           "], [", map, ", {", join(place, ", "), "}], [", barrier, "];"));
  }
  emitter_.run(assembly, join(lines, "\n\t"));
}

void Rings::lower(ReleaseOp op) {
  if (!rings_.contains(op.getRing())) return;
  const Ring& ring = rings_[op.getRing()];
  // Without this, the next fetch can overtake reads that have been issued.
  if (ring.is_read) emitter_.run("fence.proxy.async.shared::cta;");
  Assembly assembly;
  std::string text = concat("bar.warp.sync -1;\n\t", assembly.guard(emitter_.is_first(mask_of(0, lane_bits))));
  text +=
      concat("mbarrier.arrive.shared.b64 _, [", assembly.input(barrier_of(ring, take(ring, ring.oldest), false)), "];");
  emitter_.run(assembly, text);
}

}  // namespace cupola::compiler::tile
