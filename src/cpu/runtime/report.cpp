#include "cpu/runtime/report.hpp"

#include <cxxabi.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "support/text.hpp"

namespace cupola::cpu {
namespace {

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

/// Empty if the file cannot be read, as when the source was a string.
std::string source_line(const std::string& path, std::uint32_t line) {
  struct stat status{};
  std::FILE* file =
      stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? std::fopen(path.c_str(), "re") : nullptr;
  if (!file) return {};
  std::string text;
  for (int letter = 0; line > 0 && (letter = std::getc(file)) != EOF;) {
    if (line == 1 && letter != 0) text += static_cast<char>(letter < 0x80 ? letter : '?');
    line -= letter == '\n';
  }
  std::fclose(file);
  return std::string(trimmed(text).substr(0, 200));
}

/// That of the instruction, or of the closest one before it if the compiler has merged several lines into it.
std::uint32_t location_of(const translate::Site& site) {
  const ptx::Instruction* first = site.routine->function->body.data();
  const ptx::Instruction* instruction = site.instruction;
  const auto merged = [&] {
    return instruction->location != ptx::none && site.routine->unit->locations[instruction->location].line == 0;
  };
  while (instruction != first && merged()) --instruction;
  return merged() ? ptx::none : instruction->location;
}

std::string describe_site(const translate::Site& site, bool is_call) {
  const ptx::Unit& unit = *site.routine->unit;
  if (std::string text = describe_location(unit, location_of(site), is_call); !text.empty()) return text;
  return concat(is_call ? "\n  called from line " : "\n  at line ", site.instruction->line, " of ",
                unit.name.empty() ? "the PTX" : unit.name, " (", site.instruction->spelling(), " in ",
                readable_name(site.routine->function->name),
                is_call ? ")" : "); compile with line information to see the source line");
}

}  // namespace

std::string describe_dim(const Dim3& dim) { return concat('(', join(dim, ", "), ')'); }

std::string describe_thread(const Thread& thread) { return concat("thread ", describe_dim(thread.tid)); }

std::string readable_name(std::string_view symbol) {
  const std::string mangled(symbol);
  char* text =
      symbol.starts_with("_Z") ? __cxxabiv1::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr) : nullptr;
  const std::string name = text ? text : mangled;
  std::free(text);
  return name;
}

std::string describe_location(const ptx::Unit& unit, std::uint32_t index, bool is_call) {
  std::string text;
  for (; index != ptx::none; index = unit.locations[index].inlined_at) {
    const ptx::Location& location = unit.locations[index];
    const auto file = unit.files.find(location.file);
    const std::string path = file == unit.files.end() ? "?" : file->second;
    text += concat(text.empty() && !is_call ? "\n  at " : "\n  called from ", path, ':', location.line);
    if (const std::string code = source_line(path, location.line); !code.empty()) text += concat("\n    ", code);
  }
  return text;
}

std::string describe_trail(const Block& block, const Trail& trail) {
  std::string text;
  for (const std::uint32_t site : trail) {
    text += site == calls_left_out ? "\n  ..." : describe_site(block.site(site), !text.empty());
  }
  return text;
}

std::string describe_place(const Thread& thread, Word site) {
  return describe_trail(*thread.block, trail_of(thread, site));
}

Fault fault_at(const Thread& thread, Word site, Fault::Kind kind, std::string_view what, std::string_view more) {
  const Block& block = *thread.block;
  return {kind, concat(what, "\n  in kernel ", readable_name(block.grid().code.layout().info.name), ", block ",
                       describe_dim(block.ctaid), ", ", describe_thread(thread), describe_place(thread, site),
                       more.empty() ? "" : "\n", more)};
}

Fault interruption(const Grid& grid) {
  return {Fault::Kind::cancelled, concat("kernel ", readable_name(grid.code.layout().info.name), " was interrupted")};
}

Fault host_failure(const KernelInfo& kernel, const std::exception& error) {
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return {Fault::Kind::failure, concat("the CPU device cannot run kernel ", readable_name(kernel.name), ": ",
                                       no_memory ? "the host is out of memory" : error.what())};
}

}  // namespace cupola::cpu
