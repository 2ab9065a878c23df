"""The fork server stands in for most Python processes of this suite, so it must behave as they do."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import fork_server


@pytest.fixture
def start(tmp_path):
    """Starts a script under a name that the fork server takes over."""

    def start(source, *arguments, **variables):
        (tmp_path / "nodeclass").write_text(f"import os, sys, time\n{source}\n")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "nodeclass", *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, text=True, **pipes)

    return start


def test_a_script_has_its_own_streams_arguments_environment_folder_and_exit_code(start, tmp_path):
    source = "print(input(), sys.argv[1], os.environ['WORD'], os.getcwd(), os.getppid()); sys.exit('last words')"
    process = start(source, "argument", WORD="variable")
    printed = f"typed argument variable {tmp_path.resolve()} {os.getpid()}\n"
    assert process.communicate("typed\n") == (printed, "last words\n")
    assert process.returncode == 1


def test_an_uncaught_error_prints_a_traceback(start):
    process = start("1 / 0")
    assert "Traceback" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_fork_too(start, number):
    process = start("print(os.getpid(), flush=True); time.sleep(300)")
    worker = psutil.Process(int(process.stdout.readline()))
    assert (worker.pid != process.pid) == (fork_server.VARIABLE in os.environ)
    process.send_signal(number)
    process.communicate(timeout=60)  # The pipes close only when the fork has ended.
    assert process.returncode == -number


def test_each_process_imports_a_module_that_draws_a_random_id(start):
    source = "print('pulumi' in sys.modules, 'nodeclass_provider.dynamic.ami_selection' in sys.modules)"
    assert start(source).communicate()[0].split() == [str(fork_server.VARIABLE in os.environ), "False"]


def test_a_process_with_other_start_up_settings_runs_by_itself(start):
    process = start("print(os.getpid())", PYTHONHASHSEED="12345")
    assert int(process.communicate()[0]) == process.pid


@pytest.mark.plain_processes
def test_a_test_can_ask_for_plain_processes(start):
    process = start("print(os.getpid())")
    assert int(process.communicate()[0]) == process.pid
