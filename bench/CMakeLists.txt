# Everything that the scripts in this folder run. A benchmark program adds itself with add_dependencies, and takes
# lanner_warnings.
add_custom_target(lanner_benches)
