"""usage: held_filesystem.py DIRECTORY COMMAND...

Mounts an empty FUSE filesystem that answers no lookup until COMMAND has ended, and exits as COMMAND did. For each
lookup that it holds, it makes a file of that name in the working directory. Needs root and a mount namespace.
"""
import ctypes
import errno
import os
import struct
import subprocess
import sys
import threading

LOOKUP, FORGET, GETATTR, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 26, 36, 42
PARALLEL_LOOKUPS = 1 << 18


def serve(device):
    def reply(unique, body=b"", error=0):
        os.write(device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)

    while request := os.read(device, 1 << 20):
        _, operation, unique = struct.unpack_from("IIQ", request)
        if operation == INIT:
            reply(unique, struct.pack("IIIIHHI", 7, 25, 0, PARALLEL_LOOKUPS, 0, 0, 4096).ljust(64, b"\0"))
        elif operation == GETATTR:
            reply(unique, struct.pack("Q8xQ52xII", 3600, 1, 0o40777, 2).ljust(104, b"\0"))
        elif operation == LOOKUP:
            open(request[40:].rstrip(b"\0"), "w").close()
        elif operation not in (FORGET, BATCH_FORGET, INTERRUPT):
            reply(unique, error=errno.ENOSYS)


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None).mount(b"held", os.fsencode(sys.argv[1]), b"fuse", 0, options.encode()) != 0:
        sys.exit("cannot mount")
    threading.Thread(target=serve, args=[device], daemon=True).start()
    done = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE)
    os.write(1, done.stdout)
    os._exit(done.returncode)


main()
