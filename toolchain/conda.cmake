# Points CMake at .toolchain/build and nothing else.
get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../.toolchain/build ABSOLUTE)

set(CMAKE_PREFIX_PATH ${tools} CACHE PATH "")
set(CMAKE_C_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-gcc CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-g++ CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER_LAUNCHER ${tools}/bin/ccache CACHE FILEPATH "")
foreach(source CMAKE_ENVIRONMENT_PATH SYSTEM_ENVIRONMENT_PATH PACKAGE_ROOT_PATH PACKAGE_REGISTRY)
  set(CMAKE_FIND_USE_${source} OFF CACHE BOOL "")
endforeach()

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, so another LibTorch on the machine is never loaded.
set(CMAKE_EXE_LINKER_FLAGS "-Wl,--disable-new-dtags -Wl,-rpath,${tools}/lib" CACHE STRING "")
# The path that CMake would add is padded with empty entries, and those mean the current folder.
set(CMAKE_SKIP_RPATH ON CACHE BOOL "")
