"""A resource whose name starts with its parent's is renamed with it, also if the first update fails halfway."""

import pytest

from tests.support.project import NETWORK
from tests.support.remote import REMOTE, failed_up

# One program holds a case for each point at which the first update can stop, as each update takes seconds.
TEAMS = """
import os
import pulumi

PREFIX, FAILS = os.environ["PREFIX"], "FAILS" in os.environ
TERMS = [{"alias": "al2023@latest"}]

def group(name, parent=None, former=None):
    aliases = [pulumi.Alias(name=former)] if former and former != name else []
    return pulumi.ComponentResource("test:index:Group", name, None, pulumi.ResourceOptions(parent, aliases=aliases))

def top(case):
    return group(f"{PREFIX}{case}", former=f"old{case}")
"""
IN_PYTHON = f"""{TEAMS}
from pulumi_nodeclass import AmiSelection, NodeClass

def declare(name, parent, object_name):
    options = pulumi.ResourceOptions(parent)
    NodeClass(name, spec={{"amiSelectorTerms": TERMS}}, metadata={{"name": object_name}}, opts=options)

# The update gets as far as the class's component, its parent, and its topmost ancestor.
declare(f"{{PREFIX}}1-eu-gpu", group(f"{{PREFIX}}1-eu", top(1)), "one")
second, third = group(f"{{PREFIX}}2-eu", top(2)), top(3)
if not FAILS:
    declare(f"{{PREFIX}}2-eu-gpu", second, "two")
    AmiSelection(f"{{PREFIX}}2-eu-images", ami_selector_terms=TERMS, opts=pulumi.ResourceOptions(second))
    declare(f"{{PREFIX}}3-eu-a-gpu", group(f"{{PREFIX}}3-eu-a", group(f"{{PREFIX}}3-eu", third)), "three")
"""
IN_PLUGIN = f"""{REMOTE}{TEAMS}
def declare(name, parent, object_name):
    remote("NodeClass", name, spec=terms(), metadata={{"name": object_name}}, opts=ResourceOptions(parent))

declare(f"{{PREFIX}}1-eu-gpu", group(f"{{PREFIX}}1-eu", top(1)), "one")
second = top(2)
if not FAILS:
    declare(f"{{PREFIX}}2-gpu", second, "two")
"""


def selections(project):
    """Return each selection's id, which is the name that it was created under."""
    return {name: found["id"] for name, found in project.resources("dev", "AmiSelection").items()}


@pytest.mark.parametrize("program", [IN_PYTHON, IN_PLUGIN], ids=["python", "plugin"])
def test_a_class_keeps_its_history_wherever_the_first_update_stops(project, sandbox, program):
    project.write("__main__.py", program)
    project.configure("dev")
    project.up("dev", env={"PREFIX": "old"})
    before = selections(project)

    project.env |= {"PREFIX": "new", "FAILS": "yes"}
    project.configure("dev", defaults={"spec": NETWORK, "keyName": "missing"})
    sandbox.latency = 1  # The components are stored while AWS is asked for the key.
    failed_up(project, "dev")
    assert "new1-eu-gpu" in project.resources("dev", "NodeClass")

    del project.env["FAILS"]
    sandbox.latency = 0
    project.configure("dev")
    project.up("dev")
    assert selections(project) == {name.replace("old", "new"): first for name, first in before.items()}
    assert project.manifest("dev", "one") and project.manifest("dev", "two")
