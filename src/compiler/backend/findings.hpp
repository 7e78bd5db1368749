// Fills in the findings of a request, at the end of its passes.
#pragma once

namespace cupola::compiler {

struct Compilation;

/// Before the passes: has all functions inlined that can be, so that their accesses are the kernel's.
void expose_accesses(Compilation& compilation);
void note_accesses(Compilation& compilation);

/// It also gives the library's inlined code the user's lines, for whoever reads the machine code.
void note_storage(Compilation& compilation);

}  // namespace cupola::compiler
