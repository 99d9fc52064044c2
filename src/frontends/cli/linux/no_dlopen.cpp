// SQLite can load extensions, which cordon never asks of it and a static program cannot do soundly. The
// linker sends its call here.
extern "C" void* __wrap_dlopen(const char* /*path*/, int /*flags*/) {  // NOLINT(bugprone-reserved-identifier)
  return nullptr;
}
