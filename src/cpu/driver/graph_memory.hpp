// Allocation and freeing as nodes. The address is fixed when the node is made; the memory lives from run to run.
#pragma once

#include "cpu/driver/memory.hpp"
#include "cpu/driver/operation.hpp"

namespace cupola::cpu::api {

struct GraphAllocation : Operation {
  GraphAllocation(const CUmemPoolProps& properties, std::span<const CUmemAccessDesc> grants, std::size_t size);
  void run(const std::atomic<bool>& cancelled) const override;
  std::string describe() const override { return concat(memory->size, " bytes at ", hex(memory->address)); }

  CUmemPoolProps properties;
  std::vector<CUmemAccessDesc> grants;
  AllocationPtr memory;
};

struct GraphFree : Operation {
  explicit GraphFree(CUdeviceptr address);
  void run(const std::atomic<bool>&) const override { memory->end_life(); }
  std::string describe() const override { return hex(memory->address); }

  AllocationPtr memory;
};

}  // namespace cupola::cpu::api
