"""Whenever an edit makes the next update change a spec, both kinds of review hold `--fail-on replacement`.

Projects are real files in git. Their programs run against stand-ins for Pulumi's SDK, and AWS is in memory.
"""

import builtins
import json
import random
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.commands.main import main
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import Definitions
from nodeclass_provider.lifecycle.from_config import class_in_config
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_sandbox.services.key_pairs import made_up_public_key
from tests.lifecycle.stacks import A, B, C
from tests.support.catalogue import ACCOUNT, BUILDER, MemoryCatalogue, image
from tests.support.environment import Clock, MemoryEnvironment, run
from tests.support.project import FROM_CONFIG, NETWORK, selecting, stack_config

STACK_FILE = "nodes/Pulumi.prod.yaml"
ROLE = {"roleArn": f"arn:aws:iam::{BUILDER}:role/deploy"}
CODE = """\
import pulumi
import sizes
from pulumi_nodeclass import NodeClass

spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}], "kubelet": {"maxPods": sizes.PODS}}
spec["tags"] = {"team": pulumi.Config().get("team"), "cost": read("../shared/cost.txt"), "motd": read("motd.md")}
NodeClass("coded", spec=spec)
"""
YAML_PROGRAM = {
    "all": {"type": "nodeclass:NodeClasses"},
    "coded": {"type": "nodeclass:NodeClass", "properties": selecting("al2023@latest")},
}


def catalogue(region, account):
    found = MemoryCatalogue(region=region, account=account)
    for release, age in ((A, 60), (B, 40), (C, 10)):
        for kubernetes in ("1.33", "1.34"):
            found.publish("al2023", release, age, kubernetes=kubernetes)
    found.put("/golden", found.add(image(f"golden-{account}-{region}", owner=account)).id)
    for name in ("ops", "dev"):
        found.keys[name] = made_up_public_key((account, region, name))
    return found


class ProjectInGit(MemoryEnvironment):
    """An environment that reads its config, program, files and blocks from a folder, as an update does."""

    def __init__(self, root):
        super().__init__("prod", None, Clock(), {})
        self.root, self.folder = root, root / "nodes"

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def load(self):
        project = json.loads((self.folder / "Pulumi.yaml").read_text())
        config = {key: entry["value"] for key, entry in project.get("config", {}).items()}
        config |= json.loads((self.root / STACK_FILE).read_text())["config"]
        is_elsewhere = {"aws:profile", "aws:assumeRole", "aws:assumeRoles"} & config.keys()
        self.aws = catalogue(config["aws:region"], BUILDER if is_elsewhere else ACCOUNT)
        self.blocks = blocks_for(self.folder)
        ours = {key.partition(":")[2]: value for key, value in config.items() if key.startswith("nodeclass:")}
        self.config = {"pins": {}, **ours, "classes": self._classes(project, config)}

    def _classes(self, project, config):
        if project["runtime"] == "yaml":
            return config["nodeclass:classes"] | {"coded": project["resources"]["coded"]["properties"]}
        classes = {}
        modules = {
            "pulumi": SimpleNamespace(Config=lambda: SimpleNamespace(get=lambda key: config[f"nodes:{key}"])),
            "pulumi_nodeclass": SimpleNamespace(
                from_config=lambda: classes.update(config["nodeclass:classes"]),
                NodeClass=lambda name, **settings: classes.update({name: settings}),
            ),
        }

        def read(name):
            return (self.folder / name).read_text()

        def import_module(name, *_):
            if name in modules:
                return modules[name]
            names = {"__builtins__": vars(builtins) | {"__import__": import_module, "read": read}}
            exec(read(f"{name}.py"), names)
            return SimpleNamespace(**names)

        import_module("__main__")
        return classes

    async def recorded(self):
        stack = validate(StackSettings, self.config)
        return Definitions({name: class_in_config(name, stack, LocalFiles(self.folder)) for name in stack.classes})


def create(project, program, chance):
    classes = {
        "general": selecting("al2023@latest", keyName="ops", userDataFile="boot.sh"),
        "golden": selecting({"ssmParameter": "/golden"}, family="Custom"),
        "taken": {"fromFile": "taken.yaml", "variant": "standard"},
    }
    taken = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "taken"}}
    config = stack_config("prod", classes, **{"nodes:team": "red"})
    resources = {"runtime": "yaml", "resources": YAML_PROGRAM} if program == "yaml" else {}
    files = {
        "nodes/Pulumi.yaml": {"name": "nodes", "runtime": "python", **resources},
        STACK_FILE: {"config": config},
        "nodes/__main__.py": FROM_CONFIG + (CODE if program == "code" else ""),
        "nodes/sizes.py": "PODS = 58\n",
        "nodes/motd.md": "red",
        "nodes/boot.sh": "#!/bin/bash\necho red\n",
        "nodes/taken.yaml": taken | selecting("al2023@latest", spec=NETWORK | {"tags": {"team": "red"}}),
        "nodes/nodeclass.yaml": {"format": 1},
        "nodeclass.yaml": {"format": 1, "blocked": [{"release": C}]},
        "shared/cost.txt": "red",
    }
    for name, content in files.items():
        project.write(name, content)
    project.load()
    if pinned := [name for name in classes if chance.random() < 0.4]:
        project.pin(*pinned)
        project.write(STACK_FILE, {"config": config | {"nodeclass:pins": project.config["pins"]}})
    project.up()


