// One word that tells the type of one kernel argument, or of one member of a tuple.
#pragma once

#include "python/support/array_layout.hpp"

namespace cupola::python {

/// Two launches with equal keys use one overload and lay out their parameters alike.
class ArgumentKey {
 public:
  enum class Kind : std::uint8_t { none, scalar, array, record, tuple, packed, object };
  static constexpr unsigned max_members = 4095;

  ArgumentKey() = default;
  static ArgumentKey none() { return {Kind::none, nullptr, 0}; }
  static ArgumentKey scalar(const ItemType& item, bool is_python) { return {Kind::scalar, &item, is_python}; }
  static ArgumentKey record(const ItemType& item) { return {Kind::record, &item, 0}; }
  /// The members' keys follow this one. `whole` is the class of a tuple, a dataclass or an enum, or a function's code.
  static ArgumentKey tuple(nb::handle whole, unsigned members) { return {Kind::tuple, whole.ptr(), members}; }
  /// Something that exists only at compile time, such as a module.
  static ArgumentKey object(nb::handle itself) { return {Kind::object, itself.ptr(), 0}; }
  /// `type` is one of `cupola.types`, which are interned.
  static ArgumentKey packed(nb::handle type, unsigned words) { return {Kind::packed, type.ptr(), words}; }

  static ArgumentKey array(const ArrayLayout& layout) {
    std::uint64_t offsets = layout.data;
    for (const Axis& axis : layout.axes()) offsets |= axis.extent > 1 ? axis.stride : 0;
    const unsigned order = layout.is_c_contiguous() ? 0 : layout.is_f_contiguous() ? 1 : 2;
    const bool misaligned = (offsets & (layout.item->alignment - 1)) != 0 && layout.size() > 0;
    return {Kind::array, layout.item,
            layout.rank << 4 | unsigned{misaligned} << 3 | unsigned{layout.readonly} << 2 | order};
  }

  bool operator==(const ArgumentKey&) const = default;

  Kind kind() const { return static_cast<Kind>(bits_ & 15); }
  const ItemType& item() const { return *reinterpret_cast<const ItemType*>(bits_ >> 16); }
  nb::handle type() const { return reinterpret_cast<PyObject*>(bits_ >> 16); }
  unsigned members() const { return detail(); }
  bool is_python() const { return detail() != 0; }  ///< Of a scalar: it is no NumPy scalar.
  unsigned rank() const { return detail() >> 4; }
  bool misaligned() const { return (detail() & 8) != 0; }
  bool readonly() const { return (detail() & 4) != 0; }
  char order() const { return "CFA"[detail() & 3]; }

  /// How many 64-bit words the value takes. A number has room for any that it is converted to. An array has its
  /// address, its extents and its strides.
  unsigned words() const {
    switch (kind()) {
      case Kind::scalar:
        return 2;
      case Kind::array:
        return 1 + 2 * rank();
      case Kind::record:
        return 1;
      case Kind::packed:
        return detail();
      default:
        return 0;
    }
  }

 private:
  ArgumentKey(Kind kind, const void* subject, unsigned detail)
      : bits_(reinterpret_cast<std::uint64_t>(subject) << 16 | detail << 4 | static_cast<unsigned>(kind)) {}
  unsigned detail() const { return (bits_ >> 4) & max_members; }

  std::uint64_t bits_;
};

}  // namespace cupola::python
