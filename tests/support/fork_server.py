"""A server that has done the slow imports, and forks in place of each Python process that a test causes.

Imports are most of the time of a `pulumi up` or a `nodeclass` command. The engine still starts a real `python`, but
startup/sitecustomize.py sends that process's streams, arguments, environment and folder here, passes signals on, and
exits with the fork's code. The fork dies when that process does.

A fork is no child of the process that it stands for, and it finds modules loaded that it did not ask for. A test to
which that matters has the marker `plain_processes`.
"""

import atexit
import gc
import importlib.util
import io
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

VARIABLE = "FORK_SERVER"
STARTUP = Path(__file__).with_name("startup")

# What our packages, or their hosts, import only when they need it.
_LIBRARIES = (
    "cryptography.x509",
    "grpc._server",
    "psutil",
    "pulumi.dynamic",
    "rich.console",
    "rich.table",
    "tf.gen.tfplugin_pb2_grpc",
    "tf.provider",
)
_OUR_PACKAGES = ("nodeclass_provider", "pulumi_nodeclass")
# A thread does not survive a fork, and an event loop or a random id would be shared by all forks.
_STATE_OF_ONE_PROCESS = ("threading.Thread.start", "asyncio.new_event_loop", "secrets.token_bytes", "uuid.uuid4")
_AWS_SERVICES = ("ec2", "eks", "ssm", "sts")


@contextmanager
def serving(python=sys.executable):
    """Runs a server for one interpreter, and gives the variables that make that interpreter's processes use it."""
    # Not under pytest's temporary folder, as the path of a socket may have only about 100 bytes.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        variables = {VARIABLE: f"{folder}/socket", "PYTHONPATH": os.environ.get("PYTHONPATH", str(STARTUP))}
        listener.bind(variables[VARIABLE])
        listener.listen(128)
        with subprocess.Popen(
            [python, "-P", __file__, str(listener.fileno())],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ):
            # If the server dies, processes must be refused, and not left waiting on our copy of its socket.
            listener.close()
            yield variables


def _serve(listener):
    """Returns when stdin closes, so the server ends with pytest however that ends."""
    is_loaded = False
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if not is_loaded:  # A run of tests that start no process pays nothing.
            _load()
            is_loaded = True
        connection, _ = listener.accept()
        if os.fork() == 0:
            try:
                listener.close()
                _stand_in(connection)
            finally:
                os._exit(0)
        connection.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _load():
    gc.disable()
    _load_aws_models()
    for name in _LIBRARIES:
        importlib.import_module(name)
    _load_our_packages()
    _build_models(importlib.import_module("pydantic").BaseModel)
    gc.collect()
    gc.freeze()  # A collection in a fork would write to every object, and so copy all the server's memory.
    gc.enable()


def _load_our_packages():
    """Imports each of our modules, except those that set up something for their own process, and their importers.

    A fork imports what is left when it needs it. That goes for a broken module too, so its test sees the error.
    """
    from unittest.mock import patch

    with ExitStack() as patches:
        for name in _STATE_OF_ONE_PROCESS:
            function = pkgutil.resolve_name(name)
            refusing = patches.enter_context(patch(name, side_effect=ImportError("left to each fork")))
            # A module that imports the function by its name keeps the stand-in, which must work from then on.
            patches.callback(setattr, refusing, "side_effect", function)
        for package in _OUR_PACKAGES:
            folders = importlib.util.find_spec(package).submodule_search_locations
            for module in pkgutil.walk_packages(folders, f"{package}.", onerror=lambda _: None):
                with suppress(Exception):
                    importlib.import_module(module.name)
    # A package that could not be imported may have left some of its modules behind.
    for name in sorted(sys.modules):
        package = name.rpartition(".")[0]
        if package.startswith(_OUR_PACKAGES) and package not in sys.modules:
            del sys.modules[name]


def _load_aws_models():
    """Makes botocore's usual loader one that has already parsed the descriptions of the APIs."""
    import botocore.loaders
    import botocore.session

    session = botocore.session.Session()
    for service in _AWS_SERVICES:
        session.create_client(service, "us-west-2", aws_access_key_id="unused", aws_secret_access_key="unused")
    loaded, create = session.get_component("data_loader"), botocore.loaders.create_loader
    botocore.loaders.create_loader = lambda path=None: create(path) if path else loaded


def _build_models(base):
    """Builds the validators that our models put off until their first use."""
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        _build_models(model)


def _stand_in(connection):
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    request = marshal.load(connection.makefile("rb"))
    if request["prefix"] != sys.prefix or _start_up_settings(request["environment"]) != _start_up_settings(os.environ):
        return
    _take_streams(streams, request["unbuffered"])
    _take_surroundings(request)
    threading.Thread(target=_die_with, args=[connection], daemon=True).start()
    connection.sendall(os.getpid().to_bytes(4))
    exit_code = _run(request["module"], request["safe_path"])

    # What Python does on its way out, except for taking every module apart.
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    connection.sendall(bytes([exit_code % 256]))


def _start_up_settings(environment):
    """Gives the variables that Python reads only as it starts. A fork cannot take on other values."""
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


def _take_streams(descriptors, unbuffered):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(descriptors[number], number)
        os.close(descriptors[number])
        old = getattr(sys, name)
        buffering = 0 if unbuffered and name != "stdin" else -1
        binary = open(number, f"{old.mode}b", buffering, closefd=False)  # noqa: SIM115
        by_line = name == "stderr" or binary.isatty()
        new = io.TextIOWrapper(binary, old.encoding, old.errors, line_buffering=by_line, write_through=unbuffered)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _take_surroundings(request):
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = request["argv"]
    # The Terraform provider tells one apply from the next by its parent.
    os.getppid = lambda: request["parent"]
    tempfile.tempdir = None
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _die_with(connection):
    with suppress(OSError):
        connection.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


def _run(module, safe_path):
    """Runs the module, or else the script, as `python` would. Gives the exit code."""
    if not safe_path:
        sys.path.insert(0, str(Path.cwd() if module else Path(sys.argv[0]).resolve().parent))
    try:
        if module:
            if module in sys.modules and not hasattr(sys.modules[module], "__path__"):
                del sys.modules[module]  # runpy warns of a module that is both imported and run.
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
