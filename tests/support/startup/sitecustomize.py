"""Pulumi runs `pip list` before each operation, for a fifth of its time. Tests get pip's first answer again."""

import os
import sys

if sys.orig_argv[1:4] == ["-m", "pip", "list"] and (folder := os.environ.pop("PIP_LIST_ANSWERS", None)):
    import subprocess
    import zlib
    from pathlib import Path

    command = [sys.executable, *sys.orig_argv[1:]]
    answer = Path(folder, str(zlib.crc32(repr(command).encode())))
    if not answer.exists():
        unfinished = answer.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(subprocess.check_output(command))
        unfinished.replace(answer)
    sys.stdout.buffer.write(answer.read_bytes())
    sys.stdout.flush()
    os._exit(0)
