#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/path.hpp"

// How questions get to `cordon approve` and back: through files in the state directory, which no confined
// command can write. Each counts only while its maker holds a write lock, which a reader cannot imitate.

namespace cordon::approval {

enum class Posting { question, listener };

/// A file that counts for as long as this lasts. Its process must not open it again, which would unlock it.
class PostedFile {
 public:
  [[nodiscard]] static Result<PostedFile> post(const std::string& state_directory, Posting kind,
                                               std::string_view contents);
  PostedFile(PostedFile&&) = default;
  PostedFile& operator=(PostedFile&&) = delete;
  ~PostedFile();

  [[nodiscard]] std::string id() const { return std::string(base::name_of(path_)); }
  /// The word that `answer_question` left, if it has.
  [[nodiscard]] std::optional<std::string> answer() const;

 private:
  PostedFile(std::string path, base::Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  base::Descriptor file_;
};

struct PostedEntry {
  std::string id;
  std::string contents;
};

/// Those that count and have no answer yet. Removes what dead processes have left.
[[nodiscard]] std::vector<PostedEntry> list_posted(const std::string& state_directory, Posting kind);
/// Fails if the question has an answer already.
[[nodiscard]] Result<> answer_question(const std::string& state_directory, const std::string& id,
                                       const std::string& word);

}  // namespace cordon::approval
