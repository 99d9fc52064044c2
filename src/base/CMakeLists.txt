cordon_layer(base FOR_SPEED LINKS Threads::Threads)

set(CORDON_SEATBELT_STAND_IN "" CACHE FILEPATH "For tests of the platform `other`: a program in place of sandbox-exec")
if(CORDON_PLATFORM STREQUAL other)
  target_compile_definitions(cordon_base PRIVATE CORDON_SEATBELT_STAND_IN="${CORDON_SEATBELT_STAND_IN}")
elseif(CORDON_SEATBELT_STAND_IN)
  message(FATAL_ERROR "CORDON_SEATBELT_STAND_IN needs CORDON_PLATFORM=other")
endif()

if(WIN32)
  target_link_libraries(cordon_base PRIVATE bcrypt ntdll ws2_32)
endif()
