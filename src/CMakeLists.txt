# The layers, lowest first. These know nothing of LibTorch.
lanner_layer(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PRIVATE OpenSSL::Crypto)

lanner_layer(geometry USES base)

lanner_layer(imaging USES geometry PUBLIC opencv_core PRIVATE opencv_imgproc opencv_imgcodecs JPEG::JPEG)

lanner_layer(dataset USES imaging PRIVATE simdjson::simdjson yaml-cpp::yaml-cpp pugixml::pugixml opencv_imgproc)

lanner_layer(metrics USES dataset PRIVATE simdjson::simdjson)

lanner_layer(archive USES base PRIVATE CURL::libcurl)

lanner_layer(machine USES base)

# The public face: options in, report out, and no LibTorch type in its headers.
lanner_layer(api USES metrics archive machine)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(lanner ${cli_sources})
target_link_libraries(lanner PRIVATE lanner_api CLI11::CLI11 indicators::indicators)
target_compile_definitions(lanner PRIVATE LANNER_VERSION="${PROJECT_VERSION}")
lanner_warnings(lanner)
install(TARGETS lanner)
