#include "cpu/debugger/replay.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "cpu/debugger/desk.hpp"
#include "cpu/debugger/tracer.hpp"

namespace cupola::cpu {
namespace {

class Replayer final : public Tracer {
 public:
  Replayer(const Module& module, const Launch& traced, std::vector<Range> copies, const debugging::Replay& request,
           Desk& desk)
      : Tracer(request.function, traced),
        module_(module),
        cluster_(traced.cluster),
        own_(std::move(copies)),
        request_(request),
        desk_(desk) {}

  std::string obstacle;

  void note_fault(const Fault& fault) noexcept override {
    if (fault.kind == Fault::Kind::failure) obstacle = fault.message;
    if (fault.kind == Fault::Kind::failure || fault.kind == Fault::Kind::cancelled) return;
    report = fault.message;
    ask(Cause::fault);
  }

  void note_allocation(Range range) override { own_.push_back(range); }

  void note_access(Range allocation, bool writes) override {
    if (std::ranges::any_of(own_, [&](const Range& range) { return range.holds(allocation.start); })) return;
    if (writes) refuse("it writes to memory that is not among its arguments");
    reads_outside = true;
  }

  bool prints() const override { return false; }

 private:
  [[noreturn]] void refuse(std::string why) {
    obstacle = std::move(why);
    throw Fault{Fault::Kind::cancelled, obstacle};
  }

  debugging::Order ask(Cause reached) {
    cause = reached;
    return desk_.ask(*this, request_.handler, [](bool) { return false; });
  }

  void examine(const Block& first) {
    for (const translate::Routine* routine : first.grid().code.layout().routines) {
      // What surfaces hold is not checked as memory is.
      if (std::ranges::count(routine->function->body, "sust", &ptx::Instruction::opcode) != 0)
        refuse("it writes to a surface");
      for (const ptx::Variable& variable : routine->unit->variables) {
        if (const auto found = module_.find_variable(variable.name))
          own_.push_back({address_of(found->address), found->size});
      }
    }
    own_.push_back({address_of(first.grid_workspace), 1});
  }

  void admit(Traced& traced) override {
    Block& running = *traced.thread->block;
    if (!std::exchange(is_examined_, true)) examine(running);
    if (!request_.only_block_of) return;
    const Dim3 wanted = unflatten(block_of(*request_.only_block_of), grid);
    for (int axis = 0; axis < 3; ++axis) {
      if (running.ctaid[axis] / cluster_[axis] != wanted[axis] / cluster_[axis]) running.exit(*traced.thread);
    }
  }

  void reach(Traced& traced, Cause reached) override {
    thread = traced.rank;
    if (reached != Cause::raise || request_.only_raise_of.value_or(thread) != thread) return;
    ask(reached);
    throw Fault{Fault::Kind::cancelled, "the replay is over"};
  }

  const Module& module_;
  const Dim3 cluster_;
  std::vector<Range> own_;
  const debugging::Replay& request_;
  Desk& desk_;
  bool is_examined_ = false;
};

}  // namespace

std::string replay(const Module& module, const Kernel& kernel, Launch launch, const Snapshot& arguments,
                   const debugging::Replay& request) {
  const Snapshot::Restored restored(arguments);
  std::atomic<bool> cancelled = false, is_over = false;
  launch.parameters = restored.parameters;
  launch.cancel = &cancelled;
  launch.checks = std::max(launch.checks, Checks::memory);
  launch.optimization = Optimization::never;
  Desk desk;
  auto obstacle = std::async(std::launch::async, [&] {
    Replayer replayer(module, launch, restored.ranges, request, desk);
    const std::optional<Fault> fault = kernel.run(launch);
    is_over = true;
    desk.dismiss();
    return fault && fault->kind == Fault::Kind::failure ? fault->message : replayer.obstacle;
  });
  while (!is_over) {
    desk.serve(/*lingers=*/true);
    if (!cancelled && request.is_interrupted()) cancelled = true;
  }
  return obstacle.get();
}

}  // namespace cupola::cpu
