# Everything that the scripts in this folder run. A benchmark program adds itself with add_dependencies, and takes
# lanner_warnings.
add_custom_target(lanner_benches)

add_executable(load_annotations load_annotations.cpp)
target_link_libraries(load_annotations PRIVATE lanner_dataset)
lanner_warnings(load_annotations)
add_dependencies(lanner_benches load_annotations)
