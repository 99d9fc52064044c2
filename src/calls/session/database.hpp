#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cordon/error.hpp"

struct sqlite3;

namespace cordon::session {

/// One SQLite connection, for one thread at a time. Damage is SESSION_CORRUPT, and a lock that is not let go
/// SESSION_BUSY.
class Database {
 public:
  using Parameter = std::variant<std::string_view, std::uint64_t>;
  /// Every column as text; NULL is empty.
  using Row = std::vector<std::string>;

  /// The file must exist.
  [[nodiscard]] static Result<Database> open(std::string path);

  /// One statement. Reading works on a full disk too.
  [[nodiscard]] Result<std::vector<Row>> query(const char* sql,
                                               std::initializer_list<Parameter> parameters = {});
  /// Any number of statements.
  [[nodiscard]] Result<> execute(const char* sql);
  /// Takes the write lock first, and commits only if `work` succeeds.
  [[nodiscard]] Result<> transaction(const std::function<Result<>()>& work);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;
  Database(std::string path, Connection connection)
      : path_(std::move(path)), connection_(std::move(connection)) {}
  [[nodiscard]] std::unexpected<Error> failure() const;
  [[nodiscard]] Result<std::vector<Row>> run(const char* sql, std::initializer_list<Parameter> parameters);
  /// Whether the last statement failed to set up the index of the write-ahead log.
  [[nodiscard]] bool has_no_index() const;
  /// Lets go of the lock that a connection keeps after that failure.
  [[nodiscard]] Result<> reconnect();

  std::string path_;
  Connection connection_;
};

}  // namespace cordon::session
