#include "compiler/frontend/emit/teams.hpp"

#include "compiler/team.hpp"

namespace cupola::compiler {
namespace {

/// Empty unless the product can be left to `tile.product`.
std::string_view format_for(const std::vector<ArrayView>& factors, const Type& result) {
  if (factors.empty() || factors[0].element != factors[1].element || !factors[0].aligned || !factors[1].aligned)
    return {};
  const Type& item = factors[0].element;
  if (item == int8 || item == uint8) {
    return !result.is(Kind::integer) || size_of(result) > 4 ? "" : item == int8 ? "s8" : "u8";
  }
  if (result != item && (result != float32 || size_of(item) != 2)) return {};
  return item == float16 ? "f16" : item == bfloat16 ? "bf16" : item == float32 ? "f32" : item == float64 ? "f64" : "";
}

Reg ask_team(Scope& e, const ArrayView& out, const std::vector<ArrayView>& factors) {
  const ViewText target = spell(e, out);
  std::string text = concat("kernel.team ", target.name, " : ", target.type);
  if (!factors.empty()) {
    const ViewText left = spell(e, factors[0]), right = spell(e, factors[1]);
    text += concat(" = ", left.name, ", ", right.name, " : ", left.type, ", ", right.type);
  }
  if (const auto format = format_for(factors, out.element); !format.empty())
    text += concat(" {format = ", quoted(format), '}');
  return e.op(Repr::i32, {text});
}

}  // namespace

void for_own_indices(Scope& e, const ArrayView& out, const std::vector<ArrayView>& factors,
                     Callback<void(const Regs&)> body) {
  if (e.muted || !e.module.has_shared_memory()) return for_each_index(e, out.shape, body);
  e.uses_block = true;
  const Reg team = ask_team(e, out, factors), size = out.size(e);
  const auto is = [&](Team answer) { return e.compare(Test::eq, team, i32(static_cast<int>(answer))); };
  Reg rank = i32(0), threads = i32(1);
  for (const char* axis : {"z", "y", "x"}) {
    const Reg length = e.op(Repr::i32, {"kernel.index block_size ", axis});
    rank = e.add(e.mul(rank, length), e.op(Repr::i32, {"kernel.index thread ", axis}));
    threads = e.mul(threads, length);
  }
  const Reg first = e.select(is(Team::shares), e.resize(rank, Repr::i64, false), i64(0));
  const Reg step = e.select(is(Team::shares), e.resize(threads, Repr::i64, false), i64(1));
  const Reg stop = e.select(is(Team::done), i64(0), size);
  e.loop_while(
      {first}, [&](const Regs& at) { return e.range_continues(at[0], stop, step); },
      [&](const Regs& at) {
        body(out.unravel(e, at[0]));
        return Regs{e.range_next(at[0], stop, step)};
      });
  e.when(e.bit_not(is(Team::alone)), [&] { e.statement({"kernel.barrier"}); });
}

}  // namespace cupola::compiler
