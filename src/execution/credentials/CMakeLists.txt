cordon_layer(credentials USES policy protocol status LINKS Threads::Threads)
if(CORDON_PLATFORM STREQUAL linux)
  set_source_files_properties(unavailable.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
