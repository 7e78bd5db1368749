#include "compiler/ptx/ptx_touch_up.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>

#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using llvm::StringRef;

/// One line as LLVM prints it: a tab, the opcode, a blank and a tab, then the operands and a semicolon.
struct Statement {
  StringRef opcode;
  StringRef operands;

  explicit Statement(StringRef line) {
    std::tie(opcode, operands) = line.ltrim().split(" \t");
    operands = operands.split(';').first;
  }
};

unsigned register_width(StringRef name) {
  return name.starts_with("%rd")                                               ? 64
         : name.starts_with("%rs")                                             ? 16
         : name.size() > 2 && name.starts_with("%r") && llvm::isDigit(name[2]) ? 32
                                                                               : 0;
}

/// LLVM's registers have no type, and it stores the low bits of one by naming a narrower type. If a floating-point
/// instruction wrote the register, ptxas 13.0 converts the number to an integer instead. So the truncation is spelt
/// out.
std::string spell_out_truncation(const Statement& store, bool has_halves) {
  unsigned stored = 0;
  if (store.opcode.rsplit('.').second.drop_front().getAsInteger(10, stored)) return "";
  const auto [address, values] = store.operands.split("], ");
  llvm::SmallVector<StringRef> sources;
  values.trim("{}").split(sources, ", ");

  std::string steps;
  llvm::SmallVector<std::string> narrow;
  for (const StringRef source : sources) {
    const unsigned width = register_width(source);
    const unsigned kept = std::max(stored, 16U);
    if (width <= stored || (width == 16 && !has_halves)) {
      narrow.push_back(source.str());
      continue;
    }
    const std::string& low = narrow.emplace_back(concat("%low", narrow.size()));
    steps += concat("\t.reg .b", kept, " \t", low, ";\n");
    steps += width == 16 ? concat("\tand.b16 \t", low, ", ", source.str(), ", 255;\n")
                         : concat("\tcvt.u", kept, ".u", width, " \t", low, ", ", source.str(), ";\n");
  }
  if (steps.empty()) return "";
  const std::string list = values.starts_with('{') ? concat('{', cupola::join(narrow, ", "), '}') : narrow.front();
  return concat("\t{\n", steps, '\t', store.opcode.str(), " \t", address.str(), "], ", list, ";\n\t}");
}

/// ptxas 13 negates 16 bits in 32, and forgets to wrap the least number. It also finds a negation in `0 - x`.
std::string subtract_by_multiplying(const Statement& statement) {
  llvm::SmallVector<StringRef, 3> operands;
  statement.operands.split(operands, ", ");
  const StringRef minuend = operands.size() == 3 ? operands[1] : "0";
  return concat("\tmad.lo.s16 \t", operands.front().str(), ", ", operands.back().str(), ", -1, ", minuend.str(), ';');
}

/// ptxas 13 decides an ordered comparison of float32 from ranges that forget NaN, so that `abs(x) > -1` always holds.
/// It leaves the opposite comparison alone, whose second result is the same thing.
std::string compare_by_opposite(const Statement& statement) {
  const StringRef opposite = llvm::StringSwitch<StringRef>(statement.opcode)
                                 .Case("setp.lt.f32", "geu")
                                 .Case("setp.le.f32", "gtu")
                                 .Case("setp.gt.f32", "leu")
                                 .Case("setp.ge.f32", "ltu")
                                 .Default("");
  return opposite.empty() ? "" : concat("\tsetp.", opposite.str(), ".f32 \t_|", statement.operands.str(), ';');
}

/// An atomic whose result is not used need not wait for it. ptxas sees that only in code that is not to be linked.
std::string drop_unused_result(const Statement& atomic, const llvm::StringMap<unsigned>& mentions) {
  const auto [result, rest] = atomic.operands.split(", ");
  const auto has = [&](StringRef modifier) { return atomic.opcode.contains(modifier); };
  if (mentions.lookup(result) != 1 || has(".cas") || has(".exch") || has(".acq") || has(".shared")) return "";
  return concat("\tred", atomic.opcode.drop_front(StringRef("atom").size()).str(), " \t", rest.str(), ';');
}

