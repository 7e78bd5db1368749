// Calls a C function by a description of its parameters.
#pragma once

#include "python/bindings/codec.hpp"

namespace cupola::python::bindings {

/// What a parameter is for. Where there is a size, it is the value of another parameter.
enum class Role : std::uint8_t {
  in,         ///< An argument, passed by value.
  out,        ///< Points to a result.
  inout,      ///< Points to an argument that is also a result.
  array,      ///< Points to at least `size` items of an argument.
  out_array,  ///< Points to `size` items of a result.
  out_bytes,  ///< Points to `size` bytes of a result.
  borrowed,   ///< Is set to point to `size` items of a result, which the library owns.
  source,     ///< Points to `size` bytes of an argument.
  target,     ///< Points to `size` bytes of an argument, which are written.
};

struct Param {
  std::string name;
  Role role = Role::in;
  const Codec* codec = nullptr;  ///< Of what it points to, unless the role is `in`.
  /// The parameters that give the size: none, a count, a count and an offset, or a pitch, a width and a height.
  std::vector<int> sizes;
  int extra = 0;          ///< Added to the size.
  bool optional = false;  ///< An `inout` that may be left out, or an `array` that may be empty whatever the size.
};

struct Signature {
  std::string name, doc;
  std::vector<Param> params;
  const Codec* result = nullptr;
  bool blocks = true;     ///< Whether to release the GIL.
  bool compiles = false;  ///< Whether it is a `CompilerCall`.
  /// Gives the function's address, or raises. It is called on first use and again after a fork.
  nb::object resolve;
  /// If set, results come without the status, and `fail(status, first argument)` raises. Otherwise they come as a tuple
  /// after it.
  nb::object fail;
};

nb::object make_function(Signature signature, nb::handle module_name);

/// cuFile returns its own status and then the driver's. This is the latter, of this thread's last call that failed.
int second_status();

}  // namespace cupola::python::bindings
