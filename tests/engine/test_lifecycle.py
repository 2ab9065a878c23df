"""A stack from its first preview to its destruction, on the real engine."""

from nodeclass_provider.stored.state_format import plain_selection
from tests.support.project import selecting

GOLDEN = selecting({"ssmParameter": "/golden"}, family="AL2023")


def test_preview_up_move_refresh_destroy(project, sandbox):
    old, new = (sandbox.add_image(f"golden-1.33-eks-{n}", age_days=age) for n, age in (("old", 9), ("new", 1)))
    sandbox.put_parameter("/golden", old)
    project.configure("dev", {"general": selecting("al2023@latest", keyName="ops"), "golden": GOLDEN})
    release = sandbox.releases("al2023")[-1]
    expected = [sandbox.release_image("al2023", release, architecture=cpu) for cpu in ("x86_64", "arm64")]

    config = project.read("Pulumi.dev.yaml")
    preview = project.preview("dev").text
    assert all(image_id in preview for image_id in (*expected, old))
    assert "not pinned" in preview
    assert not (project.path / "manifests").exists()
    assert project.read("Pulumi.dev.yaml") == config

    project.up("dev")
    assert project.image_ids("dev", "general") == expected
    exported = project.outputs("dev")["nodeClasses"]["general"]
    assert (exported["release"], list(exported["imageIds"].values())) == (release, expected)
    state = project.pulumi("stack export", "dev", "--show-secrets").stdout
    assert project.env["AWS_ACCESS_KEY_ID"] not in state
    assert project.env["AWS_SECRET_ACCESS_KEY"] not in state
    assert str(project.path) not in state
    assert state.count("kind: EC2NodeClass") == 2, "each manifest is stored once"

    written = (project.path / "manifests/dev/general.yaml").stat().st_mtime_ns
    project.up("dev", "--expect-no-changes")
    assert (project.path / "manifests/dev/general.yaml").stat().st_mtime_ns == written

    # What comes from SSM is no secret, so a reviewer can read it.
    sandbox.put_parameter("/golden", new)
    newer = sandbox.publish_release("al2023")
    preview = project.preview("dev").text
    for move in (f'"{old}" => "{new}"', '"golden-1.33-eks-old" => "golden-1.33-eks-new"', f'"{release}" => "{newer}"'):
        assert move in preview
    assert "golden: this replaces nodes: the image changes (amd64)" in preview
    assert "to replace" not in preview

    sandbox.update_image(expected[0], deprecated_in_days=-1)
    sandbox.remove_image(expected[1])
    sandbox.update_image(old, state="disabled")
    assert f"{old} (golden-1.33-eks-old) is disabled" in project.refresh("dev").text
    health = {name: found["outputs"]["health"] for name, found in project.resources("dev", "AmiSelection").items()}
    assert health == {"general": {"amd64": "deprecated", "arm64": "gone"}, "golden": {"amd64": "disabled"}}

    project.destroy("dev")
    assert list((project.path / "manifests/dev").iterdir()) == []


def test_a_missing_or_edited_file_is_written_again_without_a_refresh(project):
    project.configure("dev", dict.fromkeys(("gone", "edited", "crlf"), selecting("al2023@latest")))
    project.up("dev")
    files = {name: project.path / f"manifests/dev/{name}.yaml" for name in ("gone", "edited", "crlf")}
    written = {name: file.read_bytes() for name, file in files.items()}
    history = {name: found["outputs"] for name, found in project.resources("dev", "AmiSelection").items()}

    files["gone"].unlink()
    files["gone"].with_name(".gone.yaml.owner").unlink()
    files["edited"].write_bytes(written["edited"].replace(b"role: ", b"role: x"))
    files["crlf"].write_bytes(written["crlf"].replace(b"\n", b"\r\n"))
    said = project.up("dev").text
    assert "gone.yaml is missing" in said
    assert "edited.yaml was edited" in said
    assert "~ 2 updated" in said
    assert (files["gone"].read_bytes(), files["edited"].read_bytes()) == (written["gone"], written["edited"])
    assert {name: found["outputs"] for name, found in project.resources("dev", "AmiSelection").items()} == history


def test_a_renamed_component_keeps_its_file_and_a_second_stack_cannot_take_it(project):
    project.configure("dev", {"general": selecting("al2023@latest")})
    project.up("dev")
    written = project.read("manifests/dev/general.yaml")

    project.configure("dev", {"renamed": selecting("al2023@latest", metadata={"name": "general"})})
    assert "replaces nodes" not in project.up("dev").text
    assert project.read("manifests/dev/general.yaml") == written

    project.configure("other", {"general": selecting("bottlerocket@latest")}, manifestDir="manifests/dev")
    assert "is written by the stack nodes/dev" in project.up("other", fails=True).text
    assert project.read("manifests/dev/general.yaml") == written


def test_an_alias_carries_a_renamed_class_and_its_history_over(project):
    program = (
        "import pulumi, pulumi_nodeclass as n\nn.NodeClass(%s, spec={'amiSelectorTerms': [{'alias': 'al2023@latest'}]})"
    )
    project.configure("dev")
    project.write("__main__.py", program % "'general'")
    project.up("dev")
    before = project.resources("dev", "AmiSelection")["general"]["outputs"]

    options = "opts=pulumi.ResourceOptions(aliases=[pulumi.Alias(name='general')])"
    project.write("__main__.py", program % f"'renamed', metadata={{'name': 'general'}}, {options}")
    said = project.up("dev").text
    assert not any(word in said for word in ("created", "deleted", "replace"))
    assert project.resources("dev", "AmiSelection")["renamed"]["outputs"] == before | {"className": "renamed"}


def test_images_count_as_deployed_only_once_their_manifest_is_delivered(project, sandbox):
    project.configure("dev", {"general": selecting("al2023@latest")})
    project.up("dev")
    deployed = project.resources("dev", "AmiSelection")["general"]["outputs"]

    sandbox.publish_release("al2023")
    project.write("blocked", "a file where the folder should be")
    project.configure("dev", {"general": selecting("al2023@latest")}, manifestDir="blocked/dev")
    assert "cannot write blocked/dev" in project.up("dev", fails=True).text
    assert project.resources("dev", "AmiSelection")["general"]["outputs"] == deployed
    assert project.image_ids("dev", "general") == [
        image["id"] for image in plain_selection(deployed)["images"].values()
    ]
