#include <gtest/gtest.h>

#include <cupola/cupola.hpp>
#include <thread>

namespace cupola {
namespace {

template <class Exception>
testing::AssertionResult throws(std::string_view words, const auto& action) {
  try {
    action();
  } catch (const Exception& error) {
    return testing::AssertionResult(std::string_view(error.what()).find(words) != std::string_view::npos)
           << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

class ObjectModel : public testing::Test {
 protected:
  static std::vector<int> read(const Buffer& buffer, const Stream& stream) {
    std::vector<int> values(buffer.size() / sizeof(int));
    buffer.download(values.data(), stream);
    stream.sync();
    return values;
  }

  static Kernel add() {
    const char* source = R"(extern "C" __global__ void add(int* p, int n) { p[threadIdx.x] += n; })";
    return Program(source).compile().get_kernel("add");
  }

  const Device device;
  const Stream stream = device.create_stream();
};

TEST_F(ObjectModel, LaunchesWithoutChangingTheCurrentContext) {
  std::thread([&] {
    const Buffer buffer = device.allocate(32 * sizeof(int), stream);
    buffer.fill(1, stream);
    launch(stream, {.block = 32}, add(), buffer, 2);
    EXPECT_EQ(read(buffer, stream), std::vector(32, 3));
    EXPECT_FALSE(Context::current());
  }).join();
}

TEST_F(ObjectModel, NamesTheWrongArgument) {
  const Kernel kernel = add();
  const Buffer buffer = device.allocate(4, stream);
  EXPECT_TRUE(throws<std::invalid_argument>("takes 2", [&] { launch(stream, {}, kernel, buffer); }));
  EXPECT_TRUE(throws<std::invalid_argument>("argument 1", [&] { launch(stream, {}, kernel, buffer, 1.0); }));
  EXPECT_TRUE(throws<DriverError>("4096 threads", [&] { launch(stream, {.block = {64, 64}}, kernel, buffer, 1); }));
}

TEST_F(ObjectModel, CopiesShareAndClosingDropsOne) {
  Stream copy = stream;
  EXPECT_EQ(copy, stream);
  copy.close();
  EXPECT_TRUE(throws<std::runtime_error>("Stream has been closed", [&] { copy.sync(); }));
  EXPECT_NO_THROW(stream.sync());
  EXPECT_THROW(Buffer().size(), std::runtime_error);
}

TEST_F(ObjectModel, ABufferKeepsItsResourceAlive) {
  auto pool = std::make_shared<DeviceMemoryResource>(device, DeviceMemoryResourceOptions{.max_size = 32 << 20});
  const std::weak_ptr<MemoryResource> alive = pool;
  Buffer buffer = pool->allocate(16, stream);
  EXPECT_THROW(pool->allocate(1 << 30, stream), OutOfMemoryError);
  pool.reset();
  buffer.fill(5, stream);
  EXPECT_EQ(read(buffer.clone(stream), stream), std::vector(4, 5));
  buffer.close();
  EXPECT_TRUE(alive.expired());
}

TEST_F(ObjectModel, AResourceOnTheStackIsRefused) {
  LegacyPinnedMemoryResource pinned;
  EXPECT_TRUE(throws<std::logic_error>("shared_ptr", [&] { pinned.allocate(8); }));
}

TEST_F(ObjectModel, OldCopiesOfAGrownBufferStayValid) {
  const auto resource = std::make_shared<VirtualMemoryResource>(device);
  Buffer buffer = resource->allocate(1, stream);
  const Buffer before = buffer;
  const Buffer neighbour = std::make_shared<VirtualMemoryResource>(
                               device, VirtualMemoryResourceOptions{.addr_hint = buffer.handle() + buffer.size()})
                               ->allocate(1);
  resource->grow(buffer, 2 * buffer.size());
  buffer.fill(4, stream);
  EXPECT_EQ(read(before, stream).front(), 4);
}

TEST_F(ObjectModel, AFailedCompilationCarriesTheLog) {
  try {
    Program("__global__ void k() { missing(); }").compile();
    FAIL();
  } catch (const NvrtcError& error) {
    EXPECT_NE(error.log.find("missing"), std::string::npos);
  }
}

TEST_F(ObjectModel, ACacheServesWholeEntriesAndReplacesDamagedOnes) {
  const std::string source = "__global__ void k() {}";
  const std::string key = program_cache_key(source, SourceType::cxx, {}, CodeType::cubin);
  const auto cache = make_memory_cache();
  const std::string code = compile_cached(*cache, source).code();
  cache->put(key, code + "mark");
  EXPECT_EQ(compile_cached(*cache, source).code(), code + "mark");
  cache->put(key, code.substr(0, 100));
  EXPECT_EQ(compile_cached(*cache, source).code(), code);
}

TEST_F(ObjectModel, ThreadsShareAKernelAndABuffer) {
  const Kernel kernel = add();
  const Buffer shared = device.allocate(sizeof(int), stream);
  shared.fill(7, stream);
  stream.sync();
  std::vector<std::jthread> threads;
  for (int number = 0; number < 16; ++number) {
    threads.emplace_back([&, number] {
      device.set_current();
      for (int round = 0; round < 10; ++round) {
        const Stream own = device.create_stream();
        const Buffer buffer = device.allocate(shared.size(), own);
        buffer.copy_from(shared, own);
        launch(own, {.shmem_size = 16}, kernel, buffer, number);
        EXPECT_EQ(read(buffer, own), std::vector{7 + number});
      }
    });
  }
}

}  // namespace
}  // namespace cupola
