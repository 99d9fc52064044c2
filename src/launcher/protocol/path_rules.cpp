#include "launcher/protocol/path_rules.hpp"

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "cordon/confined_policy.hpp"

namespace cordon::protocol {
namespace {

/// Empty when there is none left.
std::string_view take_component(std::string_view& path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  const std::string_view component = path.substr(0, path.find('/'));
  path.remove_prefix(component.size());
  return component;
}

}  // namespace

// A name that does not exist yet has no stored spelling to resolve to.
std::string PathRules::guard_key(std::string_view path) const {
  for (const std::string& directory : caseless_) {
    if (base::is_within(path, directory)) return directory + folded(path.substr(directory.size()));
  }
  return base::conventions.folds_names ? folded(base::comparable(path)) : base::comparable(path);
}

PathRules::PathRules(const Plan& plan, Backend backend) : caseless_(plan.files.caseless) {
  const auto add_all = [&](const std::vector<std::string>& paths, std::string_view rule) {
    for (const std::string& path : paths) add(path, rule);
  };
  add_all(plan.files.write, rules::grant);
  if (backend == Backend::namespaces) {
    add_all(plan.files.caches.paths, rules::cache);
    add_all(plan.files.temp.paths, rules::temp);
  }
  if (uses_mounts(backend)) add("/dev/pts", rules::device);
  if (uses_mounts(backend) && plan.files.private_shared_memory) add("/dev/shm", rules::shared_memory);
  add_all(plan.files.trusted, rules::trust);
  add_all(plan.files.programs, rules::trust);
  add_all(plan.files.hide, rules::hide);
  add_all(plan.files.protect, rules::protect);
  add_all(plan.files.protect_by_default, rules::protect);
  add_all(plan.files.protect_by_name, rules::protect);
  if (!plan.files.home.path.empty()) make_private(plan.files.home);
}

void PathRules::make_private(const HomeRules& home) {
  home_ = rules_.size();
  rules_.push_back({std::string(rules::hide), home.path});
  shown_ = base::PathSet(home.shown);
}

bool PathRules::is_in_home_alone(std::string_view path, RuleId root) const {
  return home_ != 0 && base::is_within(path, rules_[home_].path) &&
         (root == 0 || !base::is_within(rules_[root].path, rules_[home_].path));
}

void PathRules::add(const std::string& path, std::string_view rule) {
  if (path.empty()) return;
  const auto kind = rule == rules::trust     ? &Node::trusted
                    : rule == rules::hide    ? &Node::hidden
                    : rule == rules::protect ? &Node::protects
                                             : &Node::writable;
  const bool is_guard = kind != &Node::writable;
  const RuleId id = rules_.size();
  rules_.push_back({std::string(rule), path});

  Tree& tree = is_guard ? guards_ : roots_;
  const std::string key = is_guard ? guard_key(path) : base::comparable(path);
  std::size_t at = 0;
  for (std::string_view rest = key;;) {
    if (is_guard && tree[at].guard_below == 0) tree[at].guard_below = id;
    const std::string_view component = take_component(rest);
    if (component.empty()) break;
    at = tree[at].children.try_emplace(std::string(component), tree.size()).first->second;
    if (at == tree.size()) tree.emplace_back();
  }
  if (tree[at].*kind == 0) tree[at].*kind = id;
}

PathRules::Cover PathRules::look_up(const Tree& tree, std::string_view key) {
  Cover cover;
  for (const Node* node = tree.data();;) {
    if (node->writable != 0) cover.writable = node->writable;
    if (node->trusted != 0) cover.trusted = node->trusted;
    if (node->hidden != 0) cover.hidden = node->hidden;
    if (node->protects != 0) cover.protects = node->protects;
    const std::string_view component = take_component(key);
    if (component.empty()) {
      cover.guard_below = node->guard_below;
      return cover;
    }
    cover.writable_parent = cover.writable;
    const auto child = node->children.find(component);
    if (child == node->children.end()) return cover;
    node = &tree[child->second];
  }
}

PathRules::Verdict PathRules::verdict(bool allowed, RuleId rule) const {
  return {allowed, rule == 0 ? rules::mode : rules_[rule].name, rules_[rule].path};
}

PathRules::Verdict PathRules::may_read(std::string_view path) const {
  const RuleId hidden = look_up(guards_, guard_key(path)).hidden;
  if (hidden == 0 && home_ != 0 && is_in_home_alone(path, look_up(roots_, base::comparable(path)).writable) &&
      !shown_.covers(path))
    return verdict(false, home_);
  return verdict(hidden == 0, hidden);
}

PathRules::Verdict PathRules::may_write(std::string_view path, Effect effect) const {
  if (!base::is_absolute(path)) return verdict(false, 0);
  const std::string key = base::comparable(path);
  const bool folds = base::conventions.folds_names || !caseless_.empty();
  const Cover guards = folds ? look_up(guards_, guard_key(path)) : look_up(guards_, key);
  // The hardest to lift comes first.
  for (const RuleId guard : {guards.trusted, guards.hidden, guards.protects}) {
    if (guard != 0) return verdict(false, guard);
  }
  const Cover roots = look_up(roots_, key);
  const RuleId root = effect == Effect::modify ? roots.writable : roots.writable_parent;
  if (is_in_home_alone(path, root)) return verdict(false, may_read(path).allowed ? 0 : home_);
  if (root != 0 && effect == Effect::subtree && guards.guard_below != 0)
    return verdict(false, guards.guard_below);
  return verdict(root != 0, root);
}

std::string folded(std::string_view path) {
  // All the characters that Unicode folds to ASCII letters.
  constexpr std::pair<std::string_view, std::string_view> lookalikes[] = {
      {"\u00df", "ss"},  {"\u017f", "s"},  {"\u1e9e", "ss"}, {"\u212a", "k"},
      {"\ufb00", "ff"},  {"\ufb01", "fi"}, {"\ufb02", "fl"}, {"\ufb03", "ffi"},
      {"\ufb04", "ffl"}, {"\ufb05", "st"}, {"\ufb06", "st"}};
  std::string text = base::ascii_lower(path);
  for (const auto& [character, letters] : lookalikes) base::replace_all(text, character, letters);
  return text;
}

}  // namespace cordon::protocol
