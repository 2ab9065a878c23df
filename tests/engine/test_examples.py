"""The examples that have no test of their own beside their feature."""

import yaml

from tests.support.project import ROOT


def run_example(project, name):
    project.copy_from(ROOT / "examples" / name)
    project.init("dev")
    return project.up("dev").text


def manifest(project, name):
    return yaml.safe_load(project.read(f"manifests/{name}.yaml"))


def test_python_class(project, sandbox):
    project.copy_from(ROOT / "examples/python-class")
    project.run("pulumi", "stack", "init", "dev", "--cwd", "cluster")
    project.up("dev", "--cwd", "cluster")
    run_example(project, "python-class")
    spec = manifest(project, "general")["spec"]
    assert spec["role"] == "KarpenterNodeRole-staging"
    assert spec["subnetSelectorTerms"] == [{"tags": {"karpenter.sh/discovery": "staging"}}]
    assert project.outputs("dev")["release"] == sandbox.releases("al2023")[-2]


def test_golden_image(project):
    assert "Access to its KMS key was not checked" in run_example(project, "golden-image")
    annotations = manifest(project, "golden")["metadata"]["annotations"]
    assert annotations["pulumi-nodeclass/image-amd64"].endswith(" golden-al2023-1.33-x86_64-2")
    assert annotations["pulumi-nodeclass/image-arm64"].endswith(" golden-al2023-1.33-arm64-2")


def test_gpu(project, sandbox):
    run_example(project, "gpu")
    release = sandbox.releases("al2023")[-1]
    for name, variant, rule in (
        ("cpu", "standard", {"key": "karpenter.k8s.aws/instance-gpu-count", "operator": "DoesNotExist"}),
        (
            "gpu",
            "nvidia",
            {"key": "karpenter.k8s.aws/instance-gpu-manufacturer", "operator": "In", "values": ["nvidia"]},
        ),
    ):
        first, *_ = manifest(project, name)["spec"]["amiSelectorTerms"]
        assert first == {"id": sandbox.release_image("al2023", release, variant=variant)}
        pool = manifest(project, f"{name}-pool")["spec"]["template"]["spec"]
        assert pool["nodeClassRef"]["name"] == name
        assert rule in pool["requirements"]


def test_existing_resource(mocked, sandbox):
    folder = ROOT / "examples/existing-resource"
    config = yaml.safe_load((folder / "Pulumi.dev.yaml").read_text())["config"]
    result = mocked((folder / "__main__.py").read_text(), config)
    selection, theirs = (found for found in result.resources if found.name == "default")
    release = sandbox.releases("al2023")[-2]
    assert theirs.inputs["spec"]["amiFamily"] == "AL2023"
    assert theirs.inputs["spec"]["amiSelectorTerms"] == [
        {"id": sandbox.release_image("al2023", release, architecture=cpu)} for cpu in ("x86_64", "arm64")
    ]
    assert theirs.dependencies == [selection.urn]
