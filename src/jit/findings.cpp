#include "jit/findings.hpp"

namespace cupola::jit {
namespace {

constexpr std::int64_t likely_extent = 1024;
constexpr unsigned likely_blocks = 4;

compiler::BackendOptions options_for(const Recipe& recipe, const Purpose& purpose, std::string library_folder) {
  compiler::BackendOptions options = recipe.options().backend;
  options.debug = std::max(options.debug, compiler::DebugLevel::lines);
  options.mapping = purpose.mapping;
  options.sample = purpose.sample;
  options.library_folder = std::move(library_folder);
  return options;
}

}  // namespace

Purpose with_sizes(const compiler::Lowered& lowered, Purpose launch) {
  std::vector<std::int64_t>& parameters = launch.sample.parameters;
  if (!parameters.empty() || launch.facts.knows_grid()) return launch;
  const auto give = [&](unsigned index, std::int64_t value) {
    parameters.resize(std::max<std::size_t>(parameters.size(), index + 1));
    parameters[index] = value;
  };
  launch.sample.grid = {likely_blocks, 1, 1};
  for (const compiler::ArrayParameter& array : lowered.arrays) {
    std::uint64_t stride = array.item_size;
    for (unsigned axis = array.rank; axis-- > 0; stride *= likely_extent) {
      give(array.extent(axis), likely_extent);
      if (array.strided) give(array.stride(axis), static_cast<std::int64_t>(stride));
    }
  }
  for (const compiler::IntegerParameter& integer : lowered.integers) give(integer.index, likely_extent);
  return launch;
}

std::vector<compiler::Finding> find_accesses(const Recipe& recipe, const compiler::Lowered& lowered,
                                             const Purpose& launch, std::string library_folder) {
  compiler::BackendOptions options = options_for(recipe, launch, std::move(library_folder));
  // The addresses are the same without optimisation, and only with it can they be followed.
  options.optimize = true;
  options.debug = compiler::DebugLevel::lines;
  return run_backend(lowered, options, launch.facts, compiler::Stage::accesses).findings;
}

Storage find_storage(const Recipe& recipe, const compiler::Lowered& lowered, const Purpose& purpose,
                     std::string library_folder, bool with_cubin) {
  const compiler::BackendOptions options = options_for(recipe, purpose, std::move(library_folder));
  compiler::BackendResult result = run_backend(lowered, options, purpose.facts, compiler::Stage::storage);
  Unit unit{ObjectCode(CodeType::ptx, std::move(result.text), lowered.symbol), result.assembling};
  return {std::move(result.findings), with_cubin ? assemble(unit, recipe.links(), options) : ObjectCode()};
}

}  // namespace cupola::jit
