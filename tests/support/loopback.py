"""Run a command where loopback is the only network.

liblsl's config keeps its queries and their listener on 127.0.0.1, but it binds each stream's data
ports on every interface, whatever the config says. In a network namespace there is no other.
"""

import shutil
import subprocess
import sys

# SIOCSIFFLAGS with IFF_UP, as `ip link set lo up` would, which a small image may lack.
RAISE = (
    "import fcntl, os, socket, struct, sys; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1)); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def isolated(*command):
    return ["unshare", "--map-root-user", "--net", sys.executable, "-c", RAISE, *map(str, command)]


def can_isolate():
    command = isolated(sys.executable, "-c", "")
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run(command, capture_output=True).returncode
    )
