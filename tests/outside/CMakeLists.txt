cmake_minimum_required(VERSION 3.13)
project(outside C)
find_package(sluice 0.1 REQUIRED)

add_executable(shared main.c)
target_link_libraries(shared PRIVATE sluice::sluice)
add_executable(static main.c)
target_link_libraries(static PRIVATE sluice::static)
