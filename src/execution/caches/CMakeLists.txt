cordon_layer(caches USES policy protocol journal)
if(CORDON_PLATFORM STREQUAL linux)
  set_source_files_properties(no_layers.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
