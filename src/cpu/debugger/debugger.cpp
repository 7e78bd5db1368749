#include "cpu/debugger/debugger.hpp"

#include <algorithm>

#include "cpu/debugger/desk.hpp"
#include "cpu/debugger/replay.hpp"
#include "cpu/debugger/stepper.hpp"
#include "cpu/driver/scheduler.hpp"

namespace cupola::cpu::api {
namespace {

/// Even a launch with no arrays uses up this much of what its kernel may save, so that warm launches save nothing.
constexpr std::size_t least_charge = 16 << 10;
constexpr std::size_t most_saved_after_failure = 256 << 20;

struct Known : debugging::KernelFacts {
  decltype(debugging::Order::breakpoints) breakpoints;
};

struct Failed {
  debugging::Failure failure;
  Launch launch;
  std::optional<Snapshot> arguments;
};

// Never destroyed: workers outlive the process's static objects.
auto& kernels = *new std::unordered_map<std::uint64_t, Known>;
auto& last_failed = *new std::shared_ptr<const Failed>;
Desk& desk = *new Desk;

/// One launch of a kernel that has been introduced. Only its constructor needs the lock.
class Watched {
 public:
  Watched(const Function& function, const Launch& launch, Known& known)
      : function_(function), launch_(launch), known_(known) {
    if (known.record_size != 0)
      record_ = reinterpret_cast<char*>(word_at(launch.parameters, function.info().parameters.back().offset));
    if (known.saved_bytes < least_charge) return;
    arguments_.emplace(function.info(), launch.parameters, known.record_size);
    const std::size_t charge = std::max(arguments_->size(), least_charge);
    if (charge > known.saved_bytes) arguments_.reset();
    known.saved_bytes -= arguments_ ? charge : least_charge;
  }

  std::optional<Fault> run() {
    if (arguments_) arguments_->save();
    const bool had_raised = has_raised();
    const std::optional<Fault> fault = known_.handler ? run_traced() : function_.kernel.run(launch_);
    if (fault ? fault->kind != Fault::Kind::cancelled : has_raised() && !had_raised) describe_failure(fault);
    return fault;
  }

  const Known& known() const { return known_; }
  std::shared_ptr<const Failed> failed;

 private:
  bool has_raised() const { return record_ != nullptr && *reinterpret_cast<volatile std::uint32_t*>(record_) != 0; }

  std::optional<Fault> run_traced() {
    const auto gives_up = [&](bool is_being_asked) {
      if (!*launch_.cancel || !is_being_asked) return launch_.cancel->load();
      const Locked locked;
      return is_exiting();
    };
    launch_.optimization = Optimization::never;
    Stepper stepper(function_.handle(), launch_, {.breakpoints = known_.breakpoints},
                    [&](const debugging::Stop& stop) { return desk.ask(stop, known_.handler, gives_up); });
    stepper.record = record_;
    std::optional<Fault> fault = function_.kernel.run(launch_);
    known_.breakpoints = stepper.order().breakpoints;
    has_stopped_ = stepper.has_stopped();
    desk.dismiss();
    return fault;
  }

  void describe_failure(const std::optional<Fault>& fault) {
    const bool is_from_start = arguments_.has_value();
    if (!arguments_) arguments_.emplace(function_.info(), launch_.parameters, known_.record_size);
    if (!is_from_start && arguments_->size() <= most_saved_after_failure) arguments_->save();
    failed = std::make_shared<const Failed>(Failed{{.function = function_.handle(),
                                                    .grid = launch_.grid,
                                                    .block = launch_.block,
                                                    .report = fault ? fault->message : "",
                                                    .record = fault ? "" : std::string(record_, known_.record_size),
                                                    .is_cooperative = launch_.cooperative,
                                                    .has_memory = arguments_->is_saved(),
                                                    .is_from_start = is_from_start,
                                                    .has_stopped = has_stopped_},
                                                   launch_,
                                                   std::move(arguments_)});
  }

  const Function& function_;
  Launch launch_;
  Known known_;
  char* record_ = nullptr;
  std::optional<Snapshot> arguments_;
  bool has_stopped_ = false;
};

void introduce(CUfunction function, const debugging::KernelFacts& facts) {
  const Locked locked;
  if (std::has_single_bit(kernels.size()))
    std::erase_if(kernels, [](const auto& entry) { return Object::lookup(entry.first) == nullptr; });
  kernels[reinterpret_cast<std::uintptr_t>(function)] = {facts};
}

std::optional<debugging::Failure> last_failure() {
  const Locked locked;
  return last_failed ? std::optional(last_failed->failure) : std::nullopt;
}

std::string replay_last(const debugging::Replay& request) {
  const Locked locked;
  try {
    const std::shared_ptr<const Failed> failed = last_failed;
    const auto function = share(find<Function>(request.function));
    if (!failed || !failed->failure.has_memory || function->info().parameter_bytes != failed->launch.parameters.size())
      return "another launch has failed since";
    const Unlocked unlocked;
    return replay(*function->module, function->kernel, failed->launch, *failed->arguments, request);
  } catch (const Failure&) {
    return "its code has been unloaded";
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

std::optional<Fault> run_debuggably(const Function& function, Launch launch, bool follows_fault) {
  const auto found = kernels.find(function.id());
  std::optional<Watched> watched;
  if (found != kernels.end()) watched.emplace(function, launch, found->second);
  std::optional<Fault> fault;
  {
    const Unlocked unlocked;
    fault = watched ? watched->run() : function.kernel.run(launch);
  }
  if (watched && watched->known().handler) kernels[function.id()].breakpoints = watched->known().breakpoints;
  if (follows_fault) return fault;
  if (watched && watched->failed) last_failed = watched->failed;
  if (!watched && fault && fault->kind != Fault::Kind::cancelled)
    last_failed = std::make_shared<const Failed>(Failed{{.report = fault->message}});
  return fault;
}

void serve_stopped_launch() {
  if (!desk.has_question()) return;
  if (desk.is_served_here())
    fail(CUDA_ERROR_NOT_PERMITTED, "this waits for the device, which has stopped at the prompt");
  const Unlocked unlocked;
  desk.serve();
}

}  // namespace cupola::cpu::api

extern "C" [[gnu::visibility("default")]] const cupola::debugging::CpuDebugger cupola_cpu_debugger = {
    cupola::cpu::api::introduce, cupola::cpu::api::last_failure, cupola::cpu::api::replay_last};
