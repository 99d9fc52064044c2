#include "frontends/agent/obeyed_files.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "calls/report/json.hpp"

namespace cordon::agent {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t max_json_bytes = std::size_t{64} << 20;
constexpr int max_json_depth = 64;

void add_members(const report::Json& value, const std::string& key, Texts& found) {
  if (!value.is_structured()) return;
  for (const auto& [name, member] : value.items()) {
    if (name == key && !member.empty()) found.push_back(report::dump(member));
    add_members(member, key, found);
  }
}

/// A small file by its bytes, since agents write the same ones again. Follows no link.
void add_tree(const std::string& path, Texts& found) {
  constexpr std::size_t max_compared_bytes = 512;
  const base::FileKind kind = base::kind_of(path);
  if (kind == base::FileKind::directory) {
    Texts names = base::list_directory(path);
    std::ranges::sort(names);
    for (const std::string& name : names) add_tree(base::child_of(path, name), found);
  } else if (kind != base::FileKind::absent) {
    const Result<std::string> bytes =
        kind == base::FileKind::regular ? base::read_file(path, max_compared_bytes) : fail(codes::usage, "");
    found.push_back(base::concat(path, "\n", bytes ? *bytes : base::change_stamp(path)));
  }
}

Texts look_at_part(const Part& part) {
  if (!part.key.empty()) return values_of(part);
  Texts found;
  add_tree(part.path, found);
  return found;
}

}  // namespace

Texts values_of(const Part& part) {
  if (base::kind_of(part.path) == base::FileKind::absent) return {};
  bool is_too_deep = false;
  const auto shallow = [&](int depth, report::Json::parse_event_t /*event*/, report::Json& /*value*/) {
    is_too_deep |= depth > max_json_depth;
    return !is_too_deep;
  };
  const report::Json file =
      report::Json::parse(base::read_file(part.path, max_json_bytes).value_or(""), shallow, false, true);
  // The agent may be able to read what cordon cannot.
  if (file.is_discarded() || is_too_deep) return {base::change_stamp(part.path)};
  Texts found;
  add_members(file, part.key, found);
  return found;
}

ObeyedFiles::ObeyedFiles(std::vector<Part> parts) : parts_(std::move(parts)) {
  for (const Part& part : parts_) before_.push_back(look_at_part(part));
}

Texts ObeyedFiles::changed() const {
  Texts names;
  for (auto before = before_.begin(); const Part& part : parts_) {
    if (look_at_part(part) != *before++)
      names.push_back(base::concat(part.key, part.key.empty() ? "" : " in ", base::quote(part.path)));
  }
  return names;
}

}  // namespace cordon::agent
