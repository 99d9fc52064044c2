#pragma once

#include <optional>
#include <string>

#include "base/encoding.hpp"
#include "calls/report/json.hpp"
#include "policy/config/settings.hpp"

// Members that several records share. The readers throw on a missing member or a wrong value.

namespace cordon::session {

using report::Json;

/// Leaves out what is empty.
inline Json widening_json(const Widening& widening) {
  Json object = Json::object();
  if (widening.mode) object["mode"] = to_string(*widening.mode);
  for (const config::Setting& setting : config::grant_settings()) {
    const config::Texts& list = widening.*setting.grant.granted;
    if (!list.empty()) report::set_bytes(object, std::string(setting.logged_as), list);
  }
  return object;
}

inline std::string read_text(const Json& object, const std::string& key) {
  return object.at(key).get<std::string>();
}

inline Mode read_mode(const Json& object) {
  return parse_mode(read_text(object, "mode")).value();
}

/// The inverse of `report::set_bytes`.
inline std::string read_bytes(const Json& object, const std::string& key) {
  const std::string exact = key + "_base64";
  return object.contains(exact) ? base::from_base64(read_text(object, exact)).value()
                                : read_text(object, key);
}

inline Widening read_widening(const Json& object) {
  Widening widening;
  if (object.contains("mode")) widening.mode = read_mode(object);
  for (const config::Setting& setting : config::grant_settings()) {
    const std::string key(setting.logged_as);
    config::Texts& list = widening.*setting.grant.granted;
    if (const std::string exact = key + "_base64"; object.contains(exact)) {
      for (const Json& entry : object.at(exact))
        list.push_back(base::from_base64(entry.get<std::string>()).value());
    } else if (object.contains(key)) {
      for (const Json& entry : object.at(key)) list.push_back(entry.get<std::string>());
    }
  }
  return widening;
}

}  // namespace cordon::session
