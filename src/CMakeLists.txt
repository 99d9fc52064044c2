# Lowest tier first.
add_subdirectory(base)

add_subdirectory(launcher/protocol)
add_subdirectory(launcher)

add_subdirectory(policy)
add_subdirectory(execution/sandbox)
if(CORDON_CORE_ONLY)
  return()
endif()
add_subdirectory(policy/config)

add_subdirectory(execution/files)
add_subdirectory(execution/shell)
add_subdirectory(execution/verify)
if(CORDON_PLATFORM STREQUAL linux)
  add_subdirectory(execution/proxy)
endif()

add_subdirectory(calls/report)
add_subdirectory(calls/session)
add_subdirectory(calls/approval)

add_subdirectory(frontends/rpc)
add_subdirectory(frontends/tools)
add_subdirectory(frontends/mcp)
add_subdirectory(frontends/capi)
add_subdirectory(frontends/acp)
if(CORDON_PLATFORM STREQUAL linux)
  add_subdirectory(frontends/compat)
endif()
add_subdirectory(frontends/cli)
