// The grammar of PTX. It resolves names; what an instruction's operands must be is left to the translator.
#include <charconv>
#include <unordered_map>
#include <utility>

#include "cpu/ptx/declarations.hpp"
#include "support/check_hints.hpp"
#include "support/source_places.hpp"
#include "support/text.hpp"

namespace cupola::cpu::ptx {
namespace {

using Kind = Operand::Kind;
constexpr int newest_major_version = 9;

/// `.reg .b32 %r<100>`. A member becomes a register when it is first used.
struct Family {
  Declaration declaration;
  std::uint32_t count = 0;
};

struct Scope {
  std::unordered_map<std::string_view, Operand> names;
  std::unordered_map<std::string_view, Family> families;
  std::unordered_map<std::string_view, std::uint32_t> labels;
};

/// A label may be used before its scope is known. One that its scope never defines stands for the outer one.
struct LabelUse {
  std::uint32_t line = 0;
  bool defined = false;
  std::uint32_t outer = none;
};

class Parser : DeclarationParser {
 public:
  explicit Parser(Unit& unit) : DeclarationParser(unit) {}

  void parse_unit() {
    parse_header();
    while (!in_.at(Token::Kind::end)) {
      if (parse_annotation()) continue;
      const Linkage linkage = parse_linkage();
      if (in_.at(".entry") || in_.at(".func")) {
        parse_function(linkage);
      } else if (in_.accept(".alias")) {
        parse_alias();
      } else {
        parse_module_variables(linkage);
      }
    }
    read_hints();
  }

 private:
  void parse_header() {
    in_.expect(".version");
    const std::uint32_t line = in_.peek().line;
    const std::string_view version = in_.expect(Token::Kind::number, "a version");
    int major = 0;
    std::from_chars(version.begin(), version.end(), major);
    if (major > newest_major_version) {
      unit_.fail(line, concat("PTX ", version, " is newer than the CPU device"), LoadError::Kind::unsupported_version);
    }
    in_.expect(".target");
    do {
      const std::string_view target = name();
      if (target == "debug") unit_.hides_merging = false;
      if (target.starts_with("sm_") || target.starts_with("compute_")) {
        std::from_chars(target.begin() + target.find('_') + 1, target.end(), unit_.target);
      }
    } while (in_.accept(","));
    if (unit_.target <= 0) unit_.fail(line, ".target names no architecture");
    if (in_.accept(".address_size") && in_.count() != 64) refuse("addresses of other than 64 bits");
  }

  /// Debugging directives and pragmas, which may stand inside and outside functions.
  bool parse_annotation() {
    if (in_.at(".loc")) {
      parse_location(line_from(in_.next().text));
    } else if (in_.accept(".file")) {
      std::string& path = unit_.files[in_.count()];
      path = in_.string();
      if (in_.at(Token::Kind::string)) {
        const std::string file = in_.string();
        path = file.starts_with('/') || path.empty() ? file : concat(path, '/', file);
      }
      while (in_.accept(",")) in_.integer();
    } else if (in_.accept(".pragma")) {
      do parse_pragma(in_.string());
      while (in_.accept(","));
      in_.expect(";");
    } else if (in_.accept(".section")) {
      while (!in_.accept("}")) {
        if (in_.next().kind == Token::Kind::end) in_.expected("'}'");
      }
    } else {
      return false;
    }
    return true;
  }

  void parse_pragma(std::string_view text) {
    constexpr std::string_view prefix = "used_bytes_mask ";
    if (!text.starts_with(prefix)) return;
    text.remove_prefix(prefix.size());
    const bool hexadecimal = text.starts_with("0x");
    std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), used_bytes_, hexadecimal ? 16 : 10);
  }

  /// The unit's text from `start` to the end of that line.
  std::string_view line_from(std::string_view start) const {
    const std::string_view rest = std::string_view(unit_.text).substr(start.data() - unit_.text.data());
    return rest.substr(0, rest.find('\n'));
  }

