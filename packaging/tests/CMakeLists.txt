# SPDX-License-Identifier: Apache-2.0

# A user's project, for check_install.
cmake_minimum_required(VERSION 3.13)
project(user C)
find_package(Linnet 0.1 REQUIRED)
enable_testing()

add_executable(dense_layer ../../examples/dense_layer.c)
target_link_libraries(dense_layer Linnet::neuralnetworks)
add_test(NAME nnapi COMMAND dense_layer)

add_executable(android_style ../../examples/android_style.c)
target_link_libraries(android_style Linnet::neuralnetworks android log)
add_test(NAME ndk COMMAND android_style ${CMAKE_CURRENT_SOURCE_DIR}/../../examples/assets)

add_executable(uses_tflite uses_tflite.c)
target_link_libraries(uses_tflite Linnet::tflite)
add_test(NAME tflite COMMAND uses_tflite $<TARGET_FILE:Linnet::delegate>)
