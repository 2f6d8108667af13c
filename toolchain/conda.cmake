# Points CMake at .toolchain/build and nothing else.
get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../.toolchain/build ABSOLUTE)

cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)

set(CMAKE_PREFIX_PATH ${tools} CACHE PATH "")
set(CMAKE_C_COMPILER ${tools}/bin/${machine}-conda-linux-gnu-gcc CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER ${tools}/bin/${machine}-conda-linux-gnu-g++ CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER_LAUNCHER ${tools}/bin/ccache CACHE FILEPATH "")
# Batches then name their files without the checkout's path, so ccache serves any checkout.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON CACHE BOOL "")
set(Python_EXECUTABLE ${tools}/bin/python CACHE FILEPATH "")
set(LANNER_PYTHON ON CACHE BOOL "")
foreach(source CMAKE_ENVIRONMENT_PATH SYSTEM_ENVIRONMENT_PATH PACKAGE_ROOT_PATH PACKAGE_REGISTRY)
  set(CMAKE_FIND_USE_${source} OFF CACHE BOOL "")
endforeach()

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, so another LibTorch on the machine is never loaded.
# `make install` puts the libraries where the first entry points.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS "-Wl,--disable-new-dtags -Wl,-rpath,'$ORIGIN/../lib/lanner/lib' -Wl,-rpath,${tools}/lib" CACHE STRING "")
endforeach()
# The path that CMake would add is padded with empty entries, and those mean the current folder.
set(CMAKE_SKIP_RPATH ON CACHE BOOL "")