  /// The location of the call that a comment names, if any. Such files are numbered from the top down.
  std::uint32_t add_callers(const std::vector<SourcePlace>& places) {
    std::uint32_t caller = none;
    for (std::size_t i = places.size(); i-- > 1;) {
      const auto [file, is_new] = files_in_comments_.try_emplace(places[i].file, none - files_in_comments_.size());
      if (is_new) unit_.files[file->second] = places[i].file;
      const std::array key{file->second, places[i].line, places[i].column, caller};
      const auto [call, is_first] = calls_.try_emplace(key, unit_.locations.size());
      if (is_first) unit_.locations.push_back({key[0], key[1], key[2], caller});
      caller = call->second;
    }
    return caller;
  }

  /// See support/check_hints.hpp.
  void read_hints() {
    const std::string_view text = unit_.text;
    const auto has = [&](std::string_view line) {
      return text.find(concat('\n', line, '\n')) != std::string_view::npos;
    };
    unit_.is_remapped = has(remapped_comment);
    unit_.may_read_padding = !has(no_padding_comment);
    for (std::size_t at = 0; (at = text.find(declaration_comment, at)) != std::string_view::npos;) {
      const std::string_view line = line_from(text.substr(at));
      const std::string_view rest = line.substr(declaration_comment.size());
      unit_.declarations[rest.substr(0, rest.find(' '))] = add_callers(places_in_comment(line));
      at += line.size();
    }
  }

  void parse_location(std::string_view line) {
    const auto position = [&] { return Dim3{in_.count(), in_.count(), in_.count()}; };
    const auto add = [&](const Dim3& at, std::uint32_t inlined_at) {
      unit_.locations.push_back({at[0], at[1], at[2], inlined_at});
      return positions_[at] = static_cast<std::uint32_t>(unit_.locations.size() - 1);
    };
    const Dim3 here = position();
    std::uint32_t inlined_at = add_callers(places_in_comment(line));
    while (in_.accept(",")) {
      if (in_.accept("function_name")) {
        in_.next();
        if (in_.accept("+")) in_.count();
        continue;
      }
      in_.expect("inlined_at");
      const Dim3 caller = position();
      const auto known = positions_.find(caller);
      inlined_at = known != positions_.end() ? known->second : add(caller, none);
    }
    location_ = add(here, inlined_at);
  }

  Linkage parse_linkage() {
    if (in_.accept(".extern")) return Linkage::external;
    if (in_.accept(".visible")) return Linkage::visible;
    return in_.accept(".weak") || in_.accept(".common") ? Linkage::weak : Linkage::internal;
  }

  /// Adds a function or variable to the unit, or completes its earlier declaration.
  template <class Item>
  void declare(std::vector<Item>& items, Item item, bool (*is_defined)(const Item&)) {
    constexpr bool is_function = std::is_same_v<Item, Function>;
    const auto [entry, fresh] = symbols_.emplace(item.name, unit_.symbols.size());
    if (fresh) {
      unit_.symbols.push_back({is_function, static_cast<std::uint32_t>(items.size())});
      items.push_back(std::move(item));
      return;
    }
    const Symbol earlier = unit_.symbols[entry->second];
    if (earlier.is_function != is_function || (is_defined(items[earlier.index]) && is_defined(item))) {
      unit_.fail(item.line, concat("'", item.name, "' is defined twice"));
    }
    if (is_defined(item)) items[earlier.index] = std::move(item);
  }

  void declare(Function function) {
    declare<Function>(unit_.functions, std::move(function), [](const Function& f) { return f.defined; });
  }

  void parse_module_variables(Linkage linkage) {
    if (!in_.at(Token::Kind::dotted)) in_.expected("a directive");
    Declaration declaration = parse_declaration();
    declaration.variable.linkage = linkage;
    const Space space = declaration.variable.space;
    if (space == Space::reg || space == Space::param || space == Space::local) {
      in_.fail("this state space belongs inside a function");
    }
    const auto is_defined = [](const Variable& v) { return v.linkage != Linkage::external; };
    do {
      // Declared ahead, because an initialiser may hold the variable's own address.
      declare<Variable>(unit_.variables, {.name = in_.peek().text, .linkage = Linkage::external}, is_defined);
      Variable variable = parse_variable(declaration);
      Variable& earlier = unit_.variables[unit_.symbols[symbol(variable.name)].index];
      if (!is_defined(earlier)) {
        earlier = std::move(variable);
      } else {
        declare<Variable>(unit_.variables, std::move(variable), is_defined);
      }
    } while (in_.accept(","));
    in_.expect(";");
  }

