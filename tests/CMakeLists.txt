find_package(GTest REQUIRED)

# Tests of the layers below LibTorch.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${core_sources})
target_include_directories(core_tests PRIVATE .)
target_compile_options(core_tests PRIVATE -O0)
target_precompile_headers(core_tests PRIVATE <gtest/gtest.h> <filesystem> <fmt/format.h> <opencv2/core.hpp>)
target_link_libraries(core_tests PRIVATE lanner_metrics lanner_archive lanner_machine opencv_imgproc opencv_imgcodecs
                                         GTest::gtest_main)

# Small programs through which pytest reaches the command-line frame and the archive layer.
foreach(fixture frame_fixture archive_fixture)
  add_executable(${fixture} cli/${fixture}.cpp)
  target_compile_options(${fixture} PRIVATE -O0)
  target_link_libraries(${fixture} PRIVATE lanner_cli lanner_archive)
endforeach()

# What `make test` builds. It runs each program whose name ends in _tests; pytest runs the others.
add_custom_target(lanner_tests DEPENDS core_tests frame_fixture archive_fixture)

if(LANNER_FUZZ)
  add_subdirectory(fuzz)
endif()
