#include "opt/command_line.hpp"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <stdexcept>

#include "support/text.hpp"

namespace cupola::opt {
namespace {

using namespace compiler;

/// Reads `count` numbers with colons between them.
llvm::SmallVector<std::uint64_t> numbers(llvm::StringRef text, std::size_t count) {
  llvm::SmallVector<llvm::StringRef> pieces;
  text.split(pieces, ':');
  llvm::SmallVector<std::uint64_t> all;
  for (const llvm::StringRef piece : pieces) {
    if (pieces.size() != count || piece.getAsInteger(0, all.emplace_back())) {
      throw std::runtime_error(concat("expected ", count, " numbers with colons between them, not '", text.str(), "'"));
    }
  }
  return all;
}

void add_fact(Facts& facts, std::uint64_t parameter, std::uint64_t mask, std::uint64_t bits = 0) {
  facts.parameters.push_back({static_cast<std::uint32_t>(parameter), 8, mask, bits});
}

void add_to_sample(Sample& sample, llvm::ArrayRef<std::uint64_t> given) {
  if (given[0] > most_remapped_parameters) throw std::runtime_error(concat("there is no parameter ", given[0]));
  sample.parameters.resize(std::max(sample.parameters.size(), given[0] + 1));
  sample.parameters[given[0]] = static_cast<std::int64_t>(given[1]);
}

}  // namespace

const char usage[] = R"(usage: cupola-opt [FILE] [--PASS | --OPTION]...

Runs passes of Cupola's compiler in the order given, and prints the program and what it now assumes of a launch.
FILE is LLVM IR if its name ends in .ll or with --llvm, and else MLIR. The default is standard input.

  --list                   print the names of the passes
  --pipeline               all the passes on the way to PTX
  --annotate-accesses      say at each access what the analyses find
  --emit-ptx               print PTX

  --entry=NAME             the kernel; by default @kernel
  --device                 it is a device function
  --arch=sm_90  --fastmath  --lineinfo  --no-opt  --checked  --libdevice=PATH  --max-registers=N

Parameters and arrays are counted from 0:
  --array=P:RANK:SIZE      parameter P points to a contiguous array with items of SIZE bytes
  --strided=P:RANK:SIZE    the same with strides
  --small=P                the 64-bit parameter P is below 2^30
  --exact=P:VALUE          it has this value
  --aligned=P:N            it is a multiple of N
  --small-arrays           every array spans less than 2 GB
  --small-grid             no axis of the grid has 2^30 threads
  --overlapping=MASK       only these arrays may share memory with another
  --may-guess              products may be taken to be small
  --block=X:Y:Z            the launch's block
  --grid=X:Y:Z             its grid, with 0 for a size that is not known

For remapping:
  --mapping=TEXT           such as y=32x4x1,x=8x1x2; see compiler/mapping.hpp
  --sample=P:VALUE         parameter P in a sample launch
  --sample-grid=X:Y:Z      that launch's grid
)";

CommandLine::CommandLine(std::span<char*> words) {
  lowered.symbol = "kernel";
  bool has_small_arrays = false;
  for (llvm::StringRef word : words) {
    if (!word.consume_front("--")) {
      file = word;
      is_llvm |= word.ends_with(".ll");
      continue;
    }
    const auto [name, value] = word.split('=');
    if (name == "entry") {
      lowered.symbol = value;
    } else if (name == "llvm") {
      is_llvm = true;
    } else if (name == "device") {
      lowered.convention = Convention::c_device;
    } else if (name == "arch") {
      options.arch = value;
    } else if (name == "fastmath") {
      options.fastmath = true;
    } else if (name == "lineinfo") {
      options.debug = DebugLevel::lines;
    } else if (name == "no-opt") {
      options.optimize = false;
    } else if (name == "libdevice") {
      libdevice = value;
    } else if (name == "max-registers") {
      options.max_registers = numbers(value, 1)[0];
    } else if (name == "array" || name == "strided") {
      const auto given = llvm::to_vector_of<unsigned>(numbers(value, 3));
      lowered.arrays.push_back({given[0], given[1], given[2], name == "strided"});
    } else if (name == "small") {
      add_fact(facts, numbers(value, 1)[0], large_bits);
    } else if (name == "exact") {
      add_fact(facts, numbers(value, 2)[0], ~std::uint64_t{0}, numbers(value, 2)[1]);
    } else if (name == "aligned") {
      add_fact(facts, numbers(value, 2)[0], numbers(value, 2)[1] - 1);
    } else if (name == "small-arrays") {
      has_small_arrays = true;
    } else if (name == "checked") {
      options.is_checked = true;
    } else if (name == "small-grid") {
      facts.small_grid = true;
    } else if (name == "overlapping") {
      facts.overlapping = numbers(value, 1)[0];
    } else if (name == "may-guess") {
      facts.may_guess = true;
    } else if (name == "block") {
      llvm::copy(numbers(value, 3), facts.block.begin());
    } else if (name == "grid") {
      llvm::copy(numbers(value, 3), facts.grid.begin());
      options.sample.grid = facts.grid;
    } else if (name == "mapping") {
      options.mapping = Mapping::parse(value);
    } else if (name == "sample") {
      add_to_sample(options.sample, numbers(value, 2));
    } else if (name == "sample-grid") {
      llvm::copy(numbers(value, 3), options.sample.grid.begin());
    } else {
      steps.push_back(word.str());
    }
  }
  if (has_small_arrays) facts.reach.assign(lowered.arrays.size(), Reach::bytes32);
}

}  // namespace cupola::opt
