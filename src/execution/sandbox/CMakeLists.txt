cordon_layer(sandbox USES policy protocol caches undo credentials)
if(CORDON_PLATFORM STREQUAL linux)
  target_link_libraries(cordon_sandbox PUBLIC cordon_system)
  set_source_files_properties(no_call_records.cpp no_diagnosis.cpp no_view_watch.cpp git/no_known_versions.cpp
                              no_watch_forecast.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
