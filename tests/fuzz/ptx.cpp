// Feeds text to the CPU device's parser, linker and translator. It must be accepted, or refused with a line.
#include <cstdlib>

#include "cpu/translate/program.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cupola::cpu;

  // A zero byte starts a second unit.
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::vector<Unit> units{{text, "input"}};
  if (const std::size_t end = text.find('\0'); end != std::string_view::npos)
    units.push_back({text.substr(end + 1), "input"});

  bool loaded = false;
  try {
    translate::Program program(units, [](std::string_view) -> HostFunction { return nullptr; });
    std::vector<translate::Layout> kernels;
    for (const translate::Routine& routine : program.routines()) {
      if (routine.function->is_kernel) kernels.push_back(program.layout(routine));
    }
    loaded = true;
    std::vector<std::byte> storage(std::min<std::uint64_t>(program.storage_bytes(), 1 << 20));
    if (storage.size() == program.storage_bytes()) program.place(storage.data());
    const translate::Options options{size % 2 == 0 ? Checks::memory : Checks::off, size % 3 != 0, {32, 2, 1}};
    for (const translate::Layout& kernel : kernels) program.translate(kernel, options);
  } catch (const LoadError& error) {
    if (loaded || !std::string_view(error.what()).starts_with("input, line ")) std::abort();
  }
  return 0;
}
