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

if(TORCH_CUDA_LIBRARY)
  find_library(C10_CUDA_LIBRARY c10_cuda PATHS ${torch_libraries} NO_DEFAULT_PATH REQUIRED)
  find_path(CUDA_HEADERS cuda_runtime_api.h PATHS /usr/local/cuda PATH_SUFFIXES include targets/x86_64-linux/include
            targets/sbsa-linux/include REQUIRED)
  target_include_directories(libtorch SYSTEM INTERFACE ${CUDA_HEADERS})
  # It registers its kernels as it is loaded, and nothing calls it by name.
  target_link_libraries(libtorch INTERFACE "-Wl,--push-state,--no-as-needed,${TORCH_CUDA_LIBRARY},--pop-state" ${C10_CUDA_LIBRARY})
  target_link_options(libtorch INTERFACE -Wl,--allow-shlib-undefined)
  # LibTorch tells its architectures only where the driver works, and a diagnosis needs them most where it does not.
  execute_process(COMMAND grep -a -m1 -o -E "arch=compute_[0-9]+a?,code=[-a-z0-9_=,\\;]+" ${TORCH_CUDA_LIBRARY}
                  OUTPUT_VARIABLE torch_architectures)
  string(REGEX REPLACE "[;\n]" " " torch_architectures "${torch_architectures}")
endif()
