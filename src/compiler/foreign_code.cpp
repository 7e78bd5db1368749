#include "compiler/foreign_code.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace cupola::compiler {
namespace {

/// Takes the next word, string or other character, after any blanks and comments. Both languages agree on these.
std::string_view take_token(std::string_view& text) {
  const auto take = [&](std::size_t length) {
    const std::string_view token = text.substr(0, length);
    text.remove_prefix(token.size());
    return token;
  };
  for (;;) {
    take(text.find_first_not_of(" \t\r\n"));
    const bool is_line = text.starts_with("//");
    if (!is_line && !text.starts_with("/*")) break;
    take(text.find(is_line ? "\n" : "*/", 2));
    take(is_line ? 1 : 2);
  }
  std::size_t end = 0;
  if (text.starts_with('"')) {
    for (end = 1; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
    return take(end + 1);
  }
  while (end < text.size()) {
    const bool doubled = text.substr(end).starts_with("::");
    if (!doubled && !std::isalnum(static_cast<unsigned char>(text[end])) &&
        std::string_view("_.$%@!^#").find(text[end]) == text.npos)
      break;
    end += 1 + doubled;
  }
  return take(std::max<std::size_t>(end, 1));
}

/// The contents of a string of MLIR.
std::string unquoted(std::string_view token) {
  std::string text;
  for (std::size_t i = 1; i + 1 < token.size(); ++i) {
    unsigned char letter = token[i];
    if (letter == '\\') {
      letter = token[++i];
      letter = letter == 'n' ? '\n' : letter == 't' ? '\t' : letter;
      if (std::from_chars(&token[i], &token[std::min(i + 2, token.size() - 1)], letter, 16).ec == std::errc()) ++i;
    }
    text += static_cast<char>(letter);
  }
  return text;
}

}  // namespace

std::vector<std::string> ptx_instructions(std::string_view ptx) {
  std::vector<std::string> opcodes;
  bool at_start = true;
  for (std::string_view token; !(token = take_token(ptx)).empty();) {
    std::string_view rest = ptx;
    if (token == ";") {
      at_start = true;
    } else if (at_start && (token[0] == '.' || std::isalpha(static_cast<unsigned char>(token[0]))) &&
               take_token(rest) != ":") {
      at_start = false;
      if (token[0] != '.') opcodes.emplace_back(token);
    }
  }
  return opcodes;
}

std::vector<std::string> mlir_instructions(std::string_view mlir) {
  std::vector<std::string> found;
  bool awaits_ptx = false;
  for (std::string_view token; !(token = take_token(mlir)).empty();) {
    const bool is_string = token[0] == '"';
    const std::string word = is_string ? unquoted(token) : std::string(token.substr(token.starts_with("@llvm.")));
    if (is_string && std::exchange(awaits_ptx, false)) {
      for (std::string& opcode : ptx_instructions(word)) found.push_back(std::move(opcode));
    }
    awaits_ptx = awaits_ptx || token == "asm" || word == "llvm.inline_asm" || word == "nvvm.inline_ptx";
    for (const std::string_view prefix : {"nvvm.", "llvm.nvvm."}) {
      if (word.starts_with(prefix)) found.push_back(word.substr(prefix.size()));
    }
  }
  return found;
}

bool is_architecture_specific(std::string_view instruction) {
  constexpr std::string_view families[] = {"wgmma.", "setmaxnreg.", "setmaxregister", "tcgen05.", "tensormap.replace."};
  return std::ranges::any_of(families, [&](std::string_view family) { return instruction.starts_with(family); });
}

}  // namespace cupola::compiler
