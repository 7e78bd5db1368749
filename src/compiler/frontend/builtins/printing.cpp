// print, through the device's vprintf.
#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/formatting.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"

namespace cupola::compiler {
namespace {

constexpr std::size_t max_printf_arguments = 32;

class Printer {
 public:
  explicit Printer(Scope& scope) : e_(scope) {}

  /// The user's text is never read as a format.
  void text(std::string_view text) {
    for (const char letter : text) format_ += letter == '%' ? "%%" : letter == '\0' ? "" : std::string(1, letter);
  }

  void value(const Value& given) {
    const Value item = given.is(Kind::optional) ? given : operand(e_, given);
    switch (item.type.kind()) {
      case Kind::none:
        return text("None");
      case Kind::text:
        return text(item.type->label);
      case Kind::bytes:
        return text(concat("b'", item.type->label, "'"));
      case Kind::string:
        return field("%s", item.reg());
      case Kind::boolean:
        return field("%s", e_.select(item.reg(), e_.c_string("True"), e_.c_string("False")));
      case Kind::integer:
        return field(item.type->is_signed ? "%lld" : "%llu", as_index(e_, item, ""));
      case Kind::real:
        return field("%f", e_.float_to_float(item.reg(), Repr::f64));
      case Kind::complex:
        field("(%f", e_.float_to_float(item.parts[0], Repr::f64));
        return field("%+fj)", e_.float_to_float(item.parts[1], Repr::f64));
      case Kind::pointer:
        return field("%p", item.reg());
      case Kind::tuple:
      case Kind::vector:
        return sequence(items_of(e_, item), item.type.is_list());
      case Kind::structure:
      case Kind::record:
        return item.type->label.empty() ? sequence(fields_of(e_, item)) : instance(item);
      case Kind::optional:
        return optional(item);
      case Kind::formatted:
        return formatted(item);
      case Kind::array:
        return array(item);
      default:
        if (!item.type.is(Role::builtin) || !find_member(item.type, "z"))
          fail("cannot print a value of type ", item.type);
        return sequence({e_.attribute(item, "x"), e_.attribute(item, "y"), e_.attribute(item, "z")});
    }
  }

  void flush() {
    if (format_.empty()) return;
    const Reg buffer = fields_.empty() ? zero(Repr::ptr) : e_.stack_memory(8 * std::ssize(fields_), 8);
    for (std::int64_t i = 0; i < std::ssize(fields_); ++i) e_.store(e_.offset(buffer, i64(i), 8), fields_[i], 8);
    e_.call_external("vprintf", {Repr::i32}, {e_.c_string(format_), buffer});
    format_.clear();
    fields_.clear();
  }

 private:
  void field(std::string_view format, Reg reg) {
    if (fields_.size() == max_printf_arguments) flush();
    format_ += format;
    fields_.push_back(reg);
  }

  void instance(const Value& item) {
    text(item.type->label + "(");
    for (int i = 0; i < std::ssize(item.type->fields); ++i) {
      text(concat(i > 0 ? ", " : "", item.type->fields[i].name, "="));
      value(field_at(e_, item, i));
    }
    text(")");
  }

  void sequence(const Values& items, bool is_list = false) {
    text(is_list ? "[" : "(");
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) text(", ");
      value(items[i]);
    }
    text(is_list ? "]" : items.size() == 1 ? ",)" : ")");
  }

  void formatted(const Value& item) {
    if (item.type->label == "conversion") return field(item.type->members[1]->label, item.reg());
    if (item.type->label != "field") {
      for (const Value& piece : item.members()) value(piece);
      return;
    }
    const std::string specification = item.type->members[1]->label;
    if (specification.empty()) return value(item.member(0));
    const Value number = operand(e_, item.member(0));
    const std::string conversion = printf_conversion(number.type, specification);
    field(conversion,
          conversion.find("ll") != std::string::npos ? as_index(e_, number, "") : convert(e_, number, float64).reg());
  }

  void array(const Value& items) {
    if (items.type.rank() == 0) return value(e_.apply("operator.getitem", {items, tuple_value({})}));
    text("[");
    flush();
    e_.loop(items.parts[1], [&](Reg index) {
      field("%s", e_.select(e_.compare(Test::eq, index, i64(0)), e_.c_string(""), e_.c_string(" ")));
      value(e_.apply("operator.getitem", {items, scalar(uint64, index)}));
      flush();
    });
    text("]");
  }

  void optional(const Value& item) {
    flush();
    const auto print = [&](const Value& shown) {
      value(shown);
      flush();
      return Regs();
    };
    e_.choose(item.reg(), [&] { return print(present(e_, item)); }, [&] { return print(Value()); });
  }

  Scope& e_;
  std::string format_;
  Regs fields_;
};

Value print(Call& c) {
  for (const std::size_t keyword : {1, 2}) {
    if (c.has(keyword) && !c[keyword].is(Kind::text)) fail_not_constant("the sep or end of print()");
  }
  Printer printer(c.e);
  bool first = true;
  for (const Value& item : c[0].members()) {
    if (!std::exchange(first, false)) printer.text(c.has(1) ? c[1].type->label : " ");
    printer.value(item);
  }
  printer.text(c.has(2) ? c[2].type->label : "\n");
  printer.flush();
  return {};
}

constexpr Builtin table[] = {{"print", "*values sep? end? flush?", print}};

}  // namespace

constexpr std::span<const Builtin> print_builtins = table;

}  // namespace cupola::compiler
