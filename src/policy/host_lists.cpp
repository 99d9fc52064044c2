#include "policy/host_lists.hpp"

#include <ranges>
#include <utility>

#include "base/result.hpp"
#include "base/text.hpp"

namespace cordon::policy {
namespace {

// No list names a general storage service, where anybody can receive data under the same host name.
constexpr HostList lists[] = {
    {"@bitbucket", "bitbucket.org api.bitbucket.org"},
    {"@codeberg", "codeberg.org"},
    {"@conda", "conda.anaconda.org repo.anaconda.com"},
    {"@crates", "crates.io index.crates.io static.crates.io static.rust-lang.org"},
    {"@debian", "deb.debian.org security.debian.org"},
    {"@github",
     "github.com api.github.com codeload.github.com ssh.github.com uploads.github.com lfs.github.com "
     "*.githubusercontent.com"},
    {"@gitlab", "gitlab.com altssh.gitlab.com"},
    {"@go", "proxy.golang.org sum.golang.org"},
    {"@gradle", "services.gradle.org plugins.gradle.org plugins-artifacts.gradle.org repo.maven.apache.org"},
    {"@maven", "repo.maven.apache.org repo1.maven.org"},
    {"@npm", "registry.npmjs.org registry.yarnpkg.com"},
    {"@nuget", "api.nuget.org globalcdn.nuget.org"},
    {"@pypi", "pypi.org files.pythonhosted.org"},
    {"@rubygems", "rubygems.org index.rubygems.org"},
    {"@ubuntu", "archive.ubuntu.com *.archive.ubuntu.com security.ubuntu.com ports.ubuntu.com"},
};

/// The storage services that hosts of those lists redirect to.
constexpr std::pair<std::string_view, std::string_view> storage_hosts[] = {
    {"storage.googleapis.com", "Go's proxy keeps large modules"},
    {"github-cloud.s3.amazonaws.com", "GitHub takes uploads of Git LFS"},
};

Result<std::vector<std::string_view>> members_of(std::string_view entry) {
  if (!entry.starts_with('@')) return std::vector{entry};
  std::vector<std::string> names;
  for (const HostList& list : lists) {
    if (list.name == entry) return base::split(list.patterns, ' ');
    names.emplace_back(list.name);
  }
  return fail(codes::usage, base::concat("unknown host list ", base::quote(entry), "; the lists are ",
                                         base::join(names, ", ")));
}

}  // namespace

std::span<const HostList> host_lists() {
  return lists;
}

std::string advice_on_unlisted(const Endpoint& endpoint) {
  for (const auto& [host, use] : storage_hosts) {
    if (endpoint.host.text == host)
      return base::concat(use, " at ", host,
                          ", which no named list has, since anybody can receive data at that service");
  }
  // From the end, so that Maven Central is found on its own list and not on Gradle's.
  for (const HostList& list : std::views::reverse(lists)) {
    const Result<std::vector<HostPattern>> patterns = parse_host_patterns({std::string(list.name)});
    if (patterns && patterns->size() > 1 && is_listed(*patterns, endpoint))
      return base::concat(endpoint.host.text, " works together with other hosts; --allow-host ", list.name,
                          " allows them all");
  }
  return "";
}

Result<std::vector<HostPattern>> parse_host_patterns(const std::vector<std::string>& entries) {
  std::vector<HostPattern> patterns;
  for (const std::string& entry : entries) {
    const std::vector<std::string_view> members = CORDON_TRY(members_of(entry));
    for (const std::string_view member : members) patterns.push_back(CORDON_TRY(parse_host_pattern(member)));
  }
  return patterns;
}

Result<std::vector<std::string>> expand_host_patterns(const std::vector<std::string>& entries) {
  std::vector<std::string> texts;
  for (const HostPattern& pattern : CORDON_TRY(parse_host_patterns(entries)))
    base::add_once(texts, to_string(pattern));
  return texts;
}

}  // namespace cordon::policy
