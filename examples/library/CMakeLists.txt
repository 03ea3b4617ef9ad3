# A program built against an installed bergy:
#   cmake -S examples/library -B /tmp/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/example
cmake_minimum_required(VERSION 3.20)
project(undo_delete LANGUAGES CXX)

find_package(bergy 0.1 REQUIRED)

add_executable(undo_delete undo_delete.cc)
target_link_libraries(undo_delete PRIVATE bergy::bergy)
