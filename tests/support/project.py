"""A Pulumi project in a temporary folder, run by the real engine against the sandbox."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from nodeclass_sandbox import ACCOUNT
from nodeclass_sandbox.environment import with_tools

ROOT = Path(__file__).parents[2]
FROM_CONFIG = "from pulumi_nodeclass import from_config\nfrom_config()\n"
NETWORK = {
    "role": "KarpenterNodeRole",
    "subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "test"}}],
    "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "test"}}],
}


def selecting(*terms, family=None, spec=None, **settings):
    """A class's settings. A term that is a string is an alias."""
    terms = [{"alias": term} if isinstance(term, str) else term for term in terms]
    return {
        "spec": {"amiSelectorTerms": terms, **({"amiFamily": family} if family else {}), **(spec or {})},
        **settings,
    }


def stack_config(stack, classes=None, *, region="us-west-2", **settings):
    """The `config:` of a stack. A setting of None is left out."""
    ours = {"kubernetesVersion": "1.33", "manifestDir": f"manifests/{stack}", "defaults": {"spec": NETWORK}}
    ours |= {"classes": classes, **settings}
    config = {"aws:region": region} | {key if ":" in key else f"nodeclass:{key}": value for key, value in ours.items()}
    return {key: value for key, value in config.items() if value is not None}


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def codes(self):
        """Of the errors and warnings that were printed."""
        return set(re.findall(r" \[([a-z][a-z0-9-]*)\](?=\.? |\.?$)", self.text, re.MULTILINE))

    @property
    def json(self):
        return json.loads(self.stdout)


class Project:
    def __init__(self, folder, sandbox, pulumi_dir, account=ACCOUNT):
        self.path = folder / "project"
        self.path.mkdir(parents=True)
        self.env = with_tools(sandbox.env(folder / "home", account=account), pulumi_dir)
        self.write("Pulumi.yaml", "name: nodes\nruntime: python\n")
        self.write("__main__.py", FROM_CONFIG)
        self._stacks = set()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def read(self, name):
        return (self.path / name).read_text()

    def copy_from(self, folder):
        shutil.copytree(folder, self.path, dirs_exist_ok=True)

    def init(self, stack):
        if stack not in self._stacks:
            self._stacks.add(stack)
            self.run("pulumi", "stack", "init", stack)

    def configure(self, stack, classes=None, **settings):
        """Creates the stack if need be, and replaces all its config but the pins."""
        self.init(stack)
        file = yaml.safe_load(self.read(f"Pulumi.{stack}.yaml"))
        pins = {key: value for key, value in file.get("config", {}).items() if key == "nodeclass:pins"}
        file["config"] = pins | stack_config(stack, classes, **settings)
        self.write(f"Pulumi.{stack}.yaml", yaml.safe_dump(json.loads(json.dumps(file)), sort_keys=False))

    def run(self, *command, code=0, env=None):
        """`code=None` takes any exit code. No run may ever print a traceback."""
        done = subprocess.run(
            command, cwd=self.path, env=self.env | (env or {}), capture_output=True, text=True, timeout=300
        )
        ran = Ran(done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in ran.text, ran.text
        assert code in (None, ran.code), f"{command} exited {ran.code}:\n{ran.text}"
        return ran

    def pulumi(self, command, stack, *arguments, fails=False, env=None):
        ran = self.run(
            "pulumi", *command.split(), "--stack", stack, "--non-interactive", *arguments, code=None, env=env
        )
        assert bool(ran.code) == fails, ran.text
        return ran

    def up(self, stack, *arguments, **options):
        return self.pulumi("up", stack, "--yes", "--skip-preview", *arguments, **options)

    def preview(self, stack, *arguments, **options):
        return self.pulumi("preview", stack, "--diff", *arguments, **options)

    def refresh(self, stack, **options):
        return self.pulumi("refresh", stack, "--yes", "--skip-preview", **options)

    def destroy(self, stack, **options):
        return self.pulumi("destroy", stack, "--yes", "--skip-preview", **options)

    def nodeclass(self, *arguments, **options):
        return self.run("nodeclass", *arguments, **options)

    def pins(self, stack):
        return yaml.safe_load(self.read(f"Pulumi.{stack}.yaml"))["config"].get("nodeclass:pins")

    def pinned(self, stack):
        """Each pin's release."""
        return {name: pin.get("release") for name, pin in (self.pins(stack) or {}).items()}

    def report(self, *arguments, **options):
        """A command's JSON, with its classes by name."""
        found = self.nodeclass(*arguments, "--format", "json", **options).json
        return {each["name"]: each for part in found.get("stacks", [found]) for each in part["classes"]}

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "init.defaultBranch=main")
        return self.run("git", *identity, *arguments, env={"GIT_CONFIG_GLOBAL": os.devnull}).stdout.strip()

    def commit(self, message="test"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)

    def state(self, stack):
        return self.pulumi("stack export", stack).json

    def resources(self, stack, kind):
        """By name, those whose type ends in `kind`."""
        found = self.state(stack)["deployment"].get("resources", [])
        return {item["urn"].rpartition("::")[2]: item for item in found if item["type"].endswith(f":{kind}")}

    def outputs(self, stack):
        return self.pulumi("stack output", stack, "--json").json

    def manifest(self, stack, name):
        return yaml.safe_load(self.read(f"manifests/{stack}/{name}.yaml"))

    def image_ids(self, stack, name):
        return [term["id"] for term in self.manifest(stack, name)["spec"]["amiSelectorTerms"]]
