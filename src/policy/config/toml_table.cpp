#include "policy/config/toml_table.hpp"

#include <cmath>
#include <map>
#include <set>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/environment.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::config {
namespace {

using base::concat;

// toml++ recurses once for each part of a dotted key, without a limit of its own.
constexpr std::ptrdiff_t max_dots_in_a_line = 2000;

struct Document {
  std::string file;
  toml::table root;
  /// For each table that was opened: its name, and the keys asked of it.
  std::map<const toml::table*, std::pair<std::string, std::set<std::string, std::less<>>>> asked;
  std::map<std::uint32_t, std::string> faults_by_line;
};

std::unexpected<Error> invalid(const std::string& file, std::size_t line, std::string_view why) {
  return fail(codes::config_invalid,
              concat(base::inert(file), ":", std::to_string(line), ": ", base::inert(why)));
}

bool is_usable_string(const toml::node& node) {
  return node.is_string() && !node.as_string()->get().empty() && !node.as_string()->get().contains('\0');
}

Result<toml::table> parse_toml(std::string_view text, const std::string& file) {
  for (std::size_t line = 1; const std::string_view content : base::lines_of(text)) {
    if (std::ranges::count(content, '.') > max_dots_in_a_line)
      return invalid(file, line, "the line is too long");
    ++line;
  }
  toml::parse_result parsed = toml::parse(text);
  if (!parsed) return invalid(file, parsed.error().source().begin.line, parsed.error().description());
  return std::move(parsed).table();
}

std::string toml_string(std::string text) {
  base::replace_all(text, "\\", "\\\\");
  base::replace_all(text, "\"", "\\\"");
  return concat("\"", text, "\"");
}

std::optional<std::string> text_of(const toml::node& node) {
  if (node.is_string()) return toml_string(node.as_string()->get());
  if (node.is_boolean()) return node.as_boolean()->get() ? "true" : "false";
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return std::to_string(node.as_floating_point()->get());
  std::vector<std::string> items;
  const auto add = [&](const std::string& start, const toml::node& item) {
    const std::optional<std::string> text = text_of(item);
    items.push_back(start + text.value_or(""));
    return text.has_value();
  };
  if (node.is_array()) {
    for (const toml::node& item : *node.as_array()) {
      if (!add("", item)) return std::nullopt;
    }
    return concat("[", base::join(items, ", "), "]");
  }
  if (!node.is_table()) return std::nullopt;
  for (const auto& [key, item] : *node.as_table()) {
    if (!add(toml_string(std::string(key.str())) + " = ", item)) return std::nullopt;
  }
  return concat("{", base::join(items, ", "), "}");
}

bool add_toml_members(const toml::table& table, std::vector<std::string>& keys, Members& members) {
  constexpr std::size_t max_depth = 64;
  for (const auto& [key, node] : table) {
    keys.emplace_back(key.str());
    if (keys.size() > max_depth) return false;
    if (node.is_table() && !node.as_table()->empty()) {
      if (!add_toml_members(*node.as_table(), keys, members)) return false;
    } else if (std::optional<std::string> text = text_of(node)) {
      members[keys] = *std::move(text);
    } else {
      return false;
    }
    keys.pop_back();
  }
  return true;
}

}  // namespace

std::optional<Members> members_of_toml(std::string_view text) {
  // A command wrote it, and nested values can take a dotted key on from line to line.
  if (std::ranges::count(text, '.') > 2 * max_dots_in_a_line) return std::nullopt;
  const Result<toml::table> root = parse_toml(text, "");
  std::vector<std::string> keys;
  Members members;
  return root && add_toml_members(*root, keys, members) ? std::optional(std::move(members)) : std::nullopt;
}

struct TomlTable::Node {
  std::shared_ptr<Document> document;
  const toml::table* table;
  std::string prefix;

  [[nodiscard]] const toml::node* find(std::string_view key) const {
    if (table == nullptr) return nullptr;
    document->asked[table].second.emplace(key);
    return table->get(key);
  }

  [[nodiscard]] static TomlTable open(std::shared_ptr<Document> document, const toml::table* table,
                                      std::string prefix) {
    if (table != nullptr) document->asked[table].first = prefix;
    return TomlTable(std::make_shared<const Node>(Node{std::move(document), table, std::move(prefix)}));
  }
};

Result<TomlTable> TomlTable::parse(std::string_view text, const std::string& file) {
  toml::table root = CORDON_TRY(parse_toml(text, file));
  const auto document = std::make_shared<Document>(Document{file, std::move(root)});
  return Node::open(document, &document->root, "");
}

