# Debian has OpenCV's own such file only with all of its modules.
foreach(module core imgproc imgcodecs)
  add_library(opencv_${module} SHARED IMPORTED)
  set_target_properties(opencv_${module} PROPERTIES IMPORTED_LOCATION ${arm_libraries}/libopencv_${module}.so
                        INTERFACE_INCLUDE_DIRECTORIES "${arm}/usr/include/opencv4;${arm}/usr/include/aarch64-linux-gnu/opencv4")
endforeach()
