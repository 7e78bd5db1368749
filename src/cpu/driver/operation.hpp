// A piece of device work. The same object serves a stream and a graph node.
#pragma once

#include "cpu/driver/api.hpp"
#include "cpu/driver/scheduler.hpp"

namespace cupola::cpu::api {

/// Never changed once it is made: editing a node replaces its operation.
struct Operation {
  explicit Operation(CUgraphNodeType type) : type(type) {}
  virtual ~Operation() = default;

  /// Called with the lock held. A failure becomes the context's fault.
  virtual void run(const std::atomic<bool>& /*cancelled*/) const {}
  virtual Pace pace() const { return Pace::slow; }

  /// Its parameters, for drawings of graphs.
  virtual std::string describe() const { return {}; }

  CUgraphNodeType type;
};

using OperationPtr = std::shared_ptr<const Operation>;

struct HostCall : Operation {
  HostCall(CUhostFn function, void* data);
  void run(const std::atomic<bool>& cancelled) const override;
  std::string describe() const override;

  CUhostFn function;
  void* data;
};

/// Writes and awaits words of memory.
struct MemoryOperations : Operation {
  explicit MemoryOperations(std::span<const CUstreamBatchMemOpParams> steps);
  void run(const std::atomic<bool>& cancelled) const override;
  std::string describe() const override;

  std::vector<CUstreamBatchMemOpParams> steps;
};

/// Looks again and again, without the lock, for a change that nothing announces.
void poll_until(const std::function<bool()>& has_happened, const std::atomic<bool>& cancelled);

}  // namespace cupola::cpu::api
