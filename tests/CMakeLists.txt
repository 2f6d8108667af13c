find_package(GTest REQUIRED)

# Tests of the layers below LibTorch.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${core_sources})
target_include_directories(core_tests PRIVATE .)
target_compile_options(core_tests PRIVATE -O0)
target_precompile_headers(core_tests PRIVATE <gtest/gtest.h> <filesystem> <fmt/format.h> <opencv2/core.hpp>)
target_link_libraries(core_tests PRIVATE lanner_metrics lanner_archive lanner_machine opencv_imgproc opencv_imgcodecs
                                         GTest::gtest_main)
