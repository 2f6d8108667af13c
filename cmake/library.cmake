# liblanner.so, which holds every layer, with its headers and the files for find_package(lanner).
include(CMakePackageConfigHelpers)

get_property(layers GLOBAL PROPERTY lanner_layers)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(lanner_library SHARED ${objects})
set_target_properties(lanner_library PROPERTIES OUTPUT_NAME lanner EXPORT_NAME lanner UNITY_BUILD OFF LINKER_LANGUAGE CXX
                                                SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(lanner_library PUBLIC fmt::fmt nlohmann_json::nlohmann_json opencv_core PRIVATE lanner_api)
target_compile_features(lanner_library PUBLIC cxx_std_20)
# Its own libraries are found when it is loaded, and may need a newer C++ runtime than the linker's.
target_link_options(lanner_library INTERFACE -Wl,--allow-shlib-undefined)

install(TARGETS lanner_library EXPORT lanner LIBRARY DESTINATION lib COMPONENT library INCLUDES DESTINATION include)
install(CODE "set(sources \"${PROJECT_SOURCE_DIR}/src\")" COMPONENT library)
install(SCRIPT cmake/install_headers.cmake COMPONENT library)
install(EXPORT lanner FILE lanner-targets.cmake NAMESPACE lanner:: DESTINATION lib/cmake/lanner COMPONENT library)
configure_file(cmake/lanner-config.cmake.in lanner-config.cmake @ONLY)
write_basic_package_version_file(lanner-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lanner-config.cmake ${PROJECT_BINARY_DIR}/lanner-config-version.cmake
        DESTINATION lib/cmake/lanner COMPONENT library)
