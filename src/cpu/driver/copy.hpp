// Copies and fills. Every form of either is checked and run as its most general one.
#pragma once

#include "cpu/driver/operation.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {

struct Copy : Operation {
  /// One side, reduced to addresses.
  struct Side : Rows {
    std::size_t span = 0;  ///< From the first byte to the last.
    bool is_pageable = false;
    bool is_on_host = false;
    bool blocks = false;                ///< A copy that takes no stream is over when it returns.
    std::shared_ptr<const void> owner;  ///< An array, or staged bytes.
  };

  explicit Copy(const CUDA_MEMCPY3D& parameters);
  void run(const std::atomic<bool>& cancelled) const override;
  Pace pace() const override;
  std::string describe() const override;
  std::size_t bytes() const { return parameters.WidthInBytes * parameters.Height * parameters.Depth; }

  CUDA_MEMCPY3D parameters;
  Side from, to;
};

struct Fill : Operation {
  explicit Fill(const CUDA_MEMSET_NODE_PARAMS& parameters);
  void run(const std::atomic<bool>& cancelled) const override;
  Pace pace() const override;
  std::string describe() const override;

  CUDA_MEMSET_NODE_PARAMS parameters;
  std::size_t span = 0;
  bool blocks = false;  ///< As for a copy.
};

}  // namespace cupola::cpu::api
