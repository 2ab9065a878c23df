import contextlib
import os
import pwd
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from nodeclass_provider.userdata import Additions
from tests.userdata.fake_node import Node
from tests.userdata.samples import INSTALLED_KEY, KEY, OTHER_KEY, script_for


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, "AL2023")


@pytest.fixture
def keys_file(node):
    return node.home / ".ssh/authorized_keys"


def lines(path):
    return [line for line in path.read_text().splitlines() if line]


@pytest.mark.parametrize("family", ["AL2023", "AL2"])
def test_the_file_is_created_with_its_owner_and_modes(node, keys_file, family):
    assert node.run(script_for(family, KEY)) == ""
    assert lines(keys_file) == [INSTALLED_KEY]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (keys_file.parent, keys_file)] == [0o700, 0o600]
    assert node.calls("chown") == [["ec2-user:", str(keys_file.parent), str(keys_file)]]


def test_a_key_without_a_final_newline_is_kept_and_ours_is_added_once(node, keys_file):
    keys_file.parent.mkdir()
    keys_file.write_text(OTHER_KEY)
    node.run(script_for("AL2023", KEY))
    once = keys_file.read_text()
    node.run(script_for("AL2023", KEY))
    assert keys_file.read_text() == once
    assert lines(keys_file) == [OTHER_KEY, INSTALLED_KEY]


def test_an_image_without_ec2_user_boots_and_gains_no_home(node):
    node.home.rmdir()
    assert "the SSH key was not installed" in node.run(script_for("AL2023", KEY))
    assert not node.home.exists()


def new_key_pair(path, algorithm):
    subprocess.run(["ssh-keygen", "-q", "-t", algorithm, "-N", "", "-C", "it's $(ops)", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@pytest.fixture
def logs_in(tmp_path, keys_file):
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (sshd and shutil.which("ssh")):
        pytest.skip("needs sshd and ssh, from openssh-server")
    if os.geteuid() == 0:
        # As root, sshd insists on the empty folder that its service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    new_key_pair(tmp_path / "host", "ed25519")
    # StrictModes would refuse any file below the shared temporary folder. Another test checks the modes.
    (tmp_path / "sshd_config").write_text(
        f"HostKey {tmp_path / 'host'}\nAuthorizedKeysFile {keys_file}\nAuthenticationMethods publickey\n"
        "StrictModes no\nUsePAM no\nPermitUserRC no\nForceCommand true\n"
    )

    def attempt(private_key):
        client_options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=no"]
        client_options.append(f"UserKnownHostsFile={os.devnull}")
        # We own the listening socket and hand sshd the connection, as inetd does: no race for a port, no daemon left.
        with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as cleanup:
            listener.settimeout(30)
            command = ["ssh", "-v", "-F", os.devnull, "-i", private_key, "-p", str(listener.getsockname()[1])]
            command += [f"-o{option}" for option in client_options]
            command += [f"{pwd.getpwuid(os.geteuid()).pw_name}@127.0.0.1", "true"]
            client = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            cleanup.callback(client.kill)
            with listener.accept()[0] as connection:
                server = [sshd, "-i", "-e", "-f", tmp_path / "sshd_config"]
                subprocess.run(server, stdin=connection, stdout=connection, timeout=30)
            log = client.communicate(timeout=30)[1]
        assert ("Authenticated to" in log) != ("Permission denied (publickey)" in log), log
        return "Authenticated to" in log

    return attempt


@pytest.mark.parametrize("algorithm", ["ed25519", "rsa"])
def test_real_sshd_lets_in_the_key_pair_and_no_other(tmp_path, node, logs_in, algorithm):
    public_key = new_key_pair(tmp_path / "ops", algorithm)
    new_key_pair(tmp_path / "stranger", "ed25519")
    assert not logs_in(tmp_path / "ops")
    node.run(script_for("AL2023", Additions(public_key)))
    assert logs_in(tmp_path / "ops")
    assert not logs_in(tmp_path / "stranger")
