# A layer is one folder of src/lanner. It can include only itself and the layers it names in USES, because each
# layer's include directory holds a link to that one folder.
function(lanner_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PUBLIC;PRIVATE")
  set(folder ${PROJECT_SOURCE_DIR}/src/lanner/${name})
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root}/lanner)
  file(CREATE_LINK ${folder} ${include_root}/lanner/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM layer_USES PREPEND lanner_)

  add_library(lanner_${name} STATIC ${sources})
  set_target_properties(lanner_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(lanner_${name} PUBLIC ${include_root})
  target_link_libraries(lanner_${name} PUBLIC ${layer_USES} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  lanner_warnings(lanner_${name})
  set_property(GLOBAL APPEND PROPERTY lanner_layers lanner_${name})
endfunction()

function(lanner_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${LANNER_WERROR}>:-Werror>)
endfunction()
