cordon_sources(sources)
if(CORDON_PLATFORM STREQUAL linux)
  list(REMOVE_ITEM sources absent_commands.cpp own_launch.cpp)
endif()
add_executable(cordon_program ${sources})
target_compile_definitions(cordon_program PRIVATE CORDON_VERSION="${PROJECT_VERSION}")
target_link_libraries(cordon_program PRIVATE cordon_config cordon_report cordon_sandbox
                                             $<TARGET_NAME_IF_EXISTS:cordon_proxy> $<TARGET_NAME_IF_EXISTS:cordon_key_filter>
                                             cordon_runner cordon_mcp cordon_sdk
                                             cordon_acp cordon_agent cordon_verify $<TARGET_NAME_IF_EXISTS:cordon_compat>)
if(CORDON_PLATFORM STREQUAL linux)
  target_link_options(cordon_program PRIVATE -Wl,--wrap=dlopen)
  # The linker keeps the first copy of each template. These layers have it compiled for speed, beside its callers.
  foreach(layer base policy protocol)
    target_link_options(cordon_program PRIVATE $<TARGET_OBJECTS:cordon_${layer}>)
  endforeach()
else()
  target_link_libraries(cordon_program PRIVATE cordon_launcher)
endif()
cordon_program(cordon_program cordon)
