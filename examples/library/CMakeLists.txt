cmake_minimum_required(VERSION 3.25)
project(train_and_find LANGUAGES CXX)

find_package(lanner REQUIRED)
add_executable(train_and_find train_and_find.cpp)
target_link_libraries(train_and_find PRIVATE lanner::lanner)
