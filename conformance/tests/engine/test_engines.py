"""A stack moves from the oldest engine to the current one. `make -C conformance/pulumi test` runs the rest on that."""

from tests.support.project import selecting


def test_a_stack_of_the_oldest_engine_goes_on_unchanged_on_the_current(project_on, engines, sandbox, judged):
    project = project_on(engines.oldest)
    project.configure("dev", {"general": selecting("al2023@latest"), "rocket": selecting("bottlerocket@latest")})
    project.up("dev")
    before, oldest = project.image_ids("dev", "general"), project.run("pulumi", "version").stdout.strip()

    project = project_on(engines.current)
    current = project.run("pulumi", "version").stdout.strip()
    assert current != oldest
    project.preview("dev", "--expect-no-changes")

    sandbox.publish_release("al2023")
    assert "replaces nodes" in project.preview("dev").text
    project.up("dev")
    assert set(project.image_ids("dev", "general")).isdisjoint(before)
    project.pulumi("refresh", "dev", "--yes", "--skip-preview", "--expect-no-changes")
    project.destroy("dev")
    assert list((project.path / "manifests/dev").iterdir()) == []
    judged("Pulumi: a stack changes engines", f"{oldest} to {current}", 1)


def test_a_yaml_program_reads_the_images_of_a_stack(project_on, engines, judged, pinned):
    project = project_on(engines.current)
    project.configure("dev", {"general": selecting("al2023@latest", architectures=["amd64"])})
    project.up("dev")
    project.write("reader/Pulumi.yaml", READER)
    project.run("pulumi", "--cwd", "reader", "stack", "init", "dev")
    project.up("dev", "--cwd", "reader")

    read = project.pulumi("stack output", "dev", "--cwd", "reader", "--json").json["classes"]
    assert list(read["general"]["imageIds"].values()) == project.image_ids("dev", "general")
    judged("Pulumi YAML: reads a stack", pinned("yaml", "github.com/pulumi/pulumi-yaml"), 1)


READER = """
name: reader
runtime: yaml
resources:
  nodes:
    type: pulumi:pulumi:StackReference
    properties: {name: organization/nodes/dev}
outputs:
  classes: ${nodes.outputs["nodeClasses"]}
"""
