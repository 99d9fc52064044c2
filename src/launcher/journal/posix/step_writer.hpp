#pragma once

#include "launcher/journal/posix/disk.hpp"

namespace cordon::journal {

struct StepSetup {
  /// The store, and `/` as it is outside any sandbox: a hard link cannot cross mounts. Both are borrowed.
  int store = -1;
  int root = -1;
  Header header;
  std::uint64_t max_copy_bytes = UINT64_MAX;
  /// For all its large copies together.
  std::uint64_t max_bytes = UINT64_MAX;
};

/// Writes one step's directory in the store, from the first change on. The directory is locked for as long
/// as this lasts, and the host may rename it meanwhile.
class StepWriter {
 public:
  explicit StepWriter(StepSetup setup) : setup_(std::move(setup)) {}
  StepWriter(const StepWriter&) = delete;
  StepWriter& operator=(const StepWriter&) = delete;
  ~StepWriter();

  [[nodiscard]] bool begin();
  [[nodiscard]] bool has_begun() const { return static_cast<bool>(directory_); }
  [[nodiscard]] const Header& header() const { return setup_.header; }
  [[nodiscard]] int root() const { return setup_.root; }
  /// The time, but later than any that this store has given out, so that one order runs through all steps.
  [[nodiscard]] std::int64_t tick();

  void add_root(std::string root);
  /// Returns false, for a caller to pass on.
  bool note_gap(const std::string& reason);
  bool fail_to(std::string_view action, std::string_view path = {});
  /// The last of those reasons.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  [[nodiscard]] Change add(Change::Kind kind, std::string path, FileState before);
  void write(Change& change);
  /// With its kept files.
  void drop(Change& change);
  /// After this, what was written survives the process.
  bool flush();
  void end();

  void keep_link(Change& change, int directory, const std::string& name);
  /// `file` is invalid, with errno set, if it could not be opened.
  bool keep_copy(Change& change, const Descriptor& file);
  /// Touches nothing but the disk, so it needs no lock.
  [[nodiscard]] bool keep_result(std::uint64_t kept, int file) const;

 private:
  void compact();

  StepSetup setup_;
  Descriptor directory_;
  Descriptor journal_;
  std::int64_t own_clock_ = 0;
  std::int64_t* clock_ = &own_clock_;
  std::string unwritten_;
  bool is_broken_ = false;
  std::string failure_;
  std::uint64_t numbers_ = 0;
  std::uint64_t live_changes_ = 0;
  std::uint64_t records_ = 0;
  std::uint64_t copied_bytes_ = 0;
};

}  // namespace cordon::journal
