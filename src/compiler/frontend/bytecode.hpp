// A Python function's instructions, in a form that no CPython version shows through.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/error.hpp"
#include "compiler/frontend/types/type.hpp"

namespace cupola::compiler {

/// Operations of a stack machine. Each comment gives what is taken from the stack, top last.
enum class Opcode : std::uint8_t {
  constant,         ///< Pushes `object`.
  null,             ///< Pushes the empty slot beside a callee.
  load,             ///< Pushes variable `number`.
  load_cell,        ///< Pushes variable `number` for a closure to capture.
  store,            ///< value
  unbind,           ///< Deletes variable `number`.
  pop,              ///< value
  copy,             ///< Pushes the `number`th item from the top.
  swap,             ///< Swaps the top with the `number`th item.
  attribute,        ///< object; the attribute is `name`
  set_attribute,    ///< value, object; see `Rewrite::variable`
  operation,        ///< `number` operands of the builtin `name`
  set_item,         ///< value, container, index; likewise
  call,             ///< two slots for the callee, `number` arguments, the last of which are named by `names`
  call_spread,      ///< two slots for the callee, a tuple of arguments
  list,             ///< `number` items
  list_append,      ///< item, for the list that is `number`th from the top below it
  list_extend,      ///< iterable; likewise
  set_aside,        ///< Pushes variable `number`, even if unbound, for a `store` to put back after a comprehension.
  unpack,           ///< sequence of `number` items
  unpack_star,      ///< sequence with `number` items before the starred target and `extra` after it
  assigns,          ///< The function that follows assigns the variables `names`, and returns them after its result.
  function,         ///< Pushes a function for the code `object`, with no captures or defaults.
  set_captures,     ///< tuple of cells, function
  set_defaults,     ///< tuple, function
  set_annotations,  ///< annotations, function
  jump,             ///< To instruction `number`.
  jump_if,          ///< condition; jumps to `number` when its truth equals `extra`
  for_iter,         ///< Pushes the next item of the iterator on top, or pops the iterator and jumps to `number`.
  give_back,        ///< value
  raise,            ///< exception
  refuse,           ///< Compiling this is an error, described by `name`. `number` is 1 for an unsupported construct.
};

/// Throws `std::invalid_argument` for an unknown name.
Opcode opcode_named(std::string_view name);

struct Bytecode {
  Opcode opcode = Opcode::pop;
  int number = 0;
  int extra = 0;
  std::string name;
  std::vector<std::string> names;
  Object object;
  Position position;
  int origin = 0;  ///< The index that the instruction had before any loop was unrolled.
};

inline constexpr std::int64_t max_unrolled_instructions = 1'000'000;

/// A change to the code that its types call for.
struct Rewrite {
  int head = 0;            ///< The index of the instruction.
  std::int64_t count = 0;  ///< For a `for_iter`: how often to unroll its loop.
  /// For a store into an element of a vector: the variable that holds it, which is thereby assigned. The instruction's
  /// `number` becomes one more than this.
  int variable = -1;
};

/// The code with `count` copies of each loop's body, one after another, in its place. The `for_iter` of each copy has
/// `extra` set. A loop within another of them is left; of several entries for one, the first counts.
std::vector<Bytecode> rewrite(std::vector<Bytecode> code, std::vector<Rewrite> loops);

}  // namespace cupola::compiler
