set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a file's compile and lint time goes into standard headers, so each target is built as one unit. Names in
# anonymous namespaces must therefore be unique within a layer.
option(CORDON_UNITY "Compile each target as one translation unit" ON)
set(CMAKE_UNITY_BUILD ${CORDON_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    -fstack-protector-strong)
if(NOT APPLE AND NOT WIN32)
  add_compile_options(-fno-semantic-interposition)
endif()
if(APPLE)
  # POSIX's names for these came later.
  add_compile_definitions(st_atim=st_atimespec st_ctim=st_ctimespec st_mtim=st_mtimespec)
endif()
if(CORDON_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ 12 warns falsely inside std::string and std::expected, and takes the files of a unit for headers.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(MINGW)
  # Brings in the library that has the stack check.
  add_link_options(-fstack-protector-strong)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14.2)
    # GCC bug 110572: under C++23 both the header and the static library define type_info's operator==.
    add_link_options(-Wl,--allow-multiple-definition)
  endif()
endif()
if(CORDON_SANITIZE)
  add_compile_options(-fsanitize=${CORDON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${CORDON_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # A C program has to bring what the library's checks of C++ need.
    add_link_options(-fsanitize-link-c++-runtime -lstdc++)
  endif()
  # The usual linker takes seven times as long over UBSan's data.
  find_program(CORDON_LLD ld.lld)
  if(CORDON_LLD AND CORDON_SANITIZE MATCHES undefined)
    add_link_options(-fuse-ld=lld)
  endif()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(native_platform linux)
elseif(APPLE)
  set(native_platform macos)
elseif(WIN32)
  set(native_platform windows)
else()
  set(native_platform other)
endif()
# `other` has no backend, so only danger-full-access runs there. It needs posix_spawn_file_actions_addclosefrom_np
# and /proc, and its file tools drop extended attributes.
set(CORDON_PLATFORM ${native_platform} CACHE STRING "Whose system code to build: linux, macos, windows or other")

# The operating-system subfolders that this build compiles. `portable` does in plain POSIX what `linux` does better.
set(folders_for_linux linux posix)
set(folders_for_macos macos portable posix)
set(folders_for_windows windows)
set(folders_for_other other portable posix)
set(CORDON_PLATFORM_FOLDERS ${folders_for_${CORDON_PLATFORM}})
if(NOT CORDON_PLATFORM_FOLDERS)
  message(FATAL_ERROR "CORDON_PLATFORM is '${CORDON_PLATFORM}'; expected linux, macos, windows or other")
endif()

# Sets `result` to the sources in and below the current folder, less those of other systems and of the layers
# that lie below it.
function(cordon_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(folder linux macos windows other portable posix)
    if(NOT folder IN_LIST CORDON_PLATFORM_FOLDERS)
      list(FILTER sources EXCLUDE REGEX "(^|/)${folder}/")
    endif()
  endforeach()
  file(GLOB inner_layers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(inner IN LISTS inner_layers)
    cmake_path(GET inner PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes the current folder the library cordon_<name>. A layer can name only layers that already exist, so
# dependencies point down. FOR_SPEED is for those that run for each path, where speed counts for more than size.
function(cordon_layer name)
  cmake_parse_arguments(LAYER "FOR_SPEED" "" "USES;LINKS" ${ARGN})
  cordon_sources(sources)
  list(REMOVE_ITEM sources main.cpp)
  add_library(cordon_${name} STATIC ${sources})
  target_compile_features(cordon_${name} PUBLIC cxx_std_23)
  target_include_directories(cordon_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  foreach(lower IN LISTS LAYER_USES)
    if(NOT TARGET cordon_${lower})
      message(FATAL_ERROR "${name} may not use ${lower}, which is not below it")
    endif()
    target_link_libraries(cordon_${name} PUBLIC cordon_${lower})
  endforeach()
  target_link_libraries(cordon_${name} PRIVATE ${LAYER_LINKS})
  if(LAYER_FOR_SPEED AND CORDON_PLATFORM STREQUAL linux AND NOT CORDON_SANITIZE)
    target_compile_options(cordon_${name} PRIVATE -O2)
  endif()
endfunction()

# Shipped programs are static: they start faster, and no library path or preload reaches them. macOS has no
# static C library, and other systems may have none.
function(cordon_program target name)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  if(APPLE)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/macos/restricted_program.cpp)
    target_link_options(${target} PRIVATE -Wl,-dead_strip)
    return()
  endif()
  target_link_options(${target} PRIVATE -Wl,--gc-sections)
  if(NOT CORDON_SANITIZE AND NOT CORDON_PLATFORM STREQUAL other)
    target_link_options(${target} PRIVATE -static)
  elseif(CORDON_SANITIZE MATCHES undefined)
    # Otherwise each start relocates three million pointers in UBSan's data.
    target_link_options(${target} PRIVATE -no-pie)
  endif()
endfunction()
