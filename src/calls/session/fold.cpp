#include "calls/session/fold.hpp"

#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/events.hpp"
#include "calls/session/fields.hpp"
#include "execution/remote/target.hpp"

namespace cordon::session {
namespace {

using base::concat;

void set_settings(Json& object, const SessionSettings& settings) {
  if (settings.mode) object["mode"] = to_string(*settings.mode);
  if (settings.approval) object["approval"] = to_string(*settings.approval);
  if (settings.preset) object["preset"] = *settings.preset;
}

SessionSettings read_settings(const Json& object) {
  SessionSettings settings;
  if (object.contains("mode")) settings.mode = read_mode(object);
  if (object.contains("approval")) {
    settings.approval = parse_approval_policy(read_text(object, "approval")).value();
  }
  if (object.contains("preset")) settings.preset = read_text(object, "preset");
  return settings;
}

EventNumber read_number(const Json& object, const std::string& key) {
  return object.at(key).get<EventNumber>();
}

KeptGrant read_grant(const Json& object) {
  KeptGrant grant{read_number(object, "seq"), read_mode(object), read_widening(object.at("widening"))};
  if (grant.widening.mode) throw std::invalid_argument("a mode is never kept");
  return grant;
}

/// Events that decide nothing. A later version may add to these families within format 1.
bool is_history(std::string_view type) {
  return type.starts_with("call/") || type.starts_with("note/") || type == types::asked ||
         type == types::decided;
}

/// False for an unknown type.
bool apply_policy_event(Fold& fold, std::string_view type, const Json& event) {
  if (type == types::grant_kept) {
    fold.grants.push_back(read_grant(event));
    return true;
  }
  if (type == types::mode) {
    fold.settings.mode = read_mode(event);
  } else if (type == types::approval) {
    fold.settings.approval = parse_approval_policy(read_text(event, "policy")).value();
  } else if (type == types::preset) {
    fold.settings.preset = read_text(event, "preset");
  } else if (type == types::grant_revoked) {
    std::erase_if(fold.grants,
                  [id = read_number(event, "grant")](const KeptGrant& grant) { return grant.id == id; });
  } else {
    return false;
  }
  fold.revision = read_number(event, "seq");
  return true;
}

}  // namespace

std::string header_record(const SessionHeader& header) {
  Json object;
  object["type"] = "session";
  object["format"] = header.target.empty() ? format_version : target_format_version;
  object["id"] = header.id;
  object["created"] = header.created;
  if (!header.target.empty()) object["in"] = header.target;
  report::set_bytes(object, "workspace", header.workspace);
  if (header.parent) object["parent"] = *header.parent;
  set_settings(object, header.inherited);
  if (header.mode_follows_config) object["mode_follows_config"] = true;
  if (header.approval_follows_config) object["approval_follows_config"] = true;
  object["seed_length"] = header.seed_length;
  return seal(report::dump(object));
}

Result<SessionHeader> read_header(const std::string& id, std::string_view record) try {
  const Json object = Json::parse(record);
  // Before the checksum, which a later format may compute in another way.
  const auto format = object.at("format").get<std::int64_t>();
  if (format > target_format_version) return too_new(id, "it is in format " + std::to_string(format));
  if (format < format_version || !is_intact(record)) return corrupt(id, "its header has been changed");
  if (read_text(object, "id") != id) return corrupt(id, "its header is that of another session");
  SessionHeader header{.id = id,
                       .created = read_text(object, "created"),
                       .workspace = read_bytes(object, "workspace"),
                       .inherited = read_settings(object),
                       .seed_length = read_number(object, "seed_length"),
                       .mode_follows_config = object.value("mode_follows_config", false),
                       .approval_follows_config = object.value("approval_follows_config", false)};
  if (format == target_format_version) header.target = read_text(object, "in");
  if (format == target_format_version && !remote::client_argv(header.target))
    return corrupt(id, "its header names no target");
  if (object.contains("parent")) header.parent = read_text(object, "parent");
  if (header.parent && (!header.inherited.mode || !header.inherited.approval)) {
    return corrupt(id, "its header lacks the inherited policy");
  }
  return header;
} catch (const std::exception&) {
  return corrupt(id, "its header cannot be read");
}

Result<> fold_in(Fold& fold, const SessionHeader& header, std::string_view record) {
  const EventNumber number = fold.length + 1;
  const auto this_event = [&](std::string_view what) {
    return concat("event ", std::to_string(number), what);
  };
  if (!is_intact(record)) return corrupt(header.id, this_event(" does not match its checksum"));
  const std::optional<std::string_view> type = event_type(record, number);
  if (!type) return corrupt(header.id, this_event(" is missing or out of place"));
  try {
    Fold seed;
    if (*type == types::context) {
      fold.context_checksum = checksum(read_text(Json::parse(record), "text"));
    } else if (!is_history(*type) &&
               !apply_policy_event(number > header.seed_length ? fold : seed, *type, Json::parse(record))) {
      return too_new(header.id, this_event(" has the unknown type " + base::quote(*type)));
    }
  } catch (const std::exception&) {
    return corrupt(header.id,
                   this_event(concat(" holds a value that ", base::inert(*type), " does not allow")));
  }
  fold.length = number;
  return {};
}

Result<std::vector<std::string>> extend(Fold& fold, const SessionHeader& header,
                                        const std::vector<Draft>& drafts) {
  std::vector<std::string> records;
  for (const Draft& draft : drafts) {
    records.push_back(event_record(fold.length + 1, draft));
    if (records.back().size() > max_record_bytes) {
      return fail(codes::usage, concat("the call is too large to log: the limit is ",
                                       std::to_string(max_record_bytes), " bytes"));
    }
    CORDON_TRY(fold_in(fold, header, records.back()));
  }
  return records;
}

std::string checkpoint_record(const Checkpoint& checkpoint) {
  const Fold& fold = checkpoint.fold;
  Json object;
  object["format"] = format_version;
  object["stamp"] = checkpoint.stamp;
  object["length"] = fold.length;
  object["revision"] = fold.revision;
  object["context"] = fold.context_checksum;
  set_settings(object, fold.settings);
  Json& grants = object["grants"] = Json::array();
  for (const KeptGrant& grant : fold.grants) {
    grants.push_back({{"seq", grant.id},
                      {"mode", to_string(grant.given_under)},
                      {"widening", widening_json(grant.widening)}});
  }
  return seal(report::dump(object));
}

std::optional<Checkpoint> read_checkpoint(std::string_view record) try {
  if (!is_intact(record)) return std::nullopt;
  const Json object = Json::parse(record);
  if (read_number(object, "format") != format_version) return std::nullopt;
  Fold fold{.length = read_number(object, "length"),
            .settings = read_settings(object),
            .revision = read_number(object, "revision"),
            .context_checksum = read_text(object, "context")};
  for (const Json& entry : object.at("grants")) fold.grants.push_back(read_grant(entry));
  return Checkpoint{std::move(fold), read_text(object, "stamp")};
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace cordon::session
