#pragma once

#include "cpu/driver/graph.hpp"

namespace cupola::cpu::api {

/// The operation that `node` has in the executable graph.
const Operation& instantiated_operation(CUgraphExec executable, CUgraphNode node);

/// Replaces it for future launches.
void replace_operation(CUgraphExec executable, CUgraphNode node, OperationPtr operation);

/// Lets kernels call cudaGraphSetConditional.
void define_graph_functions();

}  // namespace cupola::cpu::api
