#include "execution/undo/posix/scratch_git.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/conventions.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/programs.hpp"
#include "execution/undo/posix/stored_step.hpp"
#include "execution/undo/posix/system_calls.hpp"

namespace cordon::undo {

ScratchGit::~ScratchGit() {
  if (!directory_.empty()) std::ignore = base::remove_tree(directory_);
}

Result<std::string> ScratchGit::directory() {
  if (directory_.empty())
    directory_ = CORDON_TRY(base::make_unique_directory(base::child_of(store_, scratch_prefix)));
  return directory_;
}

Result<std::string> ScratchGit::copy_of(const std::string& source) {
  std::string path = base::child_of(CORDON_TRY(directory()), std::to_string(++files_));
  const Descriptor from = open_contents(source);
  if (!from && !source.empty()) return base::system_failure("read", source);
  const Descriptor to = journal::create_private(AT_FDCWD, path);
  if (!to || (from && !journal::copy_contents(from.get(), to.get())))
    return base::system_failure("write", path);
  return path;
}

Result<ScratchGit::Answer> ScratchGit::run(Request request) {
  std::vector<std::string> untrusted = base::host_temp_directories();
  base::append(untrusted, writable_);
  const std::string git = base::find_trusted_program("git", untrusted);
  if (git.empty()) return fail(codes::usage, "git is not on PATH");
  const std::string here = CORDON_TRY(directory());
  std::string repository = "/dev/null";
  if (request.hash_size != 0) {
    repository = base::child_of(here, "repository");
    for (const char* const folder : {"objects", "refs"})
      CORDON_TRY(base::make_directories(base::child_of(repository, folder), 0700));
    CORDON_TRY(base::write_file(base::child_of(repository, "HEAD"), "ref: refs/heads/none\n"));
    CORDON_TRY(base::write_file(
        base::child_of(repository, "config"),
        request.hash_size == 32 ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
                                : ""));
  }
  base::append(request.environment,
               {"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_DIR=" + repository});
  request.arguments.insert(request.arguments.begin(), git);

  const Descriptor input = make_nameless_file(here);
  Descriptor output = make_nameless_file(here);
  if (!input || !output) return base::system_failure("start git");
  CORDON_TRY(base::write_all(input.get(), request.input));
  lseek(input.get(), 0, SEEK_SET);
  std::expected<base::Process, int> process =
      base::Process::spawn({.argv = std::move(request.arguments),
                            .directory = here,
                            .environment = std::move(request.environment),
                            .descriptors = {input.get(), output.get(), -1}});
  if (!process) return fail(codes::io_error, "cannot start git: " + base::describe_errno(process.error()));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (request.has_deadline && !process->has_ended()) {
    if (std::chrono::steady_clock::now() > deadline)
      return fail(codes::io_error, "git took more than a minute");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const std::optional<int> status = process->wait().code;
  if (!status) return fail(codes::io_error, "git did not say how it ended");
  lseek(output.get(), 0, SEEK_SET);
  return Answer{*status, std::move(output)};
}

Result<std::string> ScratchGit::output_of(Request request) {
  const std::string name = request.arguments.front();
  const Answer answer = CORDON_TRY(run(std::move(request)));
  if (answer.status != 0) return fail(codes::io_error, base::concat("git ", name, " failed"));
  return base::read_all(answer.output.get(), SIZE_MAX - 1);
}

}  // namespace cordon::undo
