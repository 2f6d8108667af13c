# The layers, lowest first. These know nothing of LibTorch.
lanner_layer(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PRIVATE OpenSSL::Crypto)

lanner_layer(geometry USES base)
# GCC 14 takes the swap of two objects' masks, inside std::stable_sort, for a read of what was never written.
set_source_files_properties(lanner/geometry/tiles.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

lanner_layer(imaging USES geometry PUBLIC opencv_core PRIVATE opencv_imgproc opencv_imgcodecs JPEG::JPEG ${PNG_LIBRARY}
             ${TIFF_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${AVIF_LIBRARY} ${OPENJPEG_LIBRARY} ${EXIF_LIBRARY}
             ${HEIF_LIBRARY} text_shaping ${CMAKE_DL_LIBS})
target_include_directories(lanner_imaging SYSTEM PRIVATE ${OPENJPEG_HEADERS})
set_source_files_properties(lanner/imaging/stretch.cpp lanner/geometry/rle.cpp PROPERTIES COMPILE_OPTIONS -O3)

lanner_layer(dataset USES imaging PRIVATE simdjson::simdjson yaml-cpp::yaml-cpp pugixml::pugixml opencv_imgproc
             ICU::uc OpenSSL::Crypto ${ARCHIVE_LIBRARY} ZLIB::ZLIB)

lanner_layer(metrics USES dataset)

lanner_layer(archive USES base PRIVATE CURL::libcurl ${ZIP_LIBRARY})

lanner_layer(machine USES base PUBLIC ${CMAKE_DL_LIBS})

lanner_layer(ranks USES machine)
target_include_directories(lanner_ranks SYSTEM PRIVATE ${MPICH_HEADERS})
target_compile_definitions(lanner_ranks PRIVATE MPICH_SKIP_MPICXX)

lanner_layer(video USES dataset machine PRIVATE opencv_imgproc opencv_imgcodecs)

file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pages/*.html ${PROJECT_SOURCE_DIR}/pages/*.css
     ${PROJECT_SOURCE_DIR}/pages/*.js)
lanner_embed(page_files lanner::report::page_file ${page_files} ${PLOTLY_SCRIPT})
lanner_layer(report USES metrics PRIVATE page_files protobuf::libprotobuf absl::crc32c absl::strings)

lanner_layer(serving USES base PRIVATE OpenSSL::Crypto)
target_include_directories(lanner_serving SYSTEM PRIVATE ${HTTPLIB_HEADERS})

lanner_layer(memory)

# Only the three files in vector/ are built for a particular instruction set; one is chosen at run time.
lanner_layer(kernels USES memory PRIVATE OpenMP::OpenMP_CXX)
target_compile_options(lanner_kernels PRIVATE -O3 -ffp-contract=fast)
set_source_files_properties(lanner/kernels/vector/baseline.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(lanner/kernels/vector/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(lanner/kernels/vector/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f")
else()
  set_source_files_properties(lanner/kernels/vector/avx2.cpp lanner/kernels/vector/avx512.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# These use LibTorch.
lanner_layer(runtime USES kernels ranks PUBLIC libtorch PRIVATE opencv_core cuda_headers)
set(unused_file lanner/runtime/cuda/with_cuda.cpp)
if(CUDA_HEADERS)
  set(unused_file lanner/runtime/cuda/without_cuda.cpp)
endif()
set_source_files_properties(${unused_file} PROPERTIES HEADER_FILE_ONLY ON)

lanner_layer(ops USES runtime geometry)

lanner_layer(models USES ops dataset archive)
# Small batches, so that an edit to a model rebuilds little.
set_target_properties(lanner_models PROPERTIES UNITY_BUILD_BATCH_SIZE ${small_batch_size})

lanner_layer(inference USES models metrics)

lanner_layer(export USES inference PRIVATE onnx_classes onnxruntime::onnxruntime opencv_imgproc)
target_include_directories(lanner_export SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})

lanner_layer(train USES inference PRIVATE opencv_imgproc absl::crc32c)

lanner_layer(options USES train PRIVATE yaml-cpp::yaml-cpp)

lanner_layer(runs USES options report)

lanner_layer(predictions USES inference video)

lanner_layer(outlining USES inference PRIVATE opencv_imgproc)

lanner_layer(recipe USES runs predictions outlining)

lanner_layer(labelling USES recipe serving PRIVATE page_files opencv_imgproc opencv_imgcodecs)

# The public face: options in, report out, and no LibTorch type in its headers.
lanner_layer(api USES recipe predictions export labelling)

# Their time is spent inside the kernels and the libraries, so more optimisation would only lengthen the build.
foreach(layer video serving report runtime ops models inference export train options runs recipe predictions outlining labelling api)
  target_compile_options(lanner_${layer} PRIVATE -O1)
endforeach()

# The command line: the commands, and a frame that parses, prints and supervises.
set(frame_sources caller command console program render supervisor unknown_words wrapping)
list(TRANSFORM frame_sources REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/cli/\\0.cpp")
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
list(REMOVE_ITEM command_sources ${frame_sources} ${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cpp)

add_library(lanner_cli STATIC ${frame_sources})
target_include_directories(lanner_cli PUBLIC cli)
target_link_libraries(lanner_cli PUBLIC lanner_ranks PRIVATE CLI11::CLI11 indicators::indicators)
target_compile_definitions(lanner_cli PRIVATE LANNER_VERSION="${PROJECT_VERSION}")

# The Python module runs these too.
add_library(lanner_commands STATIC ${command_sources})
target_link_libraries(lanner_commands PUBLIC lanner_cli lanner_api)

add_executable(lanner cli/main.cpp)
target_link_libraries(lanner PRIVATE lanner_commands)
install(TARGETS lanner COMPONENT program)

foreach(target lanner_cli lanner_commands lanner)
  # At -O0 their copies of the standard library's templates would replace LibTorch's, and slow that down.
  target_compile_options(${target} PRIVATE -O1)
  lanner_warnings(${target})
endforeach()
