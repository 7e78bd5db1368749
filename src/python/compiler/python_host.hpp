// The compiler's `Host`, answered by an instance of `cupola.compiler._host.Host`.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <unordered_map>

#include "compiler/host.hpp"

namespace cupola::python {

namespace nb = nanobind;

/// The compiler holds these only while it runs, with the GIL.
compiler::Object hold(nb::handle object);
/// None for a null object.
nb::object unhold(const compiler::Object& object);

/// From a pair of a type and a list of ints, floats and bytes.
compiler::Constant constant_from(nb::handle pair);
/// From anything with an attribute for each option.
compiler::Options options_from(nb::handle options);

class PythonHost final : public compiler::Host {
 public:
  explicit PythonHost(nb::handle host, PythonHost* root = nullptr)
      : host_(nb::borrow(host)), root_(root ? *root : *this) {}

  const compiler::Function& function(const compiler::Object& callable) override;
  compiler::External external(const compiler::Object& callable) override;
  const compiler::Constant& constant(const compiler::Object& object) override;
  compiler::Object object(const compiler::Constant& constant) override;
  compiler::Object attribute(const compiler::Object& object, const std::string& name) override;
  compiler::Object evaluate(const compiler::Object& callee, const std::vector<compiler::Object>& arguments,
                            const std::vector<std::string>& keywords) override;
  std::variant<std::monostate, compiler::Object, compiler::Snippet> overload(
      const compiler::Type& callee, const std::vector<compiler::Constant>& arguments,
      const std::vector<std::string>& keywords, bool own_only) override;
  bool is_overloaded(const std::string& builtin) override;
  void check_interrupt() override;
  std::optional<Member> member(const compiler::Type& owner, const std::string& name) override;

 private:
  /// Calls a method of the Python host. What it raises becomes an error at the line being compiled.
  nb::object ask(const char* method, const nb::tuple& arguments) const;

  nb::object host_;
  PythonHost& root_;
  std::unordered_map<PyObject*, std::unique_ptr<PythonHost>>
      others_;  ///< Of declared functions. Only the root has any.
  std::unordered_map<std::string, bool> overloaded_;
  std::unordered_map<compiler::Object, compiler::Function> functions_;
  std::unordered_map<compiler::Object, compiler::Constant> constants_;
};

}  // namespace cupola::python
