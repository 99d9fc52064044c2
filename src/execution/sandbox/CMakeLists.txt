cordon_layer(sandbox USES policy protocol undo)
if(CORDON_PLATFORM STREQUAL linux)
  set_source_files_properties(no_call_credentials.cpp no_call_records.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
