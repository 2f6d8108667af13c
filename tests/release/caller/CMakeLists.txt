cmake_minimum_required(VERSION 3.25)
project(caller CXX)

find_package(lanner REQUIRED)
add_executable(caller caller.cpp)
target_link_libraries(caller PRIVATE lanner::lanner)
