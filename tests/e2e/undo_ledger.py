"""Who did what to a tree, known from snapshots alone, and what taking some of it back may and must do."""
import os
import re
import stat
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property


@dataclass(frozen=True)
class Entry:
    kind: str
    mode: int
    contents: bytes = b""
    time: int = 0
    # All the names of a file, which is how hard links are compared.
    names: tuple = ()
    inode: int = field(default=0, compare=False, repr=False)


def look(root):
    statuses = {str(path.relative_to(root)): path.lstat() for path in sorted(root.rglob("*"))}
    names = defaultdict(list)
    for path, status in statuses.items():
        names[status.st_ino].append(path)

    def entry(path, status):
        kind, mode = stat.filemode(status.st_mode)[0], stat.S_IMODE(status.st_mode)
        if kind != "-":
            return Entry(kind, mode, os.readlink(root / path).encode() if kind == "l" else b"")
        return Entry(kind, mode, (root / path).read_bytes(), status.st_mtime_ns, tuple(names[status.st_ino]),
                     status.st_ino)

    return {path: entry(path, status) for path, status in statuses.items()}


def tokens_in(contents):
    return re.findall(r"t\d{5}", contents.decode())


def tokens(tree):
    """Each token counts once for each name that it has."""
    return Counter(token for entry in tree.values() for token in tokens_in(entry.contents))


def within(path, directory):
    return f"{path}/".startswith(f"{directory}/")


def related(paths, others):
    return any(within(path, other) or within(other, path) for path in paths for other in others)


def differing(one, other):
    return {path for path in {*one, *other} if one.get(path) != other.get(path)}


def assert_same(found, wanted, what):
    lines = [f"\n  {path}:\n    found  {found.get(path)}\n    wanted {wanted.get(path)}"
             for path in sorted(differing(found, wanted))]
    assert not lines, what + "".join(lines)


def union(sets):
    return set().union(*sets)


@dataclass(eq=False)
class Event:
    before: dict
    after: dict
    moves: bool = False
    # It met a file that another program had open, so nobody can say whose the contents are.
    is_contested: bool = False
    # It and its exact reverse have both happened, so neither stands in anybody's way.
    is_cancelled: bool = False
    # A forced redo has put it over later work, so undoing it again may give back either version of these tokens.
    either: set = field(default_factory=set)

    @cached_property
    def paths(self):
        return differing(self.before, self.after)

    @cached_property
    def entries(self):
        return [tree[path] for path in self.paths for tree in (self.before, self.after) if path in tree]

    @cached_property
    def gained(self):
        return set(tokens(self.after) - tokens(self.before))

    @cached_property
    def lost(self):
        return set(tokens(self.before) - tokens(self.after))

    @cached_property
    def made(self):
        return self.gained - set(tokens(self.before))

    @cached_property
    def destroyed(self):
        return self.lost - set(tokens(self.after))

    @cached_property
    def unlinked(self):
        return {path for path in self.paths & set(self.before)
                if path not in self.after or self.after[path].inode != self.before[path].inode}

    @cached_property
    def has_links(self):
        return any(len(entry.names) > 1 for entry in self.entries)

    @cached_property
    def carried(self):
        """The tokens that it may have put where their writer never did."""
        return {token for path in self.paths & set(self.after) for token in tokens_in(self.after[path].contents)
                if self.has_links or path not in self.before or token.encode() not in self.before[path].contents}