  void parse_alias() {
    const std::uint32_t alias = symbol(name());
    in_.expect(",");
    const Symbol target = unit_.symbols[symbol(name())];
    if (!target.is_function || !unit_.symbols[alias].is_function) in_.fail("only functions have aliases");
    unit_.symbols[alias] = target;
    in_.expect(";");
  }

  void bind(std::string_view word, Operand operand) {
    if (word != "_" && !scopes_.back().names.emplace(word, std::move(operand)).second) {
      in_.fail(concat("'", word, "' is declared twice"));
    }
  }

  Operand add_register(const Declaration& declaration) {
    Operand vector{.kind = Kind::vector};
    for (unsigned i = 0; i < declaration.vector; ++i) {
      vector.items.push_back({.kind = Kind::reg, .index = static_cast<std::uint32_t>(function_.registers.size())});
      function_.registers.push_back(declaration.type.bits());
    }
    return declaration.vector == 1 ? vector.items[0] : vector;
  }

  void add_variable(const Declaration& declaration) {
    Variable variable = parse_variable(declaration);
    Operand operand{.kind = Kind::variable, .index = static_cast<std::uint32_t>(function_.variables.size())};
    if (variable.space == Space::reg) {
      if (declaration.vector != 1) refuse("vector registers as parameters");
      operand = add_register(declaration);
      variable.reg = operand.index;
      variable.size = declaration.variable.size;
    }
    bind(variable.name, operand);
    function_.variables.push_back(std::move(variable));
  }

  std::uint32_t parse_parameters() {
    std::uint32_t count = 0;
    if (!in_.accept("(") || in_.accept(")")) return count;
    do {
      const Declaration declaration = parse_declaration();
      const Space space = declaration.variable.space;
      if (space != Space::param && (space != Space::reg || function_.is_kernel)) in_.fail("expected a .param");
      add_variable(declaration);
      ++count;
    } while (in_.accept(","));
    in_.expect(")");
    return count;
  }

  Dim3 parse_extents() {
    Dim3 extents{in_.count(), 1, 1};
    for (int axis = 1; axis < 3 && in_.accept(","); ++axis) extents[axis] = in_.count();
    return extents;
  }

  bool parse_function_directive() {
    if (in_.accept(".maxntid")) {
      function_.max_threads = parse_extents();
    } else if (in_.accept(".reqntid")) {
      function_.required_threads = parse_extents();
    } else if (in_.accept(".reqnctapercluster")) {
      function_.required_cluster = parse_extents();
    } else if (in_.accept(".explicitcluster")) {
      function_.explicit_cluster = true;
    } else if (in_.accept(".maxnreg")) {
      function_.max_registers = in_.count();
    } else if (in_.accept(".minnctapersm") || in_.accept(".maxnctapersm") || in_.accept(".maxclusterrank") ||
               in_.accept(".abi_preserve") || in_.accept(".abi_preserve_control")) {
      in_.count();
    } else if (in_.at(".blocksareclusters")) {
      refuse(".blocksareclusters");
    } else {
      return in_.accept(".noreturn") || parse_annotation();
    }
    return true;
  }

