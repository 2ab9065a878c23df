"""Programs that use the plugin. They are in Python, as `make test` has no other language, but import none of ours."""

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


def files(project):
    """All that the stacks have written, with the owner files."""
    found = (project.path / "manifests").rglob("*")
    return {str(file.relative_to(project.path)): file.read_bytes() for file in found if file.is_file()}
