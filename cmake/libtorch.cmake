# Not find_package(Torch): for a CUDA LibTorch that asks for the whole toolkit, and Lanner compiles no GPU code.
# CMAKE_PREFIX_PATH names LibTorch's folder, or a pip torch's share/cmake. A pip install takes the torch that it will
# be imported beside, if there is one.
if(SKBUILD)
  find_library(TORCH_CPU_LIBRARY torch_cpu PATHS ${Python_SITEARCH}/torch/lib NO_DEFAULT_PATH)
endif()
find_library(TORCH_CPU_LIBRARY torch_cpu PATH_SUFFIXES ../../lib REQUIRED)
get_filename_component(torch_libraries ${TORCH_CPU_LIBRARY} DIRECTORY)
find_library(C10_LIBRARY c10 PATHS ${torch_libraries} NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_CUDA_LIBRARY torch_cuda PATHS ${torch_libraries} NO_DEFAULT_PATH)
get_filename_component(torch_headers ${torch_libraries}/../include ABSOLUTE)

add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE ${torch_headers} ${torch_headers}/torch/csrc/api/include)
target_link_libraries(libtorch INTERFACE ${TORCH_CPU_LIBRARY} ${C10_LIBRARY})
target_compile_definitions(libtorch INTERFACE AT_PER_OPERATOR_HEADERS)
target_compile_options(libtorch INTERFACE -fopenmp-simd)

# The program then runs beside every build of this version of LibTorch, with any CUDA or none.
option(LANNER_ANY_TORCH "Be ready for a LibTorch with CUDA, even if this one has none" OFF)
add_library(cuda_headers INTERFACE)
if(TORCH_CUDA_LIBRARY OR LANNER_ANY_TORCH)
  find_path(CUDA_HEADERS cuda_runtime_api.h PATHS /usr/local/cuda PATH_SUFFIXES include targets/x86_64-linux/include
            targets/sbsa-linux/include REQUIRED)
  target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_HEADERS})
  # A LibTorch without CUDA has every header but that one, which matters only on Windows.
  target_compile_definitions(cuda_headers INTERFACE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
  # This one has no code. It loads the library of each device that its build has, and they register themselves.
  find_library(TORCH_LIBRARY torch PATHS ${torch_libraries} NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(libtorch INTERFACE "-Wl,--push-state,--no-as-needed,${TORCH_LIBRARY},--pop-state")
  target_link_options(libtorch INTERFACE -Wl,--allow-shlib-undefined)
endif()
