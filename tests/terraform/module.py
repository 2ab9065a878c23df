"""A root module in a temporary folder, run by real OpenTofu against the sandbox."""

import json
import re
import subprocess
from pathlib import Path

from nodeclass_provider.terraform.launcher import SOURCE
from tests.support.project import Ran

FROZEN = Path(__file__).parent / "frozen"
REQUIRED = f'terraform {{\n  required_providers {{\n    nodeclass = {{ source = "{SOURCE}" }}\n  }}\n}}\n'


def at_home(environment, home):
    """Without the developer's CLI config, plugin cache or variables."""
    kept = {name: value for name, value in environment.items() if not name.startswith(("TF_", "XDG_", "PYTHONPATH"))}
    return kept | {"HOME": str(home)}


class Module:
    def __init__(self, path, program, env):
        self.path, self.env, self._program = path, env, program
        path.mkdir()

    def write(self, name, text):
        (self.path / name).write_text(text)

    def declare(self, text):
        self.write("main.tf", REQUIRED + text)
        self.run("init")

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, *arguments, code=0):
        return self._run([self._program, *arguments, "-no-color"], code)

    def nodeclass(self, *arguments, code=0):
        return self._run(["nodeclass", *arguments], code)

    def deploy(self, said, code=0):
        """Runs the apply that a command has named."""
        command = re.search(r"TF_WORKSPACE=\S+ tofu(\s+(apply|-[^`\s]+))+", said)[0].replace("\n", " ")
        return self._run(["sh", "-c", f"{command} -auto-approve -no-color"], code)

    def _run(self, command, code):
        done = subprocess.run(
            command, cwd=self.path, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        ran = Ran(done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in ran.text, ran.text
        assert ran.code == code, ran.text
        return ran

    def outputs(self):
        return {name: output["value"] for name, output in self.run("output", "-json").json.items()}

    def diagnostics(self, *arguments, code=0):
        """Each one's severity, summary, detail, and the line of configuration that it points at."""
        events = map(json.loads, self.run(*arguments, "-json", code=code).stdout.splitlines())
        found = [event["diagnostic"] for event in events if event["type"] == "diagnostic"]
        return [{**item, "line": " ".join(item.get("snippet", {}).get("code", "").split())} for item in found]
