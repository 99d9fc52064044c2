# cordon::cordon, for a project that builds cordon as part of its own, and libcordon.so, which is installed
# under the same name.

# The layers that implement include/cordon/. CORDON_CORE_ONLY stops after the third.
set(public_layers "")
foreach(layer policy undo sandbox config files environment session approval shell remote runner tools capi)
  if(TARGET cordon_${layer})
    list(APPEND public_layers cordon_${layer})
  endif()
endforeach()

add_library(cordon INTERFACE)
add_library(cordon::cordon ALIAS cordon)
target_compile_features(cordon INTERFACE cxx_std_23)
target_include_directories(cordon INTERFACE ${PROJECT_SOURCE_DIR}/include)
foreach(layer IN LISTS public_layers)
  # Linked only, so that the private headers stay off the user's include path.
  target_link_libraries(cordon INTERFACE $<LINK_ONLY:${layer}>)
endforeach()

add_executable(cordon::launcher ALIAS cordon_launch_program)
add_dependencies(cordon cordon_launch_program)
if(NOT CORDON_CORE_ONLY)
  add_executable(cordon::program ALIAS cordon_program)
  add_dependencies(cordon cordon_program)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # The other project's programs lie elsewhere in its build tree.
  target_compile_definitions(cordon_sandbox PRIVATE CORDON_BUILT_LAUNCHER="$<TARGET_FILE:cordon_launch_program>")
elseif(NOT CORDON_CORE_ONLY)
  list(TRANSFORM public_layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE public_objects)
  add_library(cordon_shared SHARED ${public_objects})
  set_target_properties(cordon_shared PROPERTIES OUTPUT_NAME cordon EXPORT_NAME cordon VERSION ${PROJECT_VERSION}
                        SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        LINK_DEPENDS ${PROJECT_BINARY_DIR}/libcordon.map)
  configure_file(cmake/libcordon.map.in libcordon.map @ONLY)
  target_compile_features(cordon_shared INTERFACE cxx_std_23)
  target_link_libraries(cordon_shared PRIVATE ${public_layers})
  if(APPLE)
    target_link_options(cordon_shared PRIVATE -Wl,-dead_strip)
  elseif(WIN32)
    target_link_options(cordon_shared PRIVATE -static -Wl,--gc-sections)
  else()
    target_link_options(cordon_shared PRIVATE -Wl,--gc-sections,-z,relro,-z,now
                                              -Wl,--version-script=${PROJECT_BINARY_DIR}/libcordon.map)
    # clang leaves a sanitizer's runtime to the program.
    if(NOT CORDON_SANITIZE)
      target_link_options(cordon_shared PRIVATE -Wl,-z,defs)
    endif()
  endif()
  include(cmake/install.cmake)
endif()
