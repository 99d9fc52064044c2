# The pattern test compares with fnmatch, which Windows lacks.
if(NOT WIN32)
  cordon_suite(win32)
  file(GLOB pure CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/base/windows/pure/*.cpp)
  target_sources(test-win32 PRIVATE ${pure})
endif()
