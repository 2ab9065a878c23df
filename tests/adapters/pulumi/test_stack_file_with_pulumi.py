"""What the real Pulumi makes of the files that we edit."""

import json
import subprocess

import pytest

from nodeclass_provider.adapters.pulumi.respelt_keys import respelt_keys
from nodeclass_provider.adapters.pulumi.stack_file import ENVIRONMENT_LIMIT, config_bytes, read_pins
from tests.adapters.pulumi.pins import TREACHEROUS, pin
from tests.support.pin_files import edit_pins

PINS = {"general": pin()} | {
    word: {"format": 1, "release": word, "images": {"amd64": {"owner": word}}} for word in TREACHEROUS
}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "Pulumi.yaml").write_text("name: pins\nruntime: python\n")
    return folder


@pytest.fixture
def pulumi(tool, sandbox, tmp_path, project):
    binary, environment = tool("pulumi") / "pulumi", sandbox.env(home=tmp_path)

    def run(*arguments):
        done = subprocess.run([binary, *arguments], cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("stack", "init", "prod")
    return run


def test_pins_and_secrets_survive_pulumis_reading_and_rewriting(pulumi, project):
    def pins_as_pulumi_reads_them():
        return json.loads(pulumi("config", "get", "nodeclass:pins", "--json"))["objectValue"]

    path = project / "Pulumi.prod.yaml"
    pulumi("config", "set", "--secret", "token", "hunter2")
    edit_pins(path, PINS)
    assert pins_as_pulumi_reads_them() == PINS

    pulumi("config", "set", "aws:region", "us-west-2")
    assert pins_as_pulumi_reads_them() == read_pins(path.read_text(), source="") == PINS

    edit_pins(path, {"general": pin("v20261201")})
    assert pins_as_pulumi_reads_them() == PINS | {"general": pin("v20261201")}
    assert pulumi("config", "get", "token") == "hunter2\n"


def test_the_size_that_we_reckon_is_the_size_that_pulumi_passes(pulumi, project):
    config = {
        "pins:text": "a && b > größe\n",
        "pins:number": 3,
        "pins:data": {"script": 'echo "<&>"\n', "list": [True]},
    }
    config |= {"nodeclass:pins": {f"class-{number}": pin() for number in range(400)}}
    path = project / "Pulumi.prod.yaml"
    path.write_text(f"{path.read_text()}config: {json.dumps(config)}\n")
    (project / "__main__.py").write_text(
        "import os, pathlib\npathlib.Path('passed').write_bytes(os.environb[b'PULUMI_CONFIG'])\n"
    )
    pulumi("preview")
    passed = len(b"PULUMI_CONFIG=\0" + (project / "passed").read_bytes())
    assert ENVIRONMENT_LIMIT * 0.95 < passed == config_bytes(config)


def test_exactly_the_keys_that_pulumi_respells_are_found(pulumi, project):
    keys = """007 089 0 00 -0 +5 -3 123 1_000 0x10 0X1f 0o17 0b11 012345678901 602401143452 18446744073709551616
        1.30 1.5 1.0 .5 5. 0.0 1e3 1e-7 0.0001 0.00001 123456.5 1234567.5 1.33.1 1e999 .inf -.INF .nan 1:30 1-33
        true True FALSE yes on null ~ 2026-01-02 2026-1-2 2026-13-40 20260102 2026-01 a1 5xl""".split()  # noqa: SIM905
    path = project / "Pulumi.prod.yaml"
    salt, found = path.read_text(), {}

    def write(chosen):
        entries = "".join(f'    "{key}":\n      {key}: a\n' for key in chosen)
        path.write_text(f"{salt}config:\n  nodeclass:classes:\n{entries}")

    for key in keys:
        write([key])
        found[key] = [problem.facts["read"] for problem in respelt_keys(path)]
    write(keys)
    read = json.loads(pulumi("config", "get", "nodeclass:classes"))
    assert found == {key: [name for name in read[key] if name != key] for key in keys}
