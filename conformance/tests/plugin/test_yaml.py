from pathlib import Path

import yaml

from conformance.tests.plugin.conftest import EXAMPLES
from tests.support.remote import files


def test_the_example_writes_pythons_bytes_and_can_be_pinned(project, python_writes, sandbox, engines, judged, pinned):
    version = pinned("yaml", "github.com/pulumi/pulumi-yaml")
    host = Path(project.env["PULUMI_HOME"], "plugins", f"language-yaml-{version}", "pulumi-language-yaml")
    host.parent.mkdir()
    host.symlink_to(engines.current / host.name)
    (project.path / "__main__.py").unlink()
    project.copy_from(EXAMPLES / "yaml")
    project.init("dev")
    assert "warning" not in project.up("dev").text
    first, release = files(project), sandbox.releases("al2023")[-1]
    assert len(first) == 6
    assert first == python_writes("yaml")

    project.nodeclass("pin", "--stack", "dev")
    assert project.pinned("dev") == {"general": release, "gpu": release}
    sandbox.publish_release("al2023")
    project.up("dev")
    assert files(project) == first

    program = yaml.safe_load(project.read("Pulumi.yaml"))
    program["resources"]["gpu"]["properties"]["keyName"] = "nope"
    project.write("Pulumi.yaml", yaml.safe_dump(program))
    said = project.up("dev", fails=True).text
    assert "gpu: keyName: there is no key pair 'nope'" in said
    assert ".py" not in said
    assert files(project) == first
    judged("Pulumi YAML: stories", version, 1)