  void parse_function(Linkage linkage) {
    const Token keyword = in_.next();
    function_ = {.linkage = linkage, .is_kernel = keyword.text == ".entry", .line = keyword.line};
    scopes_.assign(1, {});
    label_uses_.clear();
    positions_.clear();
    location_ = none;
    if (in_.accept(".attribute")) parse_attribute();
    if (!function_.is_kernel) function_.result_count = parse_parameters();
    function_.name = name();
    function_.parameter_count = parse_parameters();
    while (parse_function_directive()) {
    }
    declare(function_);
    if (!in_.at("{")) {
      in_.accept(";");
      return;
    }
    parse_block();
    function_.body.push_back({.opcode = "ret", .line = in_.peek().line, .location = location_});
    resolve_labels();
    function_.defined = true;
    if (linkage == Linkage::external) function_.linkage = Linkage::visible;
    declare(std::move(function_));
  }

  void parse_block() {
    const Lexer::Nesting nesting(in_);
    in_.expect("{");
    scopes_.emplace_back();
    while (!in_.accept("}")) {
      if (in_.at("{")) {
        parse_block();
      } else if (!in_.at(Token::Kind::dotted)) {
        if (!in_.accept(";")) parse_statement();
      } else if (!parse_annotation()) {
        parse_local_declaration();
      }
    }
    const Scope closed = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& [word, index] : closed.labels) {
      if (label_uses_[index].defined) continue;
      const std::uint32_t line = label_uses_[index].line;
      if (scopes_.size() == 1) unit_.fail(line, concat("unknown symbol '", word, "'"));
      const std::uint32_t outer = label(word, line);
      label_uses_[index].outer = outer;
    }
  }

  void parse_local_declaration() {
    const Linkage linkage = parse_linkage();
    Declaration declaration = parse_declaration();
    declaration.variable.linkage = linkage;
    do {
      if (declaration.variable.space != Space::reg) {
        add_variable(declaration);
        continue;
      }
      const std::string_view word = name();
      if (in_.accept("<")) {
        scopes_.back().families[word] = {declaration, in_.count()};
        in_.expect(">");
      } else {
        if (word == unset_register) function_.unset_registers.insert(function_.registers.size());
        bind(word, add_register(declaration));
      }
    } while (in_.accept(","));
    in_.expect(";");
  }

  std::uint32_t label(std::string_view word, std::uint32_t line) {
    const auto [entry, fresh] = scopes_.back().labels.emplace(word, function_.labels.size());
    if (fresh) {
      function_.labels.emplace_back();
      label_uses_.push_back({line});
    }
    return entry->second;
  }

  void resolve_labels() {
    for (std::size_t i = 0; i < label_uses_.size(); ++i) {
      std::size_t definition = i;
      while (!label_uses_[definition].defined) definition = label_uses_[definition].outer;
      if (definition != i) function_.labels[i] = function_.labels[definition];
    }
  }

  void define_label(const Token& token) {
    const std::uint32_t index = label(token.text, token.line);
    if (label_uses_[index].defined) unit_.fail(token.line, concat("'", token.text, "' is defined twice"));
    label_uses_[index].defined = true;
    if (in_.accept(".branchtargets")) {
      do {
        const std::uint32_t target = label(name(), token.line);
        function_.labels[index].targets.push_back(target);
      } while (in_.accept(","));
      in_.expect(";");
    } else if (in_.accept(".callprototype") || in_.accept(".calltargets")) {
      while (!in_.accept(";")) {  // A call is checked against the function that it reaches.
        if (in_.next().kind == Token::Kind::end) in_.expected("';'");
      }
    } else {
      function_.labels[index].instruction = static_cast<std::uint32_t>(function_.body.size());
    }
  }

  void parse_statement() {
    Instruction instruction{.line = in_.peek().line, .location = location_};
    if (in_.accept("@")) {
      const Operand guard = parse_operand();
      if (guard.kind != Kind::reg || function_.registers[guard.index] != 1) in_.fail("a guard must be a predicate");
      instruction.guard = guard.index;
      instruction.guard_negated = guard.negated;
    }
    const Token first = in_.peek();
    instruction.opcode = in_.expect(Token::Kind::word, "an instruction");
    if (instruction.guard == none && in_.accept(":")) return define_label(first);
    while (in_.at(Token::Kind::dotted)) instruction.modifiers.push_back(in_.next().text.substr(1));
    instruction.operands = parse_operands(";");
    instruction.used_bytes = std::exchange(used_bytes_, 0);
    function_.body.push_back(std::move(instruction));
  }

  std::vector<Operand> parse_operands(std::string_view closer) {
    const Lexer::Nesting nesting(in_);
    std::vector<Operand> operands;
    if (in_.accept(closer)) return operands;
    do {
      operands.push_back(parse_operand());
      if (in_.accept("|")) operands.back() = {.kind = Kind::pair, .items = {operands.back(), parse_operand()}};
    } while (in_.accept(","));
    in_.expect(closer);
    return operands;
  }

  Operand parse_operand() {
    if (in_.accept("{")) return {.kind = Kind::vector, .items = parse_operands("}")};
    if (in_.accept("[")) return {.kind = Kind::address, .items = parse_operands("]")};
    if (in_.at("(")) {
      Lexer ahead = in_;
      ahead.next();
      if (ahead.at(Token::Kind::word) || ahead.at(")")) {
        in_.next();
        return {.kind = Kind::list, .items = parse_operands(")")};
      }
    }
    const bool negated = in_.accept("!");
    if (!in_.at(Token::Kind::word) || in_.at("WARP_SZ")) {
      Operand literal = in_.constant();
      if (negated) literal = {.kind = Kind::integer, .value = literal.value == 0};
      return literal;
    }
    Operand operand = resolve(in_.next());
    if (in_.at(Token::Kind::dotted)) select(operand, in_.next().text.substr(1));
    operand.negated = negated;
    operand.value = parse_displacement();
    return operand;
  }

  void select(Operand& operand, std::string_view selector) const {
    if (operand.kind == Kind::reg) {
      operand.name = selector;
      return;
    }
    const std::size_t axis =
        selector.size() == 1 ? std::string_view("xyzwrgba").find(selector) : std::string_view::npos;
    if (axis < 3 && operand.kind == Kind::special) {
      operand.index = static_cast<std::uint32_t>(axis);
    } else if (axis < 8 && axis % 4 < operand.items.size()) {
      operand = Operand(operand.items[axis % 4]);
    } else {
      in_.fail(concat("the operand has no element '.", selector, "'"));
    }
  }

  Operand resolve(const Token& token) {
    const std::string_view word = token.text;
    if (word == "_") return {};
    const std::size_t digits = word.find_last_not_of("0123456789") + 1;
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->names.find(word); found != scope->names.end()) return found->second;
      for (std::size_t split = digits; split < word.size(); ++split) {
        const auto family = scope->families.find(word.substr(0, split));
        std::uint32_t member = none;
        std::from_chars(word.begin() + split, word.end(), member);
        if (family == scope->families.end() || member >= family->second.count) continue;
        return scope->names[word] = add_register(family->second.declaration);
      }
    }
    if (const auto found = symbols_.find(word); found != symbols_.end()) {
      return {.kind = Kind::symbol, .index = found->second};
    }
    if (word.starts_with('%')) return {.kind = Kind::special, .name = word};
    return {.kind = Kind::label, .index = label(word, token.line)};
  }

  // The function being parsed.
  Function function_;
  std::vector<Scope> scopes_;
  std::vector<LabelUse> label_uses_;
  std::map<Dim3, std::uint32_t> positions_;  ///< The latest location at each file, line and column.
  std::uint32_t location_ = none;
  std::uint32_t used_bytes_ = 0;
  std::map<std::string_view, std::uint32_t> files_in_comments_;
  std::map<std::array<std::uint32_t, 4>, std::uint32_t> calls_;
};

}  // namespace

std::unique_ptr<Unit> parse(std::string_view text, std::string_view name) {
  auto unit = std::make_unique<Unit>();
  unit->name = name;
  unit->text = text.substr(0, text.find('\0'));
  unit->hides_merging = text.substr(0, text.find(".version")).find("NVVM Compiler") != std::string_view::npos;
  Parser(*unit).parse_unit();
  return unit;
}

}  // namespace cupola::cpu::ptx
