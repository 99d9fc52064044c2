#include "frontends/sdk/methods.hpp"
#include "policy/config/settings.hpp"

namespace cordon::sdk {

Json list_settings() {
  using Kind = config::Setting::Kind;
  Json rows = Json::array();
  for (const config::Setting& setting : config::settings()) {
    if (setting.flag.empty()) continue;
    Json& row = rows.emplace_back(Json{{"flag", setting.flag},
                                       {"kind", setting.kind == Kind::toggle ? "toggle"
                                                : setting.kind == Kind::word ? "word"
                                                                             : "list"},
                                       {"value", setting.value_name},
                                       {"takes_numbers", setting.takes_numbers},
                                       {"help", setting.help}});
    if (const config::Setting::Grant& grant = setting.grant; grant.asked != nullptr)
      row["grant"] = {{"flag", grant.flag},
                      {"help", grant.help},
                      {"field", grant.tool_field},
                      {"granted_as", setting.logged_as}};
  }
  return rows;
}

}  // namespace cordon::sdk
