"""Takes a process off the network, but for loopback."""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

NO_NAMESPACE = """\
error: cannot make a network namespace: {}
hint: some test servers listen on every address, so they need one; allow unprivileged user namespaces, or run as root"""


def enter_namespace() -> None:
    """Leaves this process with loopback alone. Its own user namespace is what lets any user do so."""
    user, group = os.getuid(), os.getgid()
    try:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET | os.CLONE_NEWIPC)  # the last, for what a killed server leaves
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        set_interface_flags, up = 0x8914, 1
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))
    except OSError as error:
        sys.exit(NO_NAMESPACE.format(error))