def set_key(name, path, value):
    """Return an edit that sets one key of a file, or removes it for None."""

    def edit(text):
        inner = whole = yaml.safe_load(text)
        for key in path[:-1]:
            inner = inner.setdefault(key, {})
        inner[path[-1]] = value
        if value is None:
            del inner[path[-1]]
        return whole

    return f"{name}: {'.'.join(path)} = {value}", name, edit


def replace_text(name, old, new):
    return f"{name}: {old} to {new}", name, lambda text: text.replace(old, new)


def edits(chance):
    """List an edit of each input, with values and classes that are chosen at random."""

    def config(*path, to):
        return set_key(STACK_FILE, ("config", *path), to)

    def of_a_class(*path, to):
        own = ("nodeclass:classes", chance.choice(["general", "golden", "taken"]))
        return config(*chance.choice([own, ("nodeclass:defaults",)]), *path, to=to)

    older = f"al2023@{chance.choice([A, B])}"
    return [
        config("aws:region", to="eu-west-1"),
        config("aws:profile", to="other"),
        config(*chance.choice([["aws:assumeRole"], ["aws:assumeRoles"]]), to=[ROLE]),
        config("nodes:team", to="blue"),
        config("nodeclass:kubernetesVersion", to="1.34"),
        config("nodeclass:pins", to=None),
        config("nodeclass:classes", "general", "spec", "amiSelectorTerms", to=[{"alias": older}]),
        config("nodeclass:classes", "general", "keyName", to=chance.choice(["dev", None])),
        config("nodeclass:classes", "general", "identityLabels", to=True),
        of_a_class("exclude", to=[B]),
        of_a_class("minimumAge", to=chance.choice(["1d", "50d"])),
        of_a_class("architectures", to=["amd64"]),
        of_a_class("spec", "role", to="Other"),
        of_a_class("spec", "kubelet", to={"podsPerCore": chance.randint(1, 9)}),
        of_a_class("spec", "subnetSelectorTerms", to=[{"id": "subnet-1"}]),
        set_key("nodes/Pulumi.yaml", ("config", "aws:profile", "value"), "other"),
        replace_text("nodes/Pulumi.yaml", "al2023@latest", f"al2023@{A}"),
        replace_text("nodes/__main__.py", "al2023@latest", f"al2023@{A}"),
        replace_text("nodes/sizes.py", "58", str(chance.randint(59, 110))),
        *(replace_text(f"nodes/{name}", "red", "blue") for name in ("motd.md", "boot.sh", "taken.yaml")),
        replace_text("shared/cost.txt", "red", "blue"),
        set_key("nodeclass.yaml", ("blocked",), None),
        set_key(chance.choice(["nodes/nodeclass.yaml", "nodeclass.yaml"]), ("blocked",), [{"release": B}]),
    ]


def changes_a_spec(project):
    """Return whether the next update delivers another spec. One that fails delivers nothing."""
    try:
        classes = run(project.declared()).classes.values()
    except NodeClassError:
        return False
    if any(each.problems for each in classes):
        return False
    return any(each.planned.manifest["spec"] != project.live[each.record.object_name]["spec"] for each in classes)


def test_rendering_the_manifests_raises_no_alarm(repository, monkeypatch):
    monkeypatch.setenv("PATH", repository.env["PATH"])
    project = ProjectInGit(repository.path)
    create(project, "config", random.Random(0))
    repository.commit()
    for name, manifest in project.live.items():
        project.write(f"nodes/manifests/prod/{name}.yaml", HEADER + json.dumps(manifest))
    arguments = ["review", "--base", "main", "--cwd", str(project.folder), "--fail-on", "replacement"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(("seed", "program"), [(0, "config"), (1, "code"), (2, "yaml")])
def test_no_edit_of_one_input_changes_a_spec_unnoticed(repository, monkeypatch, seed, program):
    monkeypatch.setenv("PATH", repository.env["PATH"])
    chance, project = random.Random(seed), ProjectInGit(repository.path)
    create(project, program, chance)
    repository.commit()
    arguments = ["review", "--base", "main", "--cwd", str(project.folder), "--fail-on", "replacement"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    effective, unnoticed = [], []
    for what, name, edit in edits(chance):
        before = (project.root / name).read_text()
        project.write(name, edit(before))
        project.load()
        if changes_a_spec(project):
            effective.append(what)
            if not any("replacement" in gates_held(change) for change in project.review().values()):
                unnoticed.append(f"--stack passed {what}")
            if CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code != 3:
                unnoticed.append(f"--base passed {what}")
        project.write(name, before)
    assert unnoticed == []
    assert len(effective) >= 8, "too few edits had an effect for this test to show anything"
