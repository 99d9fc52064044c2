#pragma once

#include <memory>
#include <string_view>

#include "cordon/error.hpp"

namespace cordon::proxy {

/// Before any other use of OpenSSL, and before there is a second thread.
[[nodiscard]] Result<> start_openssl();
/// "cannot ACTION: " and this thread's first error.
[[nodiscard]] std::unexpected<Error> openssl_failure(std::string_view action);

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};

template <class Object, auto release>
using Owned = std::unique_ptr<Object, Releaser<release>>;

}  // namespace cordon::proxy
