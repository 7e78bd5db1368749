// The emitter's part in phases: a thread returns from the kernel where it has to wait, and is later called to go on.
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

/// Processors have masked stores of whole words only.
IrType cell_type(unsigned bits) { return integer(std::max(bits, 32U)); }

}  // namespace

Value Emitter::cell(std::uint32_t column, IrType type) {
  const Value start = offset(arguments_[6], column * column_bytes(compilation_.options.threads()));
  return define(pointer, "getelementptr inbounds ", type, ", ", start, ", ", arguments_[7]);
}

void Emitter::enter_phase() {
  for (const std::uint32_t index : phases_->recomputed) {  // A register that is assigned once keeps this value.
    instruction_ = &function().body[index];
    apply_rule();
  }
  instruction_ = function().body.data();
  skipped_ = slot(i64);
  store(word(0), skipped_);
  std::string cases;
  for (const auto& [index, cut] : phases_->cuts)
    cases += concat(constant(i32, cut.phase), ", ", resumptions_[index] = block(), ' ');
  const Block first = block();
  line("switch ", arguments_[8], ", ", first, " [", cases, ']');
  start(first);
  compilation_.result.waits.resize(phases_->cuts.size() + 1);
}

void Emitter::end_phase(std::uint32_t next) {
  if (!skip_bits_.empty()) store(load(i64, skipped_), cell(skipped_column, i64), plain_access);
  line("ret ", constant(i32, next));
}

void Emitter::cut(const Wait& wait) {
  const Phases::Cut& cut = phases_->cuts.at(position());
  const bool keeps_skipped = wait.kind != Wait::Kind::barrier;
  compilation_.result.waits[cut.phase] = wait;
  for (const std::uint32_t reg : cut.changed) {
    const unsigned bits = function().registers[reg];
    const Value value = resize(load(integer(bits), register_slot(reg)), cell_type(bits).bits);
    store(value, cell(phases_->columns.at(reg), value.type), plain_access);
  }
  end_phase(cut.phase);

  start(resumptions_.at(position()));
  for (const std::uint32_t reg : cut.live) {
    const unsigned bits = function().registers[reg];
    const Value address = cell(phases_->columns.at(reg), cell_type(bits));
    store(resize(load(cell_type(bits), address, plain_access), bits), register_slot(reg));
  }
  if (keeps_skipped && !skip_bits_.empty()) store(load(i64, cell(skipped_column, i64), plain_access), skipped_);
}

void Emitter::cut_before_instruction() {
  const auto found = phases_->cuts.find(position());
  if (found != phases_->cuts.end() && found->second.is_before)
    cut({found->second.needs_fiber ? Wait::Kind::fiber : Wait::Kind::turn});
}

Value Emitter::meet(Wait wait, Site site, Value value, Value members, Value selector) {
  wait.site = add_site(site).payload;
  traits.waits = effects().meets = true;
  const bool is_barrier = wait.kind == Wait::Kind::barrier;
  if (!phases_) {
    if (is_barrier)
      return service(i64, "barrier", word(wait.site), {word(wait.operation), word(wait.id), word(0), value});
    return service(i64, "warp", word(wait.site), {word(wait.operation), members, value, selector});
  }
  const auto hand_in = [&](std::uint32_t column, Value operand) {
    store(operand, cell(column, operand.type), plain_access);
  };
  if (wait.operation != 0) hand_in(value_column, resize(as_bits(value), 64));  // The first of each kind only waits.
  if (!is_barrier) hand_in(mask_column, members);
  if (!is_barrier) hand_in(selector_column, resize(selector, 64));
  cut(wait);
  return load(i64, cell(result_column, i64), plain_access);
}

}  // namespace cupola::cpu::translate
