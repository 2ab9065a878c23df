import yaml

from conformance.tests.plugin.conftest import EXAMPLES
from tests.support.remote import files


def test_the_example_writes_pythons_bytes_and_can_be_pinned(project, python_writes, sandbox, judged, pinned):
    (project.path / "__main__.py").unlink()
    project.copy_from(EXAMPLES / "yaml")
    project.init("dev")
    project.run("pulumi", "package", "add", "nodeclass")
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
    judged("Pulumi YAML: stories", pinned("engine", "github.com/pulumi/pulumi-yaml"), 1)
