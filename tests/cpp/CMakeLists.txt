# One program holds the C++ tests of the object model.
cupola_sources(sources tests/cpp)
if(NOT sources)
  return()
endif()
find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(cupola_tests ${sources})
cupola_configure(cupola_tests)
target_link_libraries(cupola_tests PRIVATE cupola GTest::gtest_main)
add_dependencies(cupola_tests cupola_llvm)
gtest_discover_tests(cupola_tests DISCOVERY_MODE PRE_TEST)
