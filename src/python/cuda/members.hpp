// The members of arguments that are no tuples: instances of dataclasses and enums, and plain functions. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

namespace cupola::python {

namespace nb = nanobind;

struct Members {
  struct Member {
    nb::object value;
    bool is_constant;  ///< It counts by its identity, and is not passed.
  };

  nb::handle whole;  ///< The class, or the function's code.
  std::vector<Member> all;
};

bool has_fields(nb::handle value);

/// The fields of an instance. For a function: its namespace, its captured variables, the globals that it names (an
/// ellipsis where there is none), and its defaults. So one lambda is compiled once, however often it is made, and sees
/// the values of each launch. Nothing for any other value, or for a function that has to count by its identity.
std::optional<Members> members_of(nb::handle value, unsigned depth);

}  // namespace cupola::python
