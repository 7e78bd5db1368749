#pragma once

#include <array>
#include <map>

#include "cpu/driver/memory.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {

struct Code;

/// One handle serves as both CUfunction and CUkernel.
struct Function : Object {
  Function(std::shared_ptr<Module> module, const Kernel& kernel, const Code& code);

  const KernelInfo& info() const { return kernel.info(); }
  int operator[](CUfunction_attribute attribute) const { return attributes[attribute]; }

  /// The cluster shape that every launch must have; zeros if there is none.
  Dim3 required_cluster() const;

  std::shared_ptr<Module> module;  ///< Queued launches and graphs keep it loaded.
  const Kernel& kernel;
  std::uint64_t code_id;
  std::array<int, CU_FUNC_ATTRIBUTE_MAX> attributes{};
};

/// A module, which has an owner, or a library, which serves every context and is its own module.
struct Code : Object {
  using Object::Object;
  ~Code() override;

  std::shared_ptr<Module> module;
  std::vector<std::shared_ptr<Function>> functions;
  std::map<CUdeviceptr, AllocationPtr> variables;  ///< Those whose address has been handed out.
};

/// See `CpuExtension::set_assembler`.
void ask_before_loading(const char* (*objection)(const char* ptx));

}  // namespace cupola::cpu::api
