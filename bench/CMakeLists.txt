# Everything that the scripts in this folder run.
add_custom_target(lanner_benches)

function(lanner_bench name layer)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE lanner_${layer})
  target_compile_options(${name} PRIVATE -O1)
  lanner_warnings(${name})
  add_dependencies(lanner_benches ${name})
endfunction()

lanner_bench(load_annotations dataset)
lanner_bench(loader_rate train)
lanner_bench(profile_step train)
lanner_bench(backbone_rate models)
