"""Shortens the start of the Python processes that tests cause. Python imports this, as its folder is on PYTHONPATH.

Every process pays for what this module imports, so it imports little.
"""

# Importing pathlib would double the time of a start.
# ruff: noqa: PTH105, PTH109, PTH110, PTH119, PTH123

import os
import sys

_OUR_MODULES = ("pulumi.dynamic", "nodeclass_provider.", "pulumi_nodeclass.")
_OUR_SCRIPTS = ("nodeclass", "pulumi-language-python-exec", "pulumi-resource-nodeclass")


def repeat_pip_list(folder):
    """Pulumi runs `pip list` before each operation, for a fifth of its time. Tests get pip's first answer again."""
    import zlib

    command = [sys.executable, *sys.orig_argv[1:]]
    answer = f"{folder}/{zlib.crc32(repr(command).encode())}"
    if not os.path.exists(answer):
        import subprocess

        with open(unfinished := f"{answer}.{os.getpid()}", "wb") as file:
            subprocess.run(command, stdout=file, check=True)
        os.replace(unfinished, answer)
    with open(answer, "rb") as file:
        sys.stdout.buffer.write(file.read())
    sys.stdout.flush()
    os._exit(0)


def hand_over(address, module):
    """Lets a fork of tests/support/fork_server.py do this process's work, and ends as the fork ends.

    Returns only if the server is gone or declines. The process then runs as it would have.
    """
    # `signal` and `socket` build enums when imported, which would double the time of this process.
    import _signal as signal
    import _socket as socket
    import marshal

    request = {
        "module": module,
        "argv": sys.argv,
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "parent": os.getppid(),
        "prefix": sys.prefix,
        "safe_path": sys.flags.safe_path,
        "unbuffered": sys.stdout.write_through,
    }
    streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in (0, 1, 2))
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
        connection.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, streams)])
        connection.sendall(marshal.dumps(request))
        fork = int.from_bytes(connection.recv(4, socket.MSG_WAITALL))
    except OSError:
        fork = None
    if not fork:
        connection.close()
        return

    received = [signal.SIGKILL]

    def pass_on(number, _frame):
        received.append(number)
        try:  # noqa: SIM105
            os.kill(fork, number)
        except ProcessLookupError:
            pass

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    if exit_code := connection.recv(1):
        os._exit(exit_code[0])
    # Only a signal ends the fork without an exit code.
    if received[-1] != signal.SIGKILL:
        signal.signal(received[-1], signal.SIG_DFL)
    os.kill(os.getpid(), received[-1])


def main():
    if sys.orig_argv[1:4] == ["-m", "pip", "list"] and (folder := os.environ.pop("PIP_LIST_ANSWERS", None)):
        repeat_pip_list(folder)
    if address := os.environ.get("FORK_SERVER"):
        # At this point, `python -m MODULE ARGUMENTS` has ["-m", *ARGUMENTS] as its sys.argv.
        module = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else None
        if module.startswith(_OUR_MODULES) if module else os.path.basename(sys.argv[0]) in _OUR_SCRIPTS:
            hand_over(address, module)


main()
