cordon_layer(protocol FOR_SPEED USES base)

# A plan's bytes name nothing, so they carry a mark of the declarations that give them their meaning.
set(declarations ${CMAKE_CURRENT_SOURCE_DIR}/plan.hpp ${CMAKE_CURRENT_SOURCE_DIR}/messages.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${declarations})
foreach(file IN LISTS declarations)
  file(READ ${file} text)
  string(SHA1 mark "${mark}${text}")
endforeach()
string(SUBSTRING ${mark} 0 12 mark)
target_compile_definitions(cordon_protocol PRIVATE CORDON_PLAN_MARK="${mark}")
