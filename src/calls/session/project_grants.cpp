#include "calls/session/project_grants.hpp"

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/disk.hpp"
#include "calls/session/fields.hpp"
#include "calls/session/granted_paths.hpp"
#include "calls/session/record.hpp"
#include "calls/session/running_calls.hpp"
#include "execution/remote/remote.hpp"

namespace cordon::session {
namespace {

using base::concat;

constexpr int grant_format = 1;
constexpr std::size_t grant_id_length = 8;
constexpr std::size_t max_grant_bytes = std::size_t{4} << 20;

Result<bool> is_file(Machine& machine, const std::string& path) {
  const base::FileKind kind = CORDON_TRY(machine.resolve(path, "/")).kind;
  return kind != base::FileKind::absent && kind != base::FileKind::directory;
}

/// A grant that opens a closed network starts its list of hosts.
bool is_network_off_but_for_grants(const CallPolicy& call) {
  const Guards& guards = call.policy.guards;
  if (guards.network != Network::hosts || guards.allow_hosts.empty()) return guards.network == Network::off;
  const auto starts_list = [&](const ProjectGrant& grant) {
    return grant.opens_network && base::contains(grant.widening.hosts, guards.allow_hosts[0]);
  };
  return base::contains(call.kept.hosts, guards.allow_hosts[0]) ||
         std::ranges::any_of(call.project_grants, starts_list);
}

Result<ProjectGrant> read_project_grant(const std::string& path, const std::string& workspace) try {
  const std::string record = CORDON_TRY(base::read_file(path, max_grant_bytes));
  const Json object = Json::parse(record);
  if (object.at("format").get<int>() > grant_format) return fail(codes::io_error, "a later cordon wrote it");
  ProjectGrant grant{.id = std::string(base::name_of(path)),
                     .created = read_text(object, "created"),
                     .given_under = read_mode(object),
                     .widening = read_widening(object.at("widening")),
                     .lifted = read_widening(object.at("lifted")).write,
                     .opens_network = object.at("opens_network").get<bool>(),
                     .files = read_widening(object.at("files")).write};
  if (!is_intact(record) || grant.widening.mode || read_bytes(object, "workspace") != workspace)
    return fail(codes::io_error, "it has been changed");
  return grant;
} catch (const std::exception&) {
  return fail(codes::io_error, "it is damaged");
}

/// Leaves out what the policy of this call rules out, although that of the question did not.
Result<Widening> part_in_force(Machine& machine, const ProjectGrant& grant, CallPolicy& call) {
  Widening widening = grant.widening;
  const auto leave_out = [&](const std::string& path, std::string_view why) {
    call.notes.push_back(concat("the project's grant of ", base::quote(path), " is not in force: ", why));
    return true;
  };
  for (const std::string& path : CORDON_TRY(take_redirected_paths(machine, widening)))
    leave_out(path, "it now goes through a link");
  std::vector<std::string> newer_guards = CORDON_TRY(machine.asked_guards(call.policy));
  std::erase_if(newer_guards, [&](const std::string& path) { return base::contains(grant.lifted, path); });
  for (std::vector<std::string>* paths : {&widening.write, &widening.read, &widening.sockets}) {
    std::erase_if(*paths, [&](const std::string& path) {
      const bool reveals = paths != &widening.write && base::PathSet(newer_guards).has_any_within(path);
      return (reveals || base::is_within_any(path, newer_guards)) &&
             leave_out(path, "this call protects or hides it");
    });
  }
  for (const std::string& path : grant.files) {
    if (base::contains(widening.write, path) && !CORDON_TRY(is_file(machine, path)))
      std::erase(widening.write, path);
  }
  for (const std::string& path : CORDON_TRY(take_unmakeable_paths(machine, widening)))
    leave_out(path, "it cannot be made");
  const Network network = call.policy.guards.network;
  if (network == Network::on || (network == Network::off && !grant.opens_network)) widening.hosts.clear();
  return widening;
}

}  // namespace

Json to_json(const ProjectGrant& grant) {
  Json object;
  object["id"] = grant.id;
  object["created"] = grant.created;
  object["mode"] = to_string(grant.given_under);
  object["widening"] = widening_json(grant.widening);
  return object;
}

ProjectGrants::ProjectGrants(const std::string& state_directory, const std::string& workspace,
                             std::string target)
    : target_(std::move(target)),
      workspace_(target_.empty() ? workspace : concat(target_, ":", workspace)),
      state_directory_(state_directory) {
  if (!state_directory.empty())
    directory_ = base::child_of(base::child_of(state_directory, "grants"), base::stable_digest(workspace_));
}

std::vector<std::string> ProjectGrants::ids() const {
  std::vector<std::string> names =
      directory_.empty() ? std::vector<std::string>{} : base::list_directory(directory_);
  std::erase_if(names, [](const std::string& name) { return name.size() != grant_id_length; });
  return names;
}

ProjectGrants::Listing ProjectGrants::list() const {
  Listing listing;
  for (const std::string& id : ids()) {
    const std::string path = base::child_of(directory_, id);
    if (Result<ProjectGrant> grant = read_project_grant(path, workspace_)) {
      listing.grants.push_back(*std::move(grant));
    } else if (base::exists(path)) {
      listing.problems.push_back(
          concat("the project's grant ", base::inert(id), " is not in force: ", grant.error().message,
                 "; 'cordon grants revoke", target_.empty() ? "" : " --in " + target_, "' removes it"));
    }
  }
  std::ranges::sort(listing.grants, {}, &ProjectGrant::created);
  return listing;
}

Result<std::string> ProjectGrants::add(const CallPolicy& call, const Widening& widening) const {
  const Policy& policy = call.policy;
  if (directory_.empty()) return fail(codes::io_error, "there is no state directory");
  ProjectGrant grant{.id = base::random_name().substr(0, grant_id_length),
                     .created = utc_now(),
                     .given_under = policy.mode,
                     .widening = widening};
  Json object = to_json(grant);
  object["format"] = grant_format;
  report::set_bytes(object, "workspace", workspace_);
  const std::shared_ptr<Machine> machine = remote::machine_of(target_);
  const std::vector<std::string> lifted = CORDON_TRY(machine->asked_guards(policy));
  object["lifted"] = widening_json({.write = lifted});
  object["opens_network"] = is_network_off_but_for_grants(call);
  Widening files;
  for (const std::string& path : widening.write) {
    if (CORDON_TRY(is_file(*machine, path))) files.write.push_back(path);
  }
  object["files"] = widening_json(files);

  CORDON_TRY(base::make_directories(directory_, 0700));
  const std::string path = base::child_of(directory_, grant.id);
  {
    const DiskFile file = CORDON_TRY(DiskFile::open(path + ".new", DiskFile::Access::update_or_create));
    CORDON_TRY(file.write_at(0, seal(report::dump(object))));
    CORDON_TRY(file.sync());
  }
  CORDON_TRY(publish(path + ".new", path));
  return std::move(grant.id);
}

Result<std::size_t> ProjectGrants::revoke(const std::string& id) const {
  std::vector<std::string> revoked = ids();
  std::erase_if(revoked, [&](const std::string& each) { return id != "all" && id != each; });
  // All of them go first, since their target may be out of reach.
  for (const std::string& each : revoked) CORDON_TRY(base::remove_tree(base::child_of(directory_, each)));
  for (const std::string& each : revoked)
    CORDON_TRY(end_calls_with_project_grant(state_directory_, target_, each));
  if (!revoked.empty() || id == "all") return revoked.size();
  return fail(codes::usage, concat(base::quote(workspace_), " has no grant ", base::quote(id),
                                   "; see 'cordon grants", target_.empty() ? "" : " --in " + target_, "'"));
}

Result<> ProjectGrants::apply_to(CallPolicy& call) const {
  if (call.policy.mode == Mode::danger_full_access) return {};
  Listing listing = list();
  base::append(call.notes, listing.problems);
  for (ProjectGrant& grant : listing.grants) {
    if (call.policy.mode < grant.given_under) continue;
    grant.widening = CORDON_TRY(part_in_force(*remote::machine_of(target_), grant, call));
    if (!grant.widening.empty()) call.project_grants.push_back(std::move(grant));
  }
  for (const ProjectGrant& grant : call.project_grants)
    call.policy = widen(std::move(call.policy), grant.widening);
  return {};
}

}  // namespace cordon::session
