// The whole object model. Each header below also stands alone, and compiles faster.
#pragma once

#include "cupola/checkpoint.hpp"
#include "cupola/error.hpp"
#include "cupola/graph.hpp"
#include "cupola/graphics.hpp"
#include "cupola/green_context.hpp"
#include "cupola/launch.hpp"
#include "cupola/memory_pool.hpp"
#include "cupola/memory_resources.hpp"
#include "cupola/profile.hpp"
#include "cupola/program_cache.hpp"
#include "cupola/system.hpp"
#include "cupola/tensor_map.hpp"
#include "cupola/transfer.hpp"
#include "cupola/virtual_memory.hpp"
#include "cupola/work.hpp"
