# lanner_embed(TARGET FUNCTION FILE...) makes a library that holds the files, and is built again when one changes.
# It defines `std::string_view FUNCTION(std::string_view name)`, which gives a file's bytes by its name without the folder.
function(lanner_embed target function)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  add_custom_command(OUTPUT ${source} DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -Dsource=${source} -Dfunction=${function} "-Dfiles=${ARGN}"
                             -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  add_library(${target} STATIC ${source})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME)
    file(SIZE ${file} size)
    # The compiler's cache does not read what the assembler includes, so the source must change with it.
    file(SHA256 ${file} hash)
    string(MAKE_C_IDENTIFIER lanner_${name}_${hash} symbol)
    string(CONFIGURE [[
asm(".pushsection .rodata\n@symbol@: .incbin \"@file@\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char @symbol@[];
]] definition @ONLY)
    string(APPEND definitions "${definition}")
    string(APPEND lookups "  if (name == \"${name}\") return {${symbol}, ${size}};\n")
  endforeach()
  string(REGEX MATCH "(.*)::(.*)" _ ${function})
  file(WRITE ${source} "#include <stdexcept>
#include <string>
${definitions}
namespace ${CMAKE_MATCH_1} {
std::string_view ${CMAKE_MATCH_2}(std::string_view name) {
${lookups}  throw std::logic_error(std::string(name) + \" is not embedded\");
}
}
")
endif()
