// What the compiler tells the CPU device about a unit of PTX, in a form that every assembler accepts.
#pragma once

namespace cupola {

/// A unit that has a variable of this name got its volatile stores from the compiler, which saw that lanes of a warp
/// may talk through them. The warp has to run them in step, and they are still plain stores to a search for races.
inline constexpr char in_step_symbol[] = "cupola_in_step";

}  // namespace cupola