/// As in CUDA C++, ptxas may fuse and pair 16-bit arithmetic.
std::string leave_rounding_open(const Statement& statement) {
  const auto [name, type] = statement.opcode.split(".rn.");
  const bool arithmetic = name == "add" || name == "sub" || name == "mul";
  return arithmetic && type.contains("f16")
             ? concat('\t', name.str(), '.', type.str(), " \t", statement.operands.str(), ';')
             : "";
}

llvm::StringMap<unsigned> count_registers(StringRef function) {
  llvm::StringMap<unsigned> mentions;
  for (std::size_t at = function.find('%'); at != StringRef::npos; at = function.find('%', at + 1)) {
    ++mentions[function.substr(at, 1 + function.substr(at + 1).take_while(llvm::isAlnum).size())];
  }
  return mentions;
}

/// LLVM flushes denormals of bfloat16 along with those of float32, which PTX has no way to ask for.
std::string keep_denormals(const Statement& statement) {
  const auto [before, after] = statement.opcode.split(".ftz");
  const bool is_refused = after.contains("bf16") && !before.starts_with("ex2");
  return is_refused ? concat('\t', before.str(), after.str(), " \t", statement.operands.str(), ';') : "";
}

/// With debug information, ptxas 13.0 crashes on some atomics of 16-bit floats unless they end a block.
bool must_end_block(StringRef opcode) {
  return (opcode.starts_with("atom.") || opcode.starts_with("red.")) && opcode.contains("f16");
}

bool is_call(StringRef opcode) {
  constexpr StringRef calling[] = {"call",    "div.r",   "sqrt.r",  "rcp.r",  "rsqrt.approx.f64",
                                   "div.u64", "div.s64", "rem.u64", "rem.s64"};
  return llvm::any_of(calling, [&](StringRef name) { return opcode.starts_with(name); });
}

void touch_up_function(llvm::ArrayRef<StringRef> lines, bool has_halves, bool is_debug, Ptx& ptx) {
  std::optional<llvm::StringMap<unsigned>> mentions;
  bool in_inline_ptx = false;
  for (const StringRef line : lines) {
    in_inline_ptx = line == "\t// begin inline asm" || (in_inline_ptx && line != "\t// end inline asm");
    ptx.statements += line.split("//").first.rtrim().ends_with(";");
    ptx.makes_calls |= is_call(line.ltrim());
    const Statement statement(in_inline_ptx ? "" : line);
    std::string changed;
    if (statement.opcode.starts_with("st.")) {
      changed = spell_out_truncation(statement, has_halves);
    } else if (statement.opcode == "neg.s16" || statement.opcode == "sub.s16") {
      changed = subtract_by_multiplying(statement);
    } else if (statement.opcode.starts_with("setp.") && statement.opcode.ends_with(".f32")) {
      changed = compare_by_opposite(statement);
    } else if (statement.opcode.starts_with("atom.")) {
      if (!mentions)
        mentions = count_registers(StringRef(lines.front().begin(), lines.back().end() - lines.front().begin()));
      changed = drop_unused_result(statement, *mentions);
    } else if (changed = keep_denormals(statement); changed.empty()) {
      changed = leave_rounding_open(statement);
    }
    ptx.text += changed.empty() ? line : changed;
    ptx.text += '\n';
    if (is_debug && must_end_block(statement.opcode)) {
      ptx.text += concat("\tbra.uni \t$L__atomic", ptx.statements, ";\n$L__atomic", ptx.statements, ":\n");
    }
  }
}

}  // namespace

Ptx touch_up_ptx(std::string_view text, bool is_debug) {
  const auto lines = llvm::to_vector(llvm::split(text, '\n'));
  const bool has_halves = llvm::any_of(lines, [](StringRef line) {
    const StringRef opcode = line.ltrim(" \t{").take_until(llvm::isSpace);
    return !opcode.empty() && llvm::isLower(opcode[0]) && (opcode.contains(".f16") || opcode.contains(".bf16"));
  });
  Ptx ptx;
  for (llvm::ArrayRef<StringRef> rest = lines; !rest.empty();) {
    const std::size_t length =
        1 + rest.drop_front().take_until([](StringRef line) { return line.ltrim() == "// -- End function"; }).size();
    touch_up_function(rest.take_front(length), has_halves, is_debug, ptx);
    rest = rest.drop_front(length);
  }
  ptx.text.pop_back();
  return ptx;
}

}  // namespace cupola::compiler
