"""All that undo promises to restore of a tree, in a form that can be compared."""
import os
import stat


def snapshot(root, directory_times=True, leave_out=(), attributes=True):
    found, first_names = {}, {}

    def visit(path, name):
        status = os.lstat(path)
        mode = status.st_mode
        # The tests may run as the tree's owner, and a command may have closed a file to its owner.
        is_closed = os.geteuid() != 0 and not stat.S_ISLNK(mode) and mode & 0o500 != 0o500
        if is_closed:
            os.chmod(path, mode | 0o500)
        entry = found[name] = {"mode": stat.filemode(mode), "owner": (status.st_uid, status.st_gid)}
        if attributes:
            entry["attributes"] = {key: os.getxattr(path, key, follow_symlinks=False)
                                   for key in os.listxattr(path, follow_symlinks=False)}
        if directory_times or not stat.S_ISDIR(mode):
            entry["time"] = None if stat.S_ISFIFO(mode) else status.st_mtime_ns
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                entry["contents"] = file.read()
            entry["first_name"] = first_names.setdefault(status.st_ino, name)
        elif stat.S_ISLNK(mode):
            entry["target"] = os.readlink(path)
        elif stat.S_ISDIR(mode):
            for child in sorted(os.listdir(path)):
                if os.path.normpath(f"{name}/{child}") not in leave_out:
                    visit(os.path.join(path, child), os.path.normpath(f"{name}/{child}"))
        if is_closed:
            os.chmod(path, mode)

    visit(root, ".")
    return found


def differences(found, wanted):
    return {name: (found.get(name), wanted.get(name)) for name in sorted({*found, *wanted})
            if found.get(name) != wanted.get(name)}
