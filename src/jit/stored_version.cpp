#include "jit/stored_version.hpp"

namespace cupola::jit {
namespace {

using compiler::Facts;

void write(RecordWriter& record, const Facts& facts) {
  record.add(facts.small_grid, facts.overlapping, facts.reach.size(), facts.parameters.size());
  for (const compiler::Reach reach : facts.reach) record.add(static_cast<unsigned>(reach));
  for (const auto& [parameter, size, mask, bits] : facts.parameters) record.add(parameter, size, mask, bits);
  record.add(facts.may_guess, facts.guessed_bound.size());
  for (const auto& [kind, operand] : facts.guessed_bound) record.add(static_cast<unsigned>(kind), operand);
  for (std::size_t axis = 0; axis < 3; ++axis) record.add(facts.grid[axis], facts.block[axis]);
}

Facts read_facts(RecordReader& record) {
  Facts facts = {.small_grid = record.number() != 0, .overlapping = record.number()};
  facts.reach.resize(record.number());
  facts.parameters.resize(record.number());
  for (compiler::Reach& reach : facts.reach) reach = static_cast<compiler::Reach>(record.number());
  for (compiler::KnownBits& fact : facts.parameters) {
    fact = {static_cast<std::uint32_t>(record.number()), static_cast<std::uint32_t>(record.number()), record.number(),
            record.number()};
  }
  facts.may_guess = record.number() != 0;
  facts.guessed_bound.resize(record.number());
  for (compiler::BoundStep& step : facts.guessed_bound) {
    step = {static_cast<compiler::BoundStep::Kind>(record.number()), static_cast<std::uint32_t>(record.number())};
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    facts.grid[axis] = record.number();
    facts.block[axis] = record.number();
  }
  return facts;
}

void write(RecordWriter& record, const compiler::TilePlan& plan) {
  record.add(plan.threads, plan.shared_bytes, plan.is_persistent, plan.tensor_maps.size());
  for (const auto& [array, axes, box, swizzle] : plan.tensor_maps) {
    record.add(array, swizzle, axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) record.add(axes[i], box[i]);
  }
}

compiler::TilePlan read_tile_plan(RecordReader& record) {
  compiler::TilePlan plan;
  plan.threads = record.number();
  plan.shared_bytes = record.number();
  plan.is_persistent = record.number() != 0;
  plan.tensor_maps.resize(record.number());
  for (auto& [array, axes, box, swizzle] : plan.tensor_maps) {
    array = record.number();
    swizzle = record.number();
    for (std::uint64_t left = record.number(); left > 0; --left) {
      axes.push_back(record.number());
      box.push_back(record.number());
    }
  }
  return plan;
}

}  // namespace

void write_demands(RecordWriter& record, const Purpose& purpose) {
  write(record, purpose.facts);
  record.add(purpose.mapping.has_value(), purpose.mapping.value_or(compiler::Mapping()).text());
}

std::string serialize(const Purpose& purpose) {
  RecordWriter record;
  write_demands(record, purpose);
  const auto& [parameters, grid, multiprocessors] = purpose.sample;
  record.add(grid[0], grid[1], grid[2], multiprocessors, parameters.size());
  for (const std::int64_t parameter : parameters) record.add(static_cast<std::uint64_t>(parameter));
  return record.bytes();
}

Purpose deserialize_purpose(std::string_view bytes) {
  RecordReader record(bytes);
  Purpose purpose = {read_facts(record)};
  const bool has_mapping = record.number() != 0;
  if (const std::string_view text = record.text(); has_mapping) purpose.mapping = compiler::Mapping::parse(text);
  auto& [parameters, grid, multiprocessors] = purpose.sample;
  for (unsigned& blocks : grid) blocks = record.number();
  multiprocessors = record.number();
  parameters.resize(record.number());
  for (std::int64_t& parameter : parameters) parameter = static_cast<std::int64_t>(record.number());
  return purpose;
}

std::string serialize(const Version& version) {
  RecordWriter record;
  record.add(static_cast<unsigned>(version.code ? version.code.type() : CodeType::cubin),
             version.code ? version.code.code() : "");
  record.add(static_cast<unsigned>(version.unit.code.type()), version.unit.code.code(),
             static_cast<unsigned>(version.unit.assembling));
  record.add(version.calls_other_code, version.written, version.may_write, version.is_tunable, version.may_run_long,
             version.may_remap, version.is_chained, version.remarks.size());
  for (const std::string& remark : version.remarks) record.add(remark);
  write(record, version.assumed);
  write(record, version.tiles);
  return record.bytes();
}

void deserialize(std::string_view bytes, const std::string& name, Version& version) {
  RecordReader record(bytes);
  for (ObjectCode* code : {&version.code, &version.unit.code}) {
    const auto type = static_cast<CodeType>(record.number());
    *code = ObjectCode(type, std::string(record.text()), name);
  }
  version.unit.assembling = static_cast<compiler::Assembling>(record.number());
  version.calls_other_code = record.number() != 0;
  version.written = record.number();
  version.may_write = record.number();
  for (bool* flag : {&version.is_tunable, &version.may_run_long, &version.may_remap, &version.is_chained})
    *flag = record.number() != 0;
  version.remarks.resize(record.number());
  for (std::string& remark : version.remarks) remark = record.text();
  version.assumed = read_facts(record);
  version.tiles = read_tile_plan(record);
}

}  // namespace cupola::jit
