// What the files of cupola._interop share.
#pragma once

#include "python/support/binding.hpp"

namespace cupola::python {

void bind_textures(nb::module_& m);
void bind_graphics(nb::module_& m);

/// Makes a `with` block end in `close()`.
inline void def_context_manager(nb::handle type) {
  nb::cpp_function_def([](nb::handle self) { return nb::borrow(self); }, nb::scope(type), nb::name("__enter__"),
                       nb::is_method());
  nb::cpp_function_def([](nb::handle self, const nb::args&) { self.attr("close")(); }, nb::scope(type),
                       nb::name("__exit__"), nb::is_method());
}

}  // namespace cupola::python
