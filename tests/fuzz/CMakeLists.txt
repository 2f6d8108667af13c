# Built by tests/fuzz/run, which compiles the layers with Clang, coverage and sanitizers.
foreach(target fuzz_labels fuzz_images fuzz_pickles)
  add_executable(${target} ${target}.cpp)
  target_include_directories(${target} PRIVATE ..)
  target_link_libraries(${target} PRIVATE lanner_dataset lanner_archive)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
endforeach()
