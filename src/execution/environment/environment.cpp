#include "execution/environment/environment.hpp"

#include "base/conventions.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/leftovers.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/files/text_format.hpp"
#include "execution/undo/undo.hpp"

namespace cordon {
namespace {

bool is_unmoved_directory(const std::string& path) {
  const Result<base::ResolvedPath> resolved = base::resolve_path(path);
  return resolved && resolved->links.empty() && resolved->kind == base::FileKind::directory;
}

Result<std::string> in_present_encoding(const std::string& path, const std::string& content) {
  constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
  if (!base::is_regular_file(path)) return content;
  const Result<base::SavedText> present = files::decode(base::read_file(path, max_edit_bytes).value_or(""));
  if (!present) return content;
  if (!base::is_utf8(present->text) && content.contains(replacement_character)) {
    return fail(codes::fs_not_text, base::quote(path) +
                                        " is not UTF-8, and writing U+FFFD back would lose its bytes; "
                                        "change it with a command");
  }
  const bool has_two_marks =
      present->encoding != base::SavedText::Encoding::bytes && content.starts_with(base::utf8_mark);
  return base::SavedText{present->encoding, content.substr(has_two_marks ? base::utf8_mark.size() : 0)}
      .encode();
}

std::unexpected<Error> keeps_no_steps() {
  return fail(codes::undo_unavailable, "undo is unavailable where these commands run");
}

}  // namespace

Result<std::string> Environment::save_output(const std::string& /*path*/, std::string_view /*bytes*/) {
  return fail(codes::io_error, "output cannot be saved where these commands run");
}

Result<std::vector<Step>> Environment::history(const Policy& /*policy*/, const HistoryQuery& /*query*/) {
  return keeps_no_steps();
}

Result<ChosenSteps> Environment::changes(const Policy& /*policy*/, const StepChoice& /*choice*/,
                                         std::size_t /*max_paths*/) {
  return keeps_no_steps();
}

Result<UndoResult> Environment::undo(const Policy& /*policy*/, const UndoRequest& /*request*/) {
  return keeps_no_steps();
}

Result<PruneResult> Environment::prune(const Policy& /*policy*/, bool /*force*/) {
  return keeps_no_steps();
}

LocalEnvironment::~LocalEnvironment() {
  if (!temp_directory_.empty() && is_unmoved_directory(temp_directory_))
    std::ignore = base::remove_tree(temp_directory_);
}

Result<Outcome> LocalEnvironment::run(const Policy& policy, const Command& command) {
  return run_command(provider_, policy, command);
}

Result<std::string> LocalEnvironment::locate(const std::string& workspace, std::string_view path) {
  // Locating applies no rule, so no policy has to be derived for it.
  return CORDON_TRY(FileFence::from({.mode = Mode::danger_full_access, .workspace = workspace})).locate(path);
}

Result<> LocalEnvironment::perform(FileFence& fence, const std::string& path, const FileOperation& operation,
                                   FileOutcome& outcome) {
  if (const auto* range = std::get_if<LineRange>(&operation)) {
    outcome.read = CORDON_TRY(editor_.read(fence, path, *range));
  } else if (const auto* replacement = std::get_if<Replacement>(&operation)) {
    outcome.change = CORDON_TRY(editor_.edit(fence, path, *replacement));
  } else if (const auto& contents = std::get<FileContents>(operation); contents.like_an_editor) {
    CORDON_TRY(fence.admit_write(path));
    const std::string bytes = CORDON_TRY(in_present_encoding(path, contents.bytes));
    outcome.change = CORDON_TRY(FileEditor().write(fence, path, bytes));
  } else {
    outcome.change = CORDON_TRY(editor_.write(fence, path, contents.bytes, contents.unconditional));
  }
  return {};
}

FileOutcome LocalEnvironment::access(const Policy& policy, const std::string& path,
                                     const FileOperation& operation) {
  Result<FileFence> fence = FileFence::from(policy);
  if (!fence) return {.error = fence.error()};
  fence->pin(path);
  FileOutcome outcome{.path = path};
  const auto work = [&] {
    if (const Result<> done = perform(*fence, path, operation, outcome); !done) outcome.error = done.error();
    outcome.sandbox = fence->facts();
  };
  if (!policy.undo || policy.dry_run || std::holds_alternative<LineRange>(operation)) {
    work();
    return outcome;
  }
  const std::scoped_lock lock(step_mutex_);
  const auto losses =
      std::holds_alternative<Replacement>(operation) ? undo::Losses::intended : undo::Losses::worth_a_note;
  outcome.changes = undo::record_write(policy, fence->confined(), path, work, losses);
  return outcome;
}

Result<std::vector<Step>> LocalEnvironment::history(const Policy& policy, const HistoryQuery& query) {
  return undo::history(policy, query);
}

Result<ChosenSteps> LocalEnvironment::changes(const Policy& policy, const StepChoice& choice,
                                              std::size_t max_paths) {
  return undo::changes(policy, choice, max_paths);
}

Result<UndoResult> LocalEnvironment::undo(const Policy& policy, const UndoRequest& request) {
  return undo::restore(policy, request);
}

Result<PruneResult> LocalEnvironment::prune(const Policy& policy, bool force) {
  return undo::prune(policy, force);
}

Result<std::string> LocalEnvironment::temp_directory() {
  const std::scoped_lock lock(temp_mutex_);
  if (temp_directory_.empty() || !is_unmoved_directory(temp_directory_)) {
    temp_directory_ =
        CORDON_TRY(base::make_unique_directory(base::child_of(base::temp_area(), "cordon-temp-")));
    temp_in_use_ = base::list_as_temporary(temp_directory_);
  }
  return temp_directory_;
}

}  // namespace cordon