class Reversal:
    """Taking back the `chosen` events of `log`, from the tree `now`."""

    def __init__(self, log, chosen, now, fresh_times=()):
        # The times that restores have given to files, so that a build notices them.
        self.fresh_times = fresh_times
        self.chosen, self.now = [event for event in log if event in chosen], now
        self.paths, self.reach, self.in_the_way = set(), set(), []
        for event in log:
            if event in chosen:
                self.paths |= event.paths
                self.reach |= event.paths
            elif not event.is_cancelled and related(event.paths, self.reach):
                self.in_the_way.append(event)
                self.reach |= event.paths
        self.is_clear = not self.in_the_way and not any(event.is_contested for event in chosen)
        self.has_links = any(event.has_links for event in [*self.chosen, *self.in_the_way])

    def of_chosen(self, name):
        return union(getattr(event, name) for event in self.chosen)

    def exact(self, after):
        """The one right tree, if the way is clear. Its files may have a fresh time, where they do in `after`."""
        tree = dict(self.now)
        for event in reversed(self.chosen):
            tree.update({path: event.before.get(path) for path in event.paths})
        fresh = {path: entry.time for path, entry in after.items() if entry.time in self.fresh_times}
        return {path: replace(entry, time=fresh.get(path, entry.time) if path in self.paths else entry.time)
                for path, entry in tree.items() if entry}

    def is_separable(self):
        """Whether each path can go back without any other."""
        kinds = {(path, tree[path].kind == "d") for event in self.chosen for path in event.paths
                 for tree in (event.before, event.after) if path in tree}
        return len(kinds) == len(self.paths) and not self.has_links and not any(event.moves for event in self.chosen)

    def check_others_keep_their_work(self, after, forced, said):
        change = Event(self.now, after)
        strays = [path for path in change.paths if not related([path], self.reach)]
        assert not strays, f"it changed {strays}, which the steps never touched"
        gone = change.destroyed - self.of_chosen("gained") - self.of_chosen("either")
        back = change.made - self.of_chosen("lost") - self.of_chosen("either")
        if self.has_links:
            # A name that is a link again shows what others have since done through the other names.
            gone -= union(event.lost for event in self.in_the_way)
            back -= union(event.gained for event in [*self.chosen, *self.in_the_way])
        if forced:
            words = {word.strip("'/,:") for word in said.split()}
            named = {token for path, entry in self.now.items() if any(within(path, word) for word in words)
                     for token in tokens_in(entry.contents)}
            assert not gone - named, f"--force took {sorted(gone - named)} without naming their files"
        else:
            assert not gone, f"others' work is lost: {sorted(gone)}"
            assert not back, f"what others removed is back: {sorted(back)}"

    def check_it_is_all_taken_back(self, after, forced):
        present = set(tokens(after))
        first = {}
        for event in reversed(self.chosen):
            first.update({**dict.fromkeys(event.made, "made"), **dict.fromkeys(event.destroyed, "destroyed")})
        made, destroyed = ({token for token in first if first[token] == fate} for fate in ("made", "destroyed"))
        # What others have moved or linked elsewhere may stay there.
        carried = union(event.carried for event in self.in_the_way)
        files = [set(tokens_in(after[path].contents)) for path in self.paths & set(after)]
        left = (made - carried) & union(file for file in files if not (forced and file & made & carried))
        assert not left, f"the steps' own work is still there: {sorted(left)}"
        destroyed -= self.of_chosen("either")
        if self.has_links:
            # It was written through a new link, and others have since removed the names that it had before.
            removed = union(event.unlinked for event in self.in_the_way)
            first_tree = self.chosen[0].before
            destroyed -= set(tokens(first_tree)) - set(tokens({path: first_tree[path]
                                                               for path in set(first_tree) - removed}))
        if forced:
            destroyed -= union(event.gained | event.carried for event in self.in_the_way)
        assert not destroyed - present, f"what the steps destroyed is not back: {sorted(destroyed - present)}"
        if self.is_clear:
            assert_same(after, self.exact(after), "it is not exact")

    def check_part_is_taken_back(self, after, is_wanted):
        """Directories are left out, since those above a file come and go with it."""
        exact = self.exact(after)
        wanted = {path: (exact if is_wanted(path) else self.now).get(path) for path in {*exact, *self.now}}
        assert_same(*({path: entry for path, entry in tree.items() if entry and entry.kind != "d"}
                      for tree in (after, wanted)), "the chosen part is not exact")
