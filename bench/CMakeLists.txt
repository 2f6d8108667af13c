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
lanner_bench(outline_rate outlining)

# Only launches.py builds it, since the tests compile the same device.
add_executable(count_launches count_launches.cpp ../tests/torch/simulated_device.cpp)
target_include_directories(count_launches PRIVATE ../tests/torch)
target_link_libraries(count_launches PRIVATE lanner_train)
target_compile_options(count_launches PRIVATE -O0)
