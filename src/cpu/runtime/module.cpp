// Modules and kernels, as the driver sees them.
#include <algorithm>
#include <map>

#include "cpu/runtime/report.hpp"

namespace cupola::cpu {
namespace {

struct HostFunctions {
  std::mutex mutex;
  std::map<std::string, HostFunction, std::less<>> by_name;
};

HostFunctions& host_functions() {
  static HostFunctions& functions = *new HostFunctions;
  return functions;
}

HostFunction find_host_function(std::string_view name) {
  const std::lock_guard lock(host_functions().mutex);
  const auto found = host_functions().by_name.find(name);
  return found == host_functions().by_name.end() ? nullptr : found->second;
}

class LoadedKernel final : public Kernel {
 public:
  LoadedKernel(const translate::Program& program, const translate::Routine& routine)
      : program_(program), layout_(program.layout(routine)) {}

  const KernelInfo& info() const override { return layout_.info; }

  std::optional<Fault> run(const Launch& launch) const override {
    try {
      return Grid(code(launch), launch).run();
    } catch (const std::exception& error) {
      return host_failure(info(), error);
    }
  }

 private:
  Code& code(const Launch& launch) const {
    const Checks checks = launch.checks;
    const translate::Options options{checks, true, launch.block, volume(launch.cluster) > 1};
    const std::lock_guard lock(mutex_);
    QuickCode& quick = quick_.try_emplace(checks, program_, layout_, checks).first->second;
    Code& code = code_.try_emplace(options, program_, layout_, quick, options).first->second;
    code.prepare(launch);
    return code;
  }

  const translate::Program& program_;
  const translate::Layout layout_;
  mutable std::mutex mutex_;
  mutable std::map<Checks, QuickCode> quick_;
  mutable std::map<translate::Options, Code> code_;
};

class LoadedModule final : public Module {
 public:
  explicit LoadedModule(std::span<const Unit> units) : program_(units, find_host_function) {
    for (const translate::Routine& routine : program_.routines()) {
      if (!routine.function->is_kernel || find_kernel(routine.function->name)) continue;
      kernels_.push_back(by_name_[routine.function->name] = &owned_.emplace_back(program_, routine));
    }
    if (program_.variables().empty()) return;
    storage_ = map_pages(program_.storage_bytes() + 256);
    program_.place(storage_.get());
    for (const translate::Extent& extent : program_.variables())
      add_allocation(storage_.get() + extent.offset, extent.size);
  }

  ~LoadedModule() override {
    for (const translate::Extent& extent : program_.variables()) remove_allocation(storage_.get() + extent.offset);
  }

  std::span<const Kernel* const> kernels() const override { return kernels_; }

  const Kernel* find_kernel(std::string_view name) const override {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  std::optional<Variable> find_variable(std::string_view name) const override {
    std::optional<Variable> found;
    for (const translate::Extent& extent : program_.variables()) {
      if (extent.variable->name != name || (found && extent.variable->linkage == ptx::Linkage::internal)) continue;
      found = {storage_.get() + extent.offset, extent.size, extent.variable->managed};
    }
    return found;
  }

  bool has_managed_variables() const override {
    return std::ranges::any_of(program_.variables(), [](const auto& extent) { return extent.variable->managed; });
  }

 private:
  translate::Program program_;
  Pages storage_;
  std::deque<LoadedKernel> owned_;
  std::vector<const Kernel*> kernels_;
  std::map<std::string_view, const Kernel*> by_name_;
};

}  // namespace

std::unique_ptr<Module> Module::load(std::span<const Unit> units) { return std::make_unique<LoadedModule>(units); }

void define_host_function(std::string_view name, HostFunction function) {
  const std::lock_guard lock(host_functions().mutex);
  host_functions().by_name[std::string(name)] = function;
}

}  // namespace cupola::cpu
