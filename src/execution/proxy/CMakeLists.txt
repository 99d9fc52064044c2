# Debian 12 ships llhttp as C source, which suits any architecture; other systems have a library.
find_path(LLHTTP_INCLUDE llhttp.h PATHS /usr/share/include/llhttp CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
find_path(LLHTTP_SOURCE llhttp.c PATHS /usr/share/llhttp NO_CMAKE_FIND_ROOT_PATH)
if(LLHTTP_SOURCE)
  set(LLHTTP_LIBRARY cordon_llhttp)
  add_library(cordon_llhttp STATIC ${LLHTTP_SOURCE}/llhttp.c ${LLHTTP_SOURCE}/api.c ${LLHTTP_SOURCE}/http.c)
  target_include_directories(cordon_llhttp PRIVATE ${LLHTTP_INCLUDE})
  set_target_properties(cordon_llhttp PROPERTIES UNITY_BUILD OFF)
  target_compile_options(cordon_llhttp PRIVATE -O2 -w)
else()
  find_library(LLHTTP_LIBRARY NAMES libllhttp.a llhttp REQUIRED)
endif()
find_library(CARES_LIBRARY NAMES libcares.a libcares_static.a REQUIRED)
find_library(SSL_LIBRARY libssl.a REQUIRED)
find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)

# A launch takes fewer page faults if OpenSSL does not lie between the code that it runs.
if(CORDON_PLATFORM STREQUAL linux AND NOT CORDON_SANITIZE)
  set(runtime_first stdc++ m c)
endif()

cordon_layer(proxy USES policy LINKS ${LLHTTP_LIBRARY} ${CARES_LIBRARY} ${runtime_first} ${SSL_LIBRARY}
                                     ${CRYPTO_LIBRARY} Threads::Threads)
target_include_directories(cordon_proxy SYSTEM PRIVATE ${LLHTTP_INCLUDE})
# See posix/resolver.cpp and posix/openssl.cpp.
foreach(symbol getservbyname getservbyport_r getaddrinfo gethostbyname OPENSSL_cpuid_setup)
  target_link_options(cordon_proxy INTERFACE -Wl,--wrap=${symbol},--undefined=__wrap_${symbol})
endforeach()
