cupola_python_module(cuda cupola_python_support cupola_jit)
# nanobind optimises for size, but these files are the path of every launch.
set(launch_path arguments.cpp binding.cpp dispatcher.cpp launch.cpp repeat.cpp session.cpp ../../runtime/tiles.cpp
  ../../runtime/versions.cpp)
list(TRANSFORM launch_path PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
set_source_files_properties(${launch_path} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;-fno-plt")
