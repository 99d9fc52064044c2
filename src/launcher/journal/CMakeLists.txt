cordon_layer(journal FOR_SPEED USES base)
if(APPLE)
  # The nearest that macOS has.
  target_compile_definitions(cordon_journal PRIVATE O_PATH=O_EVTONLY)
endif()
