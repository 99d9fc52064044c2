find_package(GTest REQUIRED)

# Test code is not worth optimising, and builds twice as fast without.
add_compile_options(-O0)

# Each folder of unit/ is one program, build/bin/test-<folder>.
function(cordon_suite name)
  cordon_sources(sources)
  add_executable(test-${name} ${sources})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test-${name} PRIVATE ${ARGN} cordon_base GTest::gtest_main)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

if(NOT CORDON_PLATFORM STREQUAL linux)
  return()
endif()

# Programs that tests and benchmarks run inside or around the sandbox: build/bin/helper-<file>.
# They are static and never instrumented, so that they make exactly the system calls that they name.
file(GLOB helpers CONFIGURE_DEPENDS helpers/*.cpp)
add_custom_target(helpers)
foreach(source IN LISTS helpers)
  cmake_path(GET source STEM name)
  add_executable(helper-${name} ${source})
  add_dependencies(helpers helper-${name})
  target_include_directories(helper-${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(helper-${name} PRIVATE -fno-sanitize=all)
  target_link_options(helper-${name} PRIVATE -static -fno-sanitize=all)
endforeach()
foreach(source posix/cases.cpp linux/cases.cpp)
  target_sources(helper-attempt PRIVATE ${PROJECT_SOURCE_DIR}/src/execution/verify/${source})
endforeach()

# The C API as a program, for the table of front ends. It is instrumented, as the library is.
add_executable(helper-c_api drivers/c_api.c)
target_link_libraries(helper-c_api PRIVATE cordon::cordon)

if(CORDON_SANITIZE STREQUAL thread)
  target_sources(cordon_launch_program PRIVATE drivers/launcher_under_tsan.c)
endif()

# For `make reference`, and the test that its pages are current.
add_executable(list-settings ${PROJECT_SOURCE_DIR}/packaging/list_settings.cpp)
target_link_libraries(list-settings PRIVATE cordon_config)

# The examples, against libcordon.so: build/bin/example-<file>.
if(TARGET cordon_shared)
  foreach(source refusal.cpp retry.c embed.cpp)
    cmake_path(GET source STEM name)
    add_executable(example-${name} ${PROJECT_SOURCE_DIR}/examples/${source})
    target_include_directories(example-${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(example-${name} PRIVATE cordon_shared)
  endforeach()
endif()
