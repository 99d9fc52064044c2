#include "execution/proxy/posix/openssl.hpp"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/text.hpp"
#include "execution/proxy/failure.hpp"

namespace {

bool is_openssl_wanted = false;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes the names.

// OpenSSL refers to these two, which would link in the loader of name-service modules. It resolves no name
// here.
extern "C" int __wrap_getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**) {
  return EAI_FAIL;
}
extern "C" hostent* __wrap_gethostbyname(const char*) {
  return nullptr;
}

// On x86, OpenSSL probes the processor before `main`, with instructions that a virtual machine has to
// emulate. Every launch would pay for that. It probes again when it is started.
extern "C" void __real_OPENSSL_cpuid_setup();
extern "C" void __wrap_OPENSSL_cpuid_setup() {
  if (is_openssl_wanted) __real_OPENSSL_cpuid_setup();
}

// NOLINTEND(bugprone-reserved-identifier)

namespace cordon::proxy {

Result<> start_openssl() {
  is_openssl_wanted = true;
  // The proxy has the command's environment, which could name a config that weakens the checks.
  if (OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) == 1) return {};
  return openssl_failure("start OpenSSL");
}

std::unexpected<Error> openssl_failure(std::string_view action) {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return fail(failure::unreachable,
              base::concat("cannot ", action, ": ", reason != nullptr ? reason : "the connection ended"));
}

}  // namespace cordon::proxy
