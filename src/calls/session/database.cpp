#include "calls/session/database.hpp"

#include <sqlite3.h>

#include <system_error>
#include <tuple>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/disk.hpp"
#include "calls/session/store.hpp"

namespace cordon::session {
namespace {

int bind_parameter(sqlite3_stmt* statement, int position, const Database::Parameter& parameter) {
  if (const auto* text = std::get_if<std::string_view>(&parameter)) {
    return sqlite3_bind_text64(statement, position, std::to_address(text->begin()), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  return sqlite3_bind_int64(statement, position,
                            static_cast<sqlite3_int64>(std::get<std::uint64_t>(parameter)));
}

Database::Row current_row(sqlite3_stmt* statement) {
  Database::Row row(sqlite3_column_count(statement));
  for (int column = 0; column < std::ssize(row); ++column) {
    if (const unsigned char* text = sqlite3_column_text(statement, column)) {
      row[column].assign(reinterpret_cast<const char*>(text), sqlite3_column_bytes(statement, column));
    }
  }
  return row;
}

/// SQLite's own words for a failed system call, such as "disk I/O error", leave the cause out.
std::string cause_in(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const int number = sqlite3_system_errno(connection);
  if ((code != SQLITE_IOERR && code != SQLITE_CANTOPEN) || number == 0) return sqlite3_errmsg(connection);
  return base::concat(sqlite3_errmsg(connection), ": ", std::system_category().message(number));
}

}  // namespace

Result<Database> Database::open(std::string path) {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  Database database(std::move(path), Connection(connection, sqlite3_close));
  if (code != SQLITE_OK) return database.failure();
  sqlite3_busy_timeout(connection, static_cast<int>(lock_patience.count()));
  return database;
}

std::unexpected<Error> Database::failure() const {
  const int code = sqlite3_errcode(connection_.get());
  // The statements are fixed, so a plain SQL error means that the schema is not ours.
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  const std::string_view name = damaged               ? codes::session_corrupt
                                : code == SQLITE_BUSY ? codes::session_busy
                                                      : codes::io_error;
  return fail(name, base::concat(base::quote(path_), ": ", base::inert(cause_in(connection_.get()))));
}

bool Database::has_no_index() const {
  const int code = sqlite3_extended_errcode(connection_.get());
  return code == SQLITE_IOERR_SHMSIZE || code == SQLITE_IOERR_SHMOPEN;
}

Result<> Database::reconnect() {
  *this = CORDON_TRY(open(path_));
  return {};
}

Result<std::vector<Database::Row>> Database::query(const char* sql,
                                                   std::initializer_list<Parameter> parameters) {
  const bool in_transaction = sqlite3_get_autocommit(connection_.get()) == 0;
  Result<std::vector<Row>> rows = run(sql, parameters);
  if (rows || in_transaction || !has_no_index()) return rows;
  // Even a reader needs room on the disk for the index of the write-ahead log. A connection that has the
  // file to itself keeps the index in memory, but two that wait for that would wait for each other.
  CORDON_TRY(reconnect());
  DiskFile directory = CORDON_TRY(DiskFile::open(base::parent_of(path_), DiskFile::Access::read));
  CORDON_TRY(directory.lock(lock_patience));
  Database alone = CORDON_TRY(open(path_));
  CORDON_TRY(alone.execute("PRAGMA locking_mode = EXCLUSIVE"));
  return alone.run(sql, parameters);
}

Result<std::vector<Database::Row>> Database::run(const char* sql,
                                                 std::initializer_list<Parameter> parameters) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr) != SQLITE_OK) return failure();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int position = 0;
  for (const Parameter& parameter : parameters) {
    if (bind_parameter(statement, ++position, parameter) != SQLITE_OK) return failure();
  }
  std::vector<Row> rows;
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(current_row(statement));
  if (code != SQLITE_DONE) return failure();
  return rows;
}

Result<> Database::execute(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  const std::unexpected<Error> failed = failure();
  if (has_no_index()) std::ignore = reconnect();
  return failed;
}

Result<> Database::transaction(const std::function<Result<>()>& work) {
  CORDON_TRY(execute("BEGIN IMMEDIATE"));
  Result<> done = work();
  if (done) done = execute("COMMIT");
  if (!done) std::ignore = execute("ROLLBACK");
  return done;
}

}  // namespace cordon::session
