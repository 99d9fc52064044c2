#include "base/windows/pure/path_syntax.hpp"

#include <vector>

#include "base/text.hpp"

namespace cordon::win {
namespace {

constexpr std::size_t root_length = 3;
constexpr std::size_t max_path_bytes = 32000;

bool has_drive(std::string_view text) {
  if (text.size() < 2 || text[1] != ':') return false;
  return (text[0] >= 'a' && text[0] <= 'z') || (text[0] >= 'A' && text[0] <= 'Z');
}

/// Windows looks only at what comes before the first dot, less its trailing spaces.
bool is_device_name(std::string_view name) {
  std::string stem = base::ascii_lower(name.substr(0, name.find('.')));
  stem.erase(stem.find_last_not_of(' ') + 1);
  constexpr std::string_view devices[] = {"con", "prn", "aux", "nul", "conin$", "conout$"};
  if (!stem.starts_with("com") && !stem.starts_with("lpt")) return base::contains(devices, stem);
  const std::string_view number = std::string_view(stem).substr(3);
  constexpr std::string_view superscripts[] = {"\u00b9", "\u00b2", "\u00b3"};
  return (number.size() == 1 && number[0] >= '0' && number[0] <= '9') || base::contains(superscripts, number);
}

/// Empty if there is nothing wrong.
std::string_view fault_in_name(std::string_view name) {
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || base::contains("<>\"|?*", c); };
  if (name.contains(':')) return "names an alternate data stream";
  if (std::ranges::any_of(name, is_forbidden)) return "holds a character that Windows forbids in a name";
  if (name.ends_with('.') || name.ends_with(' ')) return "has a name that ends in a dot or a space";
  return is_device_name(name) ? "names a device" : "";
}

/// Empty if `text` starts at the root of a drive.
std::string_view fault_in_start(std::string_view text) {
  if (has_drive(text) && text.substr(2).starts_with('\\')) return "";
  if (text.starts_with("\\\\") || text.starts_with("\\??\\"))
    return "is a network or device path, and cordon takes only paths on a local drive";
  return "needs both a drive and a root, as in C:\\dir";
}

}  // namespace

bool is_anchored(std::string_view text) {
  return has_drive(text) || (!text.empty() && separators.contains(text[0]));
}

Result<std::string> tidy(std::string_view anchored) {
  if (anchored.size() > max_path_bytes)
    return fail(codes::usage,
                base::concat("a path is longer than ", std::to_string(max_path_bytes), " bytes"));
  const auto refuse = [&](std::string_view fault) {
    return fail(codes::usage, base::concat("the path ", base::quote(anchored), " ", fault));
  };
  if (!base::is_utf8(anchored)) return refuse("is not UTF-8");
  constexpr std::string_view verbatim = R"(\\?\)";
  const bool is_verbatim = anchored.starts_with(verbatim) && has_drive(anchored.substr(verbatim.size()));
  std::string text(anchored.substr(is_verbatim ? verbatim.size() : 0));
  if (is_verbatim && text.contains('/')) return refuse("holds a slash, which \\\\?\\ makes part of a name");
  std::ranges::replace(text, '/', '\\');
  if (const std::string_view fault = fault_in_start(text); !fault.empty()) return refuse(fault);

  std::string path{static_cast<char>(text[0] & ~0x20), ':', '\\'};
  for (const std::string_view name : base::split(std::string_view(text).substr(root_length), '\\')) {
    if (!is_verbatim && (name == "." || name == "..")) {
      if (name == "..") path = parent_of(path);
    } else if (const std::string_view fault = fault_in_name(name); !fault.empty()) {
      return refuse(fault);
    } else {
      path = child_of(path, name);
    }
  }
  return path;
}

bool is_within(std::string_view path, std::string_view root, CaseFold fold) {
  if (!has_drive(root) || root.size() < root_length) return false;
  return fold(child_of(path, "")).starts_with(fold(child_of(root, "")));
}

bool is_root(std::string_view path) {
  return path.size() == root_length && has_drive(path) && separators.contains(path.back());
}

std::string parent_of(std::string_view path) {
  return std::string(path.substr(0, std::max(path.find_last_of(separators), root_length)));
}

std::string child_of(std::string_view directory, std::string_view name) {
  const bool is_closed = !directory.empty() && separators.contains(directory.back());
  std::string path = base::concat(directory, is_closed ? "" : "\\", name);
  std::ranges::replace(path, '/', '\\');
  return path;
}

}  // namespace cordon::win
