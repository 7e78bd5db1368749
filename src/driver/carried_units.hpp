// The form in which a cubin carries what it was made from. Both the driver tables and the CPU device write it.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace cupola {

/// The ELF section that holds the units: for each, its size in 64 bits and then its bytes.
inline constexpr std::string_view carried_units_section = ".cupola.units";

template <class T>
void append_bytes(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// `elf` with one more section. New name and section tables go to the end, followed by the program headers: readers
/// that are given no size take the end of the last table for the end of the file.
inline std::string with_units(std::string elf, std::span<const std::string> units) {
  Elf64_Ehdr header;
  if (elf.size() < sizeof header || !elf.starts_with(ELFMAG)) return elf;
  std::memcpy(&header, elf.data(), sizeof header);
  if (header.e_shstrndx >= header.e_shnum) return elf;
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  std::memcpy(sections.data(), elf.data() + header.e_shoff, sections.size() * sizeof(Elf64_Shdr));
  const std::string programs = elf.substr(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));

  Elf64_Shdr& names = sections[header.e_shstrndx];
  Elf64_Shdr added{.sh_name = static_cast<Elf64_Word>(names.sh_size), .sh_type = SHT_PROGBITS, .sh_addralign = 1};
  const std::string table = elf.substr(names.sh_offset, names.sh_size).append(carried_units_section) + '\0';
  names.sh_offset = elf.size();
  names.sh_size = table.size();
  elf += table;

  added.sh_offset = elf.size();
  for (const std::string& unit : units) {
    append_bytes(elf, std::uint64_t{unit.size()});
    elf += unit;
  }
  added.sh_size = elf.size() - added.sh_offset;
  sections.push_back(added);

  elf.resize((elf.size() + 7) / 8 * 8);
  header.e_shoff = elf.size();
  header.e_shnum = static_cast<Elf64_Half>(sections.size());
  for (const Elf64_Shdr& section : sections) append_bytes(elf, section);
  if (!programs.empty()) header.e_phoff = elf.size();
  elf += programs;
  std::memcpy(elf.data(), &header, sizeof header);
  return elf;
}

/// A cubin without machine code.
inline std::string image_of_units(std::span<const std::string> units) {
  Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_type = ET_EXEC,
                    .e_machine = EM_CUDA,
                    .e_version = EV_CURRENT,
                    .e_shoff = sizeof header,
                    .e_ehsize = sizeof header,
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = 2,
                    .e_shstrndx = 1};
  std::string elf;
  append_bytes(elf, header);
  append_bytes(elf, Elf64_Shdr{});
  append_bytes(elf,
               Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = sizeof header, .sh_size = 1});  // The empty name alone.
  return with_units(std::move(elf), units);
}

inline bool is_lto_ir(std::string_view input) {
  return input.starts_with("\xed\x43\x4e\x7f") || input.starts_with("BC\xc0\xde");
}

/// False if the file cannot be read.
inline bool append_file(const char* path, std::string& bytes) {
  std::FILE* file = std::fopen(path, "rbe");
  if (file == nullptr) return false;
  char block[4096];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file)) bytes.append(block, count);
  const bool is_complete = std::ferror(file) == 0;
  std::fclose(file);
  return is_complete;
}

}  // namespace cupola