Result<> TomlTable::finish() const {
  Document& document = *node_->document;
  for (const auto& [table, asked] : document.asked) {
    const auto& [prefix, known] = asked;
    for (const auto& [key, value] : *table) {
      if (known.contains(key.str())) continue;
      // A misspelt key explains whatever else went wrong, so it is reported first.
      return invalid(document.file, key.source().begin.line,
                     concat("unknown key '", prefix, key.str(),
                            "'; expected one of: ", base::join({known.begin(), known.end()}, ", ")));
    }
  }
  if (document.faults_by_line.empty()) return {};
  const auto& [line, why] = *document.faults_by_line.begin();
  return invalid(document.file, line, why);
}

void TomlTable::reject(std::string_view key, std::string_view why) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) node = node_->table;
  node_->document->faults_by_line.emplace(node != nullptr ? std::max(node->source().begin.line, 1U) : 1,
                                          concat(node_->prefix, key, ": ", why));
}

bool TomlTable::has(std::string_view key) const {
  return node_->find(key) != nullptr;
}

bool TomlTable::has_list(std::string_view key) const {
  return has(key) && node_->find(key)->is_array();
}

bool TomlTable::has_table(std::string_view key) const {
  return has(key) && node_->find(key)->is_table();
}

std::vector<std::string> TomlTable::keys() const {
  std::vector<std::string> names;
  if (node_->table == nullptr) return names;
  for (const auto& [key, value] : *node_->table) names.emplace_back(key.str());
  return names;
}

std::optional<bool> TomlTable::boolean(std::string_view key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_boolean()) reject(key, "expected true or false");
  return node->value_exact<bool>();
}

std::optional<std::int64_t> TomlTable::integer(std::string_view key, std::int64_t least,
                                               std::int64_t most) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<std::int64_t> value = node->value_exact<std::int64_t>();
  if (value && *value >= least && *value <= most) return value;
  reject(key, concat("expected a whole number from ", std::to_string(least), " to ", std::to_string(most)));
  return std::nullopt;
}

std::optional<std::chrono::milliseconds> TomlTable::seconds(std::string_view key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<double> value = node->is_number() ? node->value<double>() : std::nullopt;
  if (value && *value >= 0 && *value <= 86400) return std::chrono::milliseconds(std::llround(*value * 1000));
  reject(key, "expected a number of seconds from 0 to 86400");
  return std::nullopt;
}

void TomlTable::read_timeout(std::string_view key, std::chrono::milliseconds& value) const {
  value = seconds(key).value_or(value);
  if (value.count() == 0) reject(key, "must be more than 0");
}

std::optional<std::string> TomlTable::string(std::string_view key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (is_usable_string(*node)) return node->as_string()->get();
  reject(key, "expected a string that is not empty");
  return std::nullopt;
}

std::vector<std::string> TomlTable::strings(std::string_view key) const {
  std::vector<std::string> values;
  const toml::node* node = node_->find(key);
  if (node == nullptr) return values;
  if (!node->is_array() ||
      !std::all_of(node->as_array()->begin(), node->as_array()->end(), is_usable_string)) {
    reject(key, "expected a list of strings, none of them empty");
    return values;
  }
  for (const toml::node& item : *node->as_array()) values.push_back(item.as_string()->get());
  return values;
}

std::optional<std::vector<std::string>> TomlTable::numerals(std::string_view key, bool is_list) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  std::vector<std::string> values;
  const auto take = [&](const toml::node& item) {
    if (item.is_integer()) values.push_back(std::to_string(item.as_integer()->get()));
    if (is_usable_string(item)) values.push_back(item.as_string()->get());
    return item.is_integer() || is_usable_string(item);
  };
  if (is_list ? node->is_array() && std::all_of(node->as_array()->begin(), node->as_array()->end(), take)
              : take(*node))
    return values;
  reject(key, is_list ? "expected a list of whole numbers" : "expected a whole number or a string");
  return std::nullopt;
}

std::optional<std::string> TomlTable::path(std::string_view key) const {
  return word(key, absolute_path);
}

TomlTable TomlTable::table(std::string_view key) const {
  const toml::node* node = node_->find(key);
  if (node != nullptr && !node->is_table()) reject(key, "expected a table");
  return Node::open(node_->document, node != nullptr ? node->as_table() : nullptr,
                    concat(node_->prefix, key, "."));
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  std::vector<TomlTable> values;
  const toml::node* node = node_->find(key);
  if (node == nullptr || (node->is_array() && node->as_array()->empty())) return values;
  if (!node->is_array_of_tables()) {
    reject(key, "expected a list of tables");
    return values;
  }
  for (const toml::node& item : *node->as_array()) {
    values.push_back(Node::open(node_->document, item.as_table(), concat(node_->prefix, key, ".")));
  }
  return values;
}

Result<std::string> absolute_path(std::string_view text) {
  std::string path = CORDON_TRY(base::expand_home(text));
  if (!base::is_absolute(path))
    return fail(codes::usage, base::quote(text) + " must be absolute or start with ~/");
  return path;
}

}  // namespace cordon::config
