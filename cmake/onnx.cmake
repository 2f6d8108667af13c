# ONNX's classes, generated from its own schema under a package name of Lanner's. With libonnx_proto, a process that also
# imports `onnx` would register that schema twice, and protobuf would abort it.
find_in_python_package(ONNX_SCHEMA onnx onnx-ml.proto)
set(onnx_folder ${PROJECT_BINARY_DIR}/onnx)
file(READ ${ONNX_SCHEMA} onnx_schema)
string(REPLACE "package onnx;" "package lanner.onnx;" onnx_schema "${onnx_schema}")
file(CONFIGURE OUTPUT ${onnx_folder}/lanner_onnx.proto CONTENT "@onnx_schema@" @ONLY)
add_custom_command(OUTPUT ${onnx_folder}/lanner_onnx.pb.cc ${onnx_folder}/lanner_onnx.pb.h
                   COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:protobuf::protoc> --cpp_out=. lanner_onnx.proto
                   DEPENDS ${onnx_folder}/lanner_onnx.proto WORKING_DIRECTORY ${onnx_folder})

add_library(onnx_classes STATIC ${onnx_folder}/lanner_onnx.pb.cc)
set_target_properties(onnx_classes PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(onnx_classes SYSTEM PUBLIC ${onnx_folder})
target_link_libraries(onnx_classes PUBLIC protobuf::libprotobuf)
target_compile_options(onnx_classes PRIVATE -O1)
