#include <gtest/gtest.h>

#include "cupola/cupola.hpp"

namespace cupola {
namespace {

class GraphTest : public testing::Test {
 protected:
  GraphTest() {
    device.set_current();
    stream = device.create_stream();
    counter = device.allocate(sizeof(int), stream);
    counter.fill(0, stream);
  }

  int after(const Graph& graph) const {
    int value = 0;
    graph.launch(stream);
    counter.download(&value, stream);
    stream.sync();
    return value;
  }

  Device device{0};
  Stream stream;
  Buffer counter;
  Kernel add =
      Program(R"(extern "C" __global__ void add(int* p, int n) { atomicAdd(p, n); })").compile().get_kernel("add");
};

TEST_F(GraphTest, NodesRunInOrderAndCanBeEdited) {
  int calls = 0;
  const GraphDefinition definition;
  const MemsetNode filled = definition.memset(counter, {.value = 5, .element_size = 4, .width = 1});
  const KernelNode added = filled.launch({.block = 2}, add, counter, 10);
  added.callback([&] { ++calls; });
  const Graph graph = definition.instantiate();
  EXPECT_EQ(after(graph), 25);
  graph.update(added, {.block = 3}, KernelCall::of(add, counter, 100));
  EXPECT_EQ(after(graph), 305);
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(filled.successors().at(0).as<KernelNode>().kernel(), add);
  EXPECT_THROW(filled.as<KernelNode>(), std::invalid_argument);
  EXPECT_THROW(filled.launch({}, add, counter, 1.0), std::invalid_argument);
}

TEST_F(GraphTest, ABuilderPassesAsAStream) {
  const GraphBuilder builder(device.create_stream());
  builder.begin_building();
  const auto [then, otherwise] = builder.if_else(builder.create_condition(0));
  then.definition().launch({}, add, counter, 1);
  launch(otherwise.begin_building(), {}, add, counter, 20);
  otherwise.end_building();
  launch(builder, {}, add, counter, 300);
  EXPECT_EQ(after(builder.end_building().complete()), 320);
}

}  // namespace
}  // namespace cupola
