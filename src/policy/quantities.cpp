#include "policy/quantities.hpp"

#include <array>
#include <cmath>

#include "base/text.hpp"

namespace cordon::policy {
namespace {

constexpr std::string_view size_units = "kmgt";
constexpr double mebibyte = 1 << 20;
constexpr std::size_t max_ports = 64;
/// The most that Linux can have.
constexpr std::uint64_t max_process_limit = 1 << 22;

std::string describe_size(std::uint64_t bytes) {
  const auto tenths = std::llround(static_cast<double>(bytes) * 10 / mebibyte);
  return base::concat(std::to_string(tenths / 10), tenths % 10 == 0 ? "" : "." + std::to_string(tenths % 10),
                      " MiB");
}

}  // namespace

Result<std::uint64_t> parse_memory_limit(std::string_view text) {
  if (text == "none") return 0;
  const std::string lower = base::ascii_lower(text);
  const std::size_t at = std::min(lower.find_first_of(size_units), lower.size());
  const std::string number = lower.substr(0, at);
  const std::size_t point = std::min(number.find('.'), number.size());
  const std::string fraction = number.substr(std::min(point + 1, number.size()));
  const std::optional<std::uint32_t> digits =
      base::parse_number<std::uint32_t>(number.substr(0, point) + fraction);
  if (digits && at < lower.size() && base::contains(std::array{"", "b", "ib"}, lower.substr(at + 1))) {
    const double bytes = std::ldexp(*digits / std::pow(10.0, static_cast<double>(fraction.size())),
                                    10 * static_cast<int>(size_units.find(lower[at]) + 1));
    if (bytes >= mebibyte && bytes <= std::ldexp(1.0, 50)) return static_cast<std::uint64_t>(bytes);
  }
  return fail(codes::usage,
              base::concat("a memory limit is a size from 1M to 1024T, such as 512M or 2G, or none; not ",
                           base::quote(text)));
}

Result<std::uint64_t> parse_process_limit(std::string_view text) {
  if (text == "none") return 0;
  const std::uint64_t count = base::parse_number<std::uint64_t>(text).value_or(0);
  if (count >= 1 && count <= max_process_limit) return count;
  return fail(codes::usage,
              base::concat("a limit on processes is a number from 1 to ", std::to_string(max_process_limit),
                           ", or none; not ", base::quote(text)));
}

Result<std::vector<std::string>> parse_ports(const std::vector<std::string>& texts) {
  std::vector<std::string> ports;
  for (const std::string& text : texts) {
    const std::uint16_t number = base::parse_number<std::uint16_t>(text).value_or(0);
    if (number == 0)
      return fail(codes::usage, "a port is a number from 1 to 65535, not " + base::quote(text));
    base::add_once(ports, std::to_string(number));
    if (ports.size() > max_ports)
      return fail(codes::usage, base::concat("at most ", std::to_string(max_ports), " ports can be named"));
  }
  return ports;
}

std::string describe(const ExceededLimit& exceeded) {
  if (exceeded.kind == ExceededLimit::Kind::memory)
    return base::concat("the memory limit of ", describe_size(exceeded.limit), ", with a peak of ",
                        describe_size(exceeded.peak));
  return base::concat("the limit of ", std::to_string(exceeded.limit),
                      " processes and threads, with a peak of ", std::to_string(exceeded.peak));
}

std::vector<std::string> hosts_for_local_port(const std::string& port) {
  return {"127.0.0.1:" + port, "[::1]:" + port, "localhost:" + port};
}

Widening preferring_ports(Widening widening) {
  for (const std::string& port : widening.local_ports) {
    for (const std::string& host : hosts_for_local_port(port)) std::erase(widening.hosts, host);
  }
  return widening;
}

}  // namespace cordon::policy
