#include <mutex>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "calls/session/database.hpp"
#include "calls/session/disk.hpp"
#include "calls/session/store.hpp"

namespace cordon::session {
namespace {

using Row = Database::Row;

// The triggers drop a checkpoint when anything touches its events, so that the next reader checks them all.
constexpr const char* schema = R"(
  BEGIN;
  CREATE TABLE sessions(id TEXT PRIMARY KEY, header TEXT NOT NULL, length INTEGER NOT NULL, checkpoint TEXT);
  CREATE TABLE events(session TEXT NOT NULL, seq INTEGER NOT NULL, record TEXT NOT NULL,
                      PRIMARY KEY(session, seq));
  CREATE TRIGGER event_added AFTER INSERT ON events
    BEGIN UPDATE sessions SET checkpoint = NULL WHERE id = new.session; END;
  CREATE TRIGGER event_changed AFTER UPDATE ON events
    BEGIN UPDATE sessions SET checkpoint = NULL WHERE id IN (old.session, new.session); END;
  CREATE TRIGGER event_removed AFTER DELETE ON events
    BEGIN UPDATE sessions SET checkpoint = NULL WHERE id = old.session; END;
  PRAGMA user_version = 1;
  COMMIT;
  PRAGMA journal_mode = WAL;
)";

Result<> store_events(Database& database, const std::string& id, const std::vector<std::string>& records,
                      const Fold& after) {
  EventNumber number = after.length - records.size();
  for (const std::string& record : records) {
    CORDON_TRY(database.query("INSERT INTO events VALUES(?, ?, ?)", {id, ++number, record}));
  }
  CORDON_TRY(database.query("UPDATE sessions SET length = ?, checkpoint = ? WHERE id = ?",
                            {after.length, checkpoint_record({after, id}), id}));
  return {};
}

class SqliteLog final : public Log {
 public:
  SqliteLog(SessionHeader header, Database database)
      : Log(std::move(header)), database_(std::move(database)) {}

  Result<Fold> read() override {
    const Summary summary = CORDON_TRY(read_summary());
    if (summary.checkpoint) return summary.checkpoint->fold;
    return replay(summary.length, [](EventNumber, std::string_view) {});
  }

  Result<Fold> scan(const Visit& visit) override { return replay(CORDON_TRY(read_summary()).length, visit); }

  Result<EventNumber> append(Durability durability, const Decide& decide) override {
    const std::lock_guard turn(mutex_);
    CORDON_TRY(database_.execute(durability == Durability::synced ? "PRAGMA synchronous = FULL"
                                                                  : "PRAGMA synchronous = NORMAL"));
    Fold fold;
    CORDON_TRY(database_.transaction([&]() -> Result<> {
      fold = CORDON_TRY(read());
      const std::vector<std::string> records = CORDON_TRY(extend(fold, header(), CORDON_TRY(decide(fold))));
      return records.empty() ? Result<>() : store_events(database_, header().id, records, fold);
    }));
    return fold.length;
  }

 private:
  struct Summary {
    EventNumber length = 0;
    std::optional<Checkpoint> checkpoint;
  };

  Result<std::vector<Row>> query(const char* sql, std::initializer_list<Database::Parameter> parameters) {
    const std::lock_guard turn(mutex_);
    return database_.query(sql, parameters);
  }

  Result<Summary> read_summary() {
    const std::string& id = header().id;
    const std::vector<Row> rows = CORDON_TRY(
        query("SELECT length, checkpoint, (SELECT coalesce(max(seq), 0) FROM events WHERE session = ?1) "
              "FROM sessions WHERE id = ?1",
              {id}));
    if (rows.empty()) return not_found(id);
    const std::optional<EventNumber> length = base::parse_number<EventNumber>(rows[0][0]);
    if (!length || rows[0][2] != rows[0][0]) return corrupt(id, "its log does not end where it should");
    std::optional<Checkpoint> checkpoint = read_checkpoint(rows[0][1]);
    if (checkpoint && (checkpoint->stamp != id || checkpoint->fold.length != *length)) checkpoint.reset();
    return Summary{*length, std::move(checkpoint)};
  }

