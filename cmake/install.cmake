# Everything installs into <prefix>/cupola, which in a wheel is the Python package.
include(CMakePackageConfigHelpers)

install(TARGETS cupola cupola_cuda_headers EXPORT cupola LIBRARY DESTINATION cupola INCLUDES DESTINATION cupola/include)
install(TARGETS cupola_llvm LIBRARY DESTINATION cupola)
install(DIRECTORY include/cupola third_party/dlpack DESTINATION cupola/include)
install(EXPORT cupola NAMESPACE cupola:: FILE cupola-targets.cmake DESTINATION cupola/cmake)
write_basic_package_version_file(cupola-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/cupola-config.cmake "${PROJECT_BINARY_DIR}/cupola-config-version.cmake" DESTINATION cupola/cmake)
