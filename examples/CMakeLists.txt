cmake_minimum_required(VERSION 3.25)
project(cordon_examples LANGUAGES C CXX)

if(NOT TARGET cordon::cordon)
  find_package(cordon 0.1 REQUIRED)
endif()

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE cordon::cordon)

add_executable(refusal refusal.cpp)
target_link_libraries(refusal PRIVATE cordon::cordon)

add_executable(retry retry.c)
target_link_libraries(retry PRIVATE cordon::cordon)
