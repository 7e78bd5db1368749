#include "compiler/mapping.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "compiler/backend/facts.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr std::string_view axis_names = "xyz";
constexpr unsigned most_copies = 128;
constexpr unsigned most_rounds = 64;
constexpr unsigned deepest_block = 64;

class Reader {
 public:
  explicit Reader(std::string_view text) : whole_(text), rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  unsigned number_after(std::string_view word, std::uint64_t most) {
    require(take(word));
    unsigned number = 0;
    rest_.remove_prefix(std::from_chars(rest_.data(), rest_.data() + rest_.size(), number).ptr - rest_.data());
    require(number >= 1 && number <= most);
    return number;
  }

  void require(bool holds) const {
    if (!holds) throw std::invalid_argument(concat("'", whole_, "' is not a mapping"));
  }

 private:
  std::string_view whole_, rest_;
};

}  // namespace

unsigned Mapping::place_of(unsigned logical) const {
  return static_cast<unsigned>(std::ranges::find(axes, logical, &Axis::logical) - axes.begin());
}

Dims Mapping::block_for(const Dims& block) const {
  return remaps ? Dims{axes[0].threads, axes[1].threads, axes[2].threads} : block;
}

Dims Mapping::grid_for(const Dims& grid, const Dims& block) const {
  if (!remaps) return grid;
  const auto count = [&](const Axis& axis) {
    return axis.blocks != 0 ? axis.blocks : (grid[axis.logical] * block[axis.logical] - 1) / axis.span() + 1;
  };
  return {count(axes[0]), count(axes[1]), count(axes[2])};
}

std::string Mapping::text() const {
  std::vector<std::string> words;
  for (const Axis& axis : axes) {
    if (!remaps) break;
    words.push_back(concat(axis_names[axis.logical], '=', axis.threads, 'x', axis.adjacent, 'x', axis.groups,
                           axis.blocks != 0 ? concat('@', axis.blocks) : ""));
  }
  if (unroll != 0) words.push_back(concat("unroll=", unroll));
  if (stage != 0) words.push_back(concat("stage=", stage));
  if (combines) words.emplace_back("combine");
  return join(words, ",");
}

Mapping Mapping::parse(std::string_view text) {
  Mapping mapping;
  unsigned named = 0;
  Reader reader(text);
  for (; !reader.at_end(); reader.require(reader.take(",") || reader.at_end())) {
    const auto* name = std::ranges::find_if(axis_names, [&](const char& letter) { return reader.take({&letter, 1}); });
    if (name != axis_names.end()) {
      const unsigned place = mapping.place_of(static_cast<unsigned>(name - axis_names.begin()));
      reader.require(place >= named);
      std::swap(mapping.axes[place], mapping.axes[named]);
      Axis& axis = mapping.axes[named++];
      axis.threads = reader.number_after("=", named == 3 ? deepest_block : largest_block);
      axis.adjacent = reader.number_after("x", most_copies);
      axis.groups = reader.number_after("x", most_copies / axis.adjacent);
      if (reader.take("@")) axis.blocks = reader.number_after("", named == 1 ? small_limit : most_slow_blocks);
    } else if (reader.take("unroll")) {
      mapping.unroll = reader.number_after("=", most_rounds);
    } else if (reader.take("stage")) {
      mapping.stage = reader.number_after("=", most_rounds);
    } else {
      reader.require(mapping.combines = reader.take("combine"));
    }
  }
  mapping.remaps = named != 0;
  reader.require(mapping.threads() <= largest_block && mapping.copies() <= most_copies);
  return mapping;
}

}  // namespace cupola::compiler
