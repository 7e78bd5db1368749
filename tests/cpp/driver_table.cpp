#include <gtest/gtest.h>

#include "cupola/system.hpp"
#include "driver/driver.hpp"
#include "driver/nvrtc.hpp"

namespace cupola {
namespace {

TEST(DriverTable, AFailedCallNamesItselfAndKeepsItsCode) {
  CUdevice device = 0;
  EXPECT_EQ(CUPOLA_TRY(cuDeviceGet, &device, 99), CUDA_ERROR_INVALID_DEVICE);
  try {
    CUPOLA_CALL(cuDeviceGet, &device, 99);
    FAIL();
  } catch (const DriverError& error) {
    EXPECT_EQ(error.code, CUDA_ERROR_INVALID_DEVICE);
    EXPECT_TRUE(std::string_view(error.what()).starts_with("cuDeviceGet: "));
  }
}

TEST(DriverTable, ItHasWhatItsVersionPromises) {
  EXPECT_TRUE(driver::has(driver::Entry::cuMemAdvise));
  EXPECT_EQ(driver::has(driver::Entry::cuStreamGetDevice), driver::version() >= 12080);
  EXPECT_EQ(driver::lookup("cuNoSuchFunction", 12000), nullptr);
}

TEST(Libraries, ACompileErrorCarriesTheLog) {
  nvrtcProgram program = nullptr;
  CUPOLA_NVRTC_CALL(nvrtcCreateProgram, &program, "no_such_type x;", "bad.cu", 0, nullptr, nullptr);
  try {
    check(CUPOLA_NVRTC_TRY(nvrtcCompileProgram, program, 0, nullptr), "nvrtcCompileProgram", program);
    ADD_FAILURE();
  } catch (const NvrtcError& error) {
    EXPECT_NE(error.log.find("no_such_type"), std::string::npos);
  }
  CUPOLA_NVRTC_CALL(nvrtcDestroyProgram, &program);
}

TEST(System, ItListsTheDevicesThatCudaSees) {
  EXPECT_EQ(system::Device::all().size(), system::Device::count());
  EXPECT_EQ(system::Device::by_uuid(Device(0).uuid()).to_cuda_device(), Device(0));
  EXPECT_EQ((system::SystemEvent{0, 0x0001c100}.pci_bus_id()), "00000001:C1:00.0");
}

}  // namespace
}  // namespace cupola
