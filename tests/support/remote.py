"""Programs that use the plugin. They are in Python, as the suite has no other language, but import none of ours."""

import subprocess

from tests.support.project import Ran

REMOTE = """\
import pulumi
from pulumi import Output, ResourceOptions

def remote(kind, name, *outputs, opts=None, **arguments):
    properties = dict.fromkeys(outputs) | arguments
    return pulumi.ComponentResource(f"nodeclass:index:{kind}", name, properties, opts, remote=True)

def terms(alias="al2023@latest", **more):
    return {"amiSelectorTerms": [{"alias": alias}], **more}

"""
ALL_CLASSES = REMOTE + "pulumi.export('nodeClasses', remote('NodeClasses', 'all', 'classes').classes)\n"


def with_plugin(project):
    """Pulumi then finds the plugin in its own folder, or not at all."""
    project.nodeclass("install-plugin")
    project.env["PULUMI_IGNORE_AMBIENT_PLUGINS"] = "true"
    return project


def files(project):
    """All that the stacks have written, with the owner files."""
    found = (project.path / "manifests").rglob("*")
    return {str(file.relative_to(project.path)): file.read_bytes() for file in found if file.is_file()}


def changes(project, stack):
    """What a preview would do to anything but a provider, as `op Type name`."""
    steps = (
        (step["op"], *step["urn"].split("::")[2:]) for step in project.pulumi("preview", stack, "--json").json["steps"]
    )
    return {
        f"{op} {kind.rpartition(':')[2]} {name}"
        for op, kind, name in steps
        if op != "same" and ":providers:" not in kind
    }


def failed_up(project, stack, *arguments):
    """The oldest engine may hang up on a program that waits for a plugin, and that prints a stack of its own."""
    command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--stack", stack, *arguments]
    done = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True, timeout=300)
    ran = Ran(done.returncode, done.stdout, done.stderr)
    assert ran.code, ran.text
    assert not any(ours in ran.text for ours in ("pulumi_nodeclass/", "nodeclass_provider/", "<class")), ran.text
    return ran
