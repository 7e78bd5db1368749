// How launches with one pattern of argument types become the parameters of one overload.
#pragma once

#include <algorithm>
#include <vector>

#include "python/cuda/arguments.hpp"

namespace cupola::python {

class Overload;

using Parameters = SmallVector<void*, 128>;

class Binding {
 public:
  /// `plan` is what `CUDADispatcher._bind` made of `description`, the arguments' own.
  Binding(const Arguments& arguments, nb::handle keywords, ComputeCapability capability, nb::object description,
          nb::handle plan);

  bool matches(const Arguments& arguments, PyObject* keywords, ComputeCapability capability) const {
    return std::equal(keys_.begin(), keys_.end(), arguments.keys.begin(), arguments.keys.end()) &&
           capability == capability_ && (keywords == keywords_.ptr() || has_keywords(keywords)) &&
           (literals_.empty() || has_literals(arguments));
  }

  /// Converts the arguments' words where the overload asks for other types, and points at each parameter among them.
  void apply(Arguments& arguments, Parameters& parameters) const {
    if (!limits_.empty()) check_limits(arguments);
    if (!constants_.empty() || !conversions_.empty()) convert(arguments);
    char* const base = reinterpret_cast<char*>(arguments.words.begin());
    void** out = parameters.extend(offsets_.size());
    for (const std::uint32_t offset : offsets_) *out++ = base + offset;
  }

  /// The parameters that `apply` gave, in one block, as the kernel sees them.
  std::string pack(const Parameters& parameters) const;

  Overload& overload() const { return *native_overload_; }
  const nb::object& overload_object() const { return overload_; }
  int traverse(visitproc visit, void* arg) const;

 private:
  struct Conversion {
    std::uint32_t offset;
    DLDataType from;
    DLDataType to;
  };

  /// The range of one of the words, and the message of the OverflowError.
  struct Limit {
    std::uint32_t word;
    std::int64_t least, most;
    std::string complaint;
  };

  struct Shape {
    std::uint32_t size;
    std::uint32_t alignment;
  };

  bool has_literals(const Arguments& arguments) const;
  bool has_keywords(PyObject* keywords) const;
  void check_limits(const Arguments& arguments) const;
  void convert(Arguments& arguments) const;

  std::vector<ArgumentKey> keys_;
  ComputeCapability capability_;
  nb::object keywords_;
  nb::object overload_;
  Overload* native_overload_;
  std::vector<std::uint32_t> offsets_;
  std::vector<Conversion> conversions_;
  std::vector<Limit> limits_;
  std::vector<std::pair<std::uint32_t, std::string>> literals_;  ///< The offset and bytes of each value in the code.
  std::string constants_;  ///< Appended to the words: defaults, and the flags and zeros of optionals.
  std::vector<Shape> shapes_;
  nb::object description_;  ///< Keeps alive the types whose addresses are in the keys.
};

}  // namespace cupola::python
