#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "launcher/protocol/plan.hpp"

namespace cordon::protocol {

/// What a call does to the path that it names.
enum class Effect {
  /// Changes the contents or metadata.
  modify,
  /// Makes or removes the name, so its directory has to be writable.
  name,
  /// The same, but it may move or redirect everything below the name.
  subtree,
};

/// Says which rule decides about a path, for `cordon why`, the file tools and the watch alike. Paths are
/// absolute and link-free, and only their text counts. A lookup takes one step for each component.
class PathRules {
 public:
  struct Verdict {
    bool allowed = false;
    /// One of `cordon::rules`, and the path that it names, if any. Both last until the next `add`.
    std::string_view rule;
    std::string_view path;
  };

  PathRules() = default;
  /// In the `caseless` directories, a guard covers every spelling of its path.
  explicit PathRules(Strings caseless) : caseless_(std::move(caseless)) {}
  /// As `backend` will apply them.
  PathRules(const Plan& plan, Backend backend);

  /// `trust` and `protect` make `path` read-only, `hide` closes it, and any other rule makes it writable.
  void add(const std::string& path, std::string_view rule);

  /// Once.
  void make_private(const HomeRules& home);

  [[nodiscard]] Verdict may_read(std::string_view path) const;
  [[nodiscard]] Verdict may_write(std::string_view path, Effect effect = Effect::modify) const;

 private:
  struct Rule {
    std::string name;
    std::string path;
  };
  /// An index into `rules_`, where the first entry stands for "no rule".
  using RuleId = std::size_t;

  /// The rule of each kind that names a path or, from `look_up`, the innermost that covers it.
  struct Cover {
    RuleId writable = 0;
    RuleId writable_parent = 0;
    RuleId trusted = 0;
    RuleId hidden = 0;
    RuleId protects = 0;
    /// Any one guard at or below this path.
    RuleId guard_below = 0;
  };
  struct Node : Cover {
    std::map<std::string, std::size_t, std::less<>> children;
  };
  using Tree = std::vector<Node>;

  [[nodiscard]] std::string guard_key(std::string_view path) const;
  [[nodiscard]] static Cover look_up(const Tree& tree, std::string_view key);
  [[nodiscard]] Verdict verdict(bool allowed, RuleId rule) const;

  /// Whether `path` is in the private home, where its innermost `root` counts only if it is in there too.
  [[nodiscard]] bool is_in_home_alone(std::string_view path, RuleId root) const;

  Strings caseless_;
  std::vector<Rule> rules_{1};
  RuleId home_ = 0;
  base::PathSet shown_;
  /// Apart, since a guard also covers the other spellings of its path, and a root does not.
  Tree roots_{1};
  Tree guards_{1};
};

/// One form for all the spellings that a filesystem which ignores case takes for the same ASCII name.
[[nodiscard]] std::string folded(std::string_view path);

}  // namespace cordon::protocol
