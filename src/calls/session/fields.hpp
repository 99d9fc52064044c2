#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/encoding.hpp"
#include "calls/report/json.hpp"
#include "cordon/policy.hpp"

// Members that several records share. The readers throw on a missing member or a wrong value.

namespace cordon::session {

using report::Json;

inline constexpr std::pair<const char*, std::vector<std::string> Widening::*> widening_lists[] = {
    {"write", &Widening::write}, {"read", &Widening::read},       {"sockets", &Widening::sockets},
    {"hosts", &Widening::hosts}, {"publish", &Widening::publish}, {"local_ports", &Widening::local_ports}};

/// Leaves out what is empty.
inline Json widening_json(const Widening& widening) {
  Json object = Json::object();
  if (widening.mode) object["mode"] = to_string(*widening.mode);
  for (const auto& [key, list] : widening_lists) {
    if (!(widening.*list).empty()) report::set_bytes(object, key, widening.*list);
  }
  return object;
}

inline std::string read_text(const Json& object, const std::string& key) {
  return object.at(key).get<std::string>();
}

/// The inverse of `report::set_bytes`.
inline std::string read_bytes(const Json& object, const std::string& key) {
  const std::string exact = key + "_base64";
  return object.contains(exact) ? base::from_base64(read_text(object, exact)).value()
                                : read_text(object, key);
}

inline Widening read_widening(const Json& object) {
  Widening widening;
  if (object.contains("mode")) widening.mode = parse_mode(read_text(object, "mode")).value();
  for (const auto& [key, list] : widening_lists) {
    if (const std::string exact = std::string(key) + "_base64"; object.contains(exact)) {
      for (const Json& entry : object.at(exact)) {
        (widening.*list).push_back(base::from_base64(entry.get<std::string>()).value());
      }
    } else if (object.contains(key)) {
      for (const Json& entry : object.at(key)) (widening.*list).push_back(entry.get<std::string>());
    }
  }
  return widening;
}

}  // namespace cordon::session
