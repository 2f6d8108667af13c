find_package(GTest REQUIRED)

# Tests of the layers below LibTorch.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${core_sources})
target_include_directories(core_tests PRIVATE .)
target_compile_options(core_tests PRIVATE -O0)
target_link_libraries(core_tests PRIVATE lanner_report lanner_memory lanner_archive lanner_machine opencv_imgproc opencv_imgcodecs
                                         GTest::gtest_main)

# Small programs through which pytest reaches the command-line frame, the archive layer and polygon filling.
foreach(fixture frame_fixture archive_fixture mask_fixture)
  add_executable(${fixture} cli/${fixture}.cpp)
  target_compile_options(${fixture} PRIVATE -O0)
  target_link_libraries(${fixture} PRIVATE lanner_cli lanner_archive lanner_geometry)
endforeach()

# Tests of the layers that use LibTorch.
file(GLOB torch_sources CONFIGURE_DEPENDS torch/*.cpp)
add_executable(torch_tests ${torch_sources})
target_include_directories(torch_tests PRIVATE .)
target_compile_options(torch_tests PRIVATE -O0)
set_target_properties(torch_tests PROPERTIES UNITY_BUILD_BATCH_SIZE ${small_batch_size})
target_link_libraries(torch_tests PRIVATE lanner_api opencv_imgproc GTest::gtest)

# Those of the kernels alone, for `make arm-check`.
add_executable(kernel_checks torch/main.cpp torch/simulated_device.cpp torch/ops_test.cpp torch/transformer_test.cpp)
target_include_directories(kernel_checks PRIVATE .)
target_compile_options(kernel_checks PRIVATE -O0)
set_target_properties(kernel_checks PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(kernel_checks PRIVATE lanner_api opencv_imgproc GTest::gtest)

# One model on given tensors, for the comparisons in parity/.
add_executable(model_probe parity/model_probe.cpp)
target_compile_options(model_probe PRIVATE -O0)
target_link_libraries(model_probe PRIVATE lanner_models)

add_executable(sam_probe parity/sam_probe.cpp)
target_compile_options(sam_probe PRIVATE -O0)
target_link_libraries(sam_probe PRIVATE lanner_outlining)

add_executable(nccl_fixture cli/nccl_fixture.cpp)
target_compile_options(nccl_fixture PRIVATE -O0)
target_link_libraries(nccl_fixture PRIVATE lanner_runtime)

# Under the names of NVIDIA's libraries, in build/mocks.
function(lanner_mock name source version)
  add_library(mock_${name} SHARED mocks/${source}.cpp)
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks)
endfunction()
lanner_mock(nvidia-ml nvml 1)
lanner_mock(cuda nvml 1)
lanner_mock(nccl nccl 2)

# Tests of --time preload it.
add_library(work_clock SHARED cli/work_clock.cpp)
set_target_properties(work_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks)

add_executable(detect_example ../examples/detect.cpp)
target_compile_options(detect_example PRIVATE -O0)
target_link_libraries(detect_example PRIVATE onnxruntime::onnxruntime)
target_include_directories(detect_example SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})

# Never built here: a test builds it against the installed tree. This gives the linter its command.
add_library(library_example OBJECT ../examples/library/train_and_find.cpp)
target_link_libraries(library_example PRIVATE lanner_api)

# What `make test` builds. It runs each program whose name ends in _tests; pytest runs the others.
add_custom_target(lanner_tests DEPENDS core_tests torch_tests model_probe sam_probe frame_fixture archive_fixture mask_fixture
                                       detect_example nccl_fixture mock_nvidia-ml mock_cuda mock_nccl work_clock lanner_library)
if(LANNER_PYTHON)
  add_dependencies(lanner_tests lanner_python)
endif()

if(LANNER_FUZZ)
  add_subdirectory(fuzz)
endif()