  Result<Fold> replay(EventNumber length, const Visit& visit) {
    Fold fold;
    while (fold.length < length) {
      const std::vector<Row> rows = CORDON_TRY(
          query("SELECT record FROM events WHERE session = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT 256",
                {header().id, fold.length, length}));
      if (rows.empty()) return corrupt(header().id, "its log has been cut short");
      for (const Row& row : rows) {
        CORDON_TRY(fold_in(fold, header(), row[0]));
        visit(fold.length, row[0]);
      }
    }
    return fold;
  }

  /// Held across a transaction, and for each statement outside one.
  std::recursive_mutex mutex_;
  Database database_;
};

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::string directory)
      : directory_(std::move(directory)), path_(base::child_of(directory_, "sessions.sqlite")) {}

  Result<> create(const SessionHeader& header, const std::vector<std::string>& records,
                  const Fold& fold) override {
    if (!exists()) CORDON_TRY(create_database());
    Database database = CORDON_TRY(connect());
    return database.transaction([&]() -> Result<> {
      CORDON_TRY(
          database.query("INSERT INTO sessions VALUES(?, ?, 0, NULL)", {header.id, header_record(header)}));
      return store_events(database, header.id, records, fold);
    });
  }

  Result<std::shared_ptr<Log>> open(const std::string& id) override {
    if (!exists()) return not_found(id);
    Database database = CORDON_TRY(connect());
    const std::vector<Row> rows =
        CORDON_TRY(database.query("SELECT header FROM sessions WHERE id = ?", {id}));
    if (rows.empty()) return not_found(id);
    SessionHeader header = CORDON_TRY(read_header(id, rows[0][0]));
    return std::make_shared<SqliteLog>(std::move(header), std::move(database));
  }

  Result<std::vector<std::string>> list() override {
    std::vector<std::string> ids;
    if (!exists()) return ids;
    Database database = CORDON_TRY(connect());
    for (const Row& row : CORDON_TRY(database.query("SELECT id FROM sessions"))) ids.push_back(row[0]);
    return ids;
  }

  Result<> remove(const std::string& id) override {
    if (!exists()) return not_found(id);
    Database database = CORDON_TRY(connect());
    return database.transaction([&]() -> Result<> {
      if (CORDON_TRY(database.query("DELETE FROM sessions WHERE id = ? RETURNING id", {id})).empty()) {
        return not_found(id);
      }
      CORDON_TRY(database.query("DELETE FROM events WHERE session = ?", {id}));
      return {};
    });
  }

 private:
  [[nodiscard]] bool exists() const { return base::exists(path_); }

  /// Built under another name, so that a database without its schema is always damage.
  [[nodiscard]] Result<> create_database() const {
    DiskFile directory = CORDON_TRY(DiskFile::open(directory_, DiskFile::Access::read));
    CORDON_TRY(directory.lock(lock_patience));
    if (exists()) return {};
    const std::string unfinished = path_ + ".new";
    // A write-ahead log left by a deleted database would be replayed into this one.
    for (const char* suffix : {"-wal", "-shm", ".new", ".new-journal", ".new-wal", ".new-shm"}) {
      CORDON_TRY(base::remove_tree(path_ + suffix));
    }
    // SQLite would create it readable by everyone.
    CORDON_TRY(DiskFile::open(unfinished, DiskFile::Access::update_or_create));
    CORDON_TRY(CORDON_TRY(Database::open(unfinished)).execute(schema));
    return publish(unfinished, path_);
  }

  [[nodiscard]] Result<Database> connect() const {
    Database database = CORDON_TRY(Database::open(path_));
    const std::string version = CORDON_TRY(database.query("PRAGMA user_version")).at(0).at(0);
    const int format = base::parse_number<int>(version).value_or(0);
    if (format > format_version) {
      return fail(codes::session_too_new,
                  base::concat(base::quote(path_), " needs a newer cordon: it is in format ", version));
    }
    if (format != format_version)
      return fail(codes::session_corrupt, base::quote(path_) + " is not a session store");
    return database;
  }

  std::string directory_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Store> sqlite_store(std::string directory) {
  return std::make_unique<SqliteStore>(std::move(directory));
}

}  // namespace cordon::session
