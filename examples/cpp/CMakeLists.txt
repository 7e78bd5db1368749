cmake_minimum_required(VERSION 3.25)
project(cupola_example LANGUAGES CXX)

find_package(cupola REQUIRED)

add_executable(saxpy saxpy.cpp)
target_compile_features(saxpy PRIVATE cxx_std_20)
target_link_libraries(saxpy PRIVATE cupola::cupola)
