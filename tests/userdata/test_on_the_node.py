"""Whole classes whose settings are well formed: what would fail on the node stops the run, and `waive` lifts that."""

import asyncio

import pytest
import yaml

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.selection import Scope, select
from nodeclass_provider.manifest.plan import check_images, plan_class
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import Volume
from nodeclass_provider.userdata import build_user_data
from tests.support.catalogue import NOW, MemoryCatalogue, image
from tests.support.project import NETWORK
from tests.userdata.samples import (
    BOTH,
    NODE_CONFIG,
    NODE_CONFIG_TYPE,
    POWERSHELL,
    PUBLIC_KEY,
    SCRIPT,
    SHELL_TYPE,
    in_base64,
    multipart,
)


def published(name, root="/dev/xvda", size=20, *more, **fields):
    volumes = (Volume(root, size), *more)
    return image(name, owner="602401143452", owner_alias="amazon", root_device=root, volumes=volumes, **fields)


def bottlerocket(release):
    name = f"bottlerocket-aws-k8s-1.32-x86_64-{release}-0a1b2c3d"
    return published(name, "/dev/xvda", 2, Volume("/dev/xvdb", 20))


IMAGES = {
    "AL2023": published("amazon-eks-node-al2023-x86_64-standard-1.32-v20261101"),
    "AL2": published("amazon-eks-node-1.32-v20251209"),
    "Bottlerocket": bottlerocket("v1.51.0"),
    "Windows2022": published(
        "Windows_Server-2022-English-Core-EKS_Optimized-1.32-2026.11.10", "/dev/sda1", 50, windows=True
    ),
    "Custom": image("worker-7"),
}
UBUNTU = published("ubuntu-eks/k8s_1.32/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101", "/dev/sda1")
STOPS, WARNS, PASSES = "stops", "warns", "passes"
SECRET = "hunter2"
BASH = "#!/bin/bash\n"
CALL = f"/etc/eks/bootstrap.sh {SECRET}"
TAINTED = f"{BASH}{CALL} --kubelet-extra-args --register-with-taints=karpenter.sh/unregistered:NoExecute\n"
CLOUD_CONFIG = "Content-Type: text/cloud-config"
KUBERNETES = "[settings.kubernetes]\n"
NODE_SPEC = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  "


def arguments(family, text=None, *, on=None, spec=None, **settings):
    chosen = on or IMAGES[family]
    catalogue = MemoryCatalogue(chosen)
    catalogue.keys["ops"] = PUBLIC_KEY
    whole = {**NETWORK, "amiFamily": family, "amiSelectorTerms": [{"id": chosen.id}], "userData": text, **(spec or {})}
    return validate(ClassSettings, {"spec": whole, **settings}), Scope(catalogue, NOW, "1.32")


def plan(*given, **more):
    return asyncio.run(plan_class("general", *arguments(*given, **more)))


def verdict(code, *given, **more):
    """What a class gets under this code. Waiving the code must leave nothing of it, and the same spec."""
    waived = plan(*given, waive=[code], **more)
    assert code not in [notice.code for notice in waived.notices]
    try:
        planned = plan(*given, **more)
    except NodeClassError as error:
        outcome, findings = STOPS, list(error.problems)
        assert all(f"waive: [{code}]" in problem.hint for problem in findings)
    else:
        assert planned.manifest["spec"] == waived.manifest["spec"]
        findings = [notice for notice in planned.notices if notice.severity == "warning" and notice.code == code]
        outcome = WARNS if findings else PASSES
    assert SECRET not in str([finding.to_plain() for finding in findings])
    return outcome, findings, waived.manifest["spec"]


@pytest.mark.parametrize(
    ("family", "text", "expected"),
    [
        *(
            ("AL2023", BASH + script, STOPS)
            for script in (
                CALL,
                f"set -e; sudo -E {CALL}",
                f"cd / && A=b bash -x {CALL}",
                f'exec "/etc/eks/bootstrap.sh" \\\n  {SECRET}',
                "/etc/eks/bootstrap.sh",
                *(f"{wrapper} {CALL}" for wrapper in ("time", "timeout 5m", "nohup", "sudo -u root", "retry 3")),
                "cd /etc/eks && ./bootstrap.sh a",
                'B=/etc/eks/bootstrap.sh\n"$B" a',
                'export EKS="/etc/eks"\n${EKS}/bootstrap.sh a',
                f"if true; then\n  id\nfi\n{CALL}",
                f"cat <<EOF >/tmp/a\nif x\nEOF\n{CALL}",
                f"cat /etc/os-release\n{CALL}",
                "sed -i 's/a/b/' /etc/eks/bootstrap.sh",
                "echo a >> /etc/eks/containerd/containerd-config.toml",
            )
        ),
        ("AL2023", multipart((CLOUD_CONFIG, f"runcmd:\n  - [/etc/eks/bootstrap.sh, {SECRET}]")), STOPS),
        ("AL2023", f"{BASH}if [ -x /etc/eks/bootstrap.sh ]; then {CALL}; fi", WARNS),
        ("AL2023", f"{BASH}cat <<'EOF' >/tmp/later\n{CALL}\nEOF", WARNS),
        ("AL2023", f"{BASH}# was {CALL}\necho 'there is no /etc/eks/bootstrap.sh here'", PASSES),
        ("AL2023", f"{BASH}if command -v nodeadm; then\n  id\nelse\n  {CALL}\nfi", PASSES),
        ("AL2023", f"{BASH}/opt/etc/eks/bootstrap.sh; /etc/eks/bootstrap.sh.mine", PASSES),
        ("AL2023", f"{BASH}[ -x /etc/eks/bootstrap.sh ] && {CALL}", WARNS),
        ("AL2023", f"{BASH}jq .a=1 /etc/kubernetes/kubelet/kubelet-config.json", WARNS),
        ("AL2023", f"{BASH}cd /etc/eks\ncd /opt\n./bootstrap.sh", PASSES),
        ("AL2023", f"{BASH}B=/opt/b\nif old; then\n  B=/etc/eks/bootstrap.sh\nfi\n$B", PASSES),
        ("AL2023", f"{BASH}/usr/bin/nodeadm init", WARNS),
        ("AL2023", f"{BASH}nodeadm config check", PASSES),
        ("AL2", BASH + CALL, WARNS),
        ("AL2", f"{BASH}/usr/bin/nodeadm init", WARNS),
        ("AL2", f"{BASH}sed -i 's/a/b/' /etc/eks/bootstrap.sh", PASSES),
        # Parts that never run.
        ("AL2023", "echo hello\n", STOPS),
        ("AL2023", f"\n{SCRIPT}", STOPS),
        ("AL2", "echo hello\n", WARNS),
        ("AL2", "#cloud-config\npackages: [jq]\n", STOPS),
        ("AL2", multipart((NODE_CONFIG_TYPE, NODE_CONFIG)), STOPS),
        ("AL2", multipart((CLOUD_CONFIG, "a: b\nc: d: e")), STOPS),
        ("AL2", multipart((CLOUD_CONFIG, SCRIPT)), STOPS),
        ("AL2", multipart(("Content-Type: text/x-shellscrpit", SCRIPT)), STOPS),
        ("AL2", multipart(("Content-Type: text/plain", "echo hello")), STOPS),
        ("AL2", multipart(("Content-Type: text/plain", SCRIPT), in_base64(SCRIPT), (SHELL_TYPE, "# to do")), PASSES),
        ("AL2", multipart(("Content-Type: text/part-handler", "#part-handler"), ("Content-Type: a/b", "c")), PASSES),
        ("AL2023", multipart(in_base64(SCRIPT)), STOPS),
        ("AL2023", multipart((SHELL_TYPE, NODE_CONFIG)), STOPS),
        ("AL2023", multipart((CLOUD_CONFIG, NODE_CONFIG)), STOPS),
        ("AL2023", multipart((SHELL_TYPE, f"{BASH}cat <<EOF >/etc/eks/nodeadm.d/a.yaml\n{NODE_CONFIG}EOF")), PASSES),
        ("AL2023", multipart((SHELL_TYPE, "#cloud-config\na: b"), ("Content-Type: text/cloud-boothook", "id")), PASSES),
        # NodeConfigs.
        ("AL2023", f"---\n{NODE_CONFIG}---\n", PASSES),
        ("AL2023", f"{NODE_CONFIG}---\n{NODE_CONFIG}", STOPS),
        ("AL2023", f"{NODE_SPEC}kubelet: {{flags: {SECRET}}}", STOPS),
        ("AL2023", f"{NODE_SPEC}containerd: {{config: {{a: b}}}}", STOPS),
        ("AL2023", f"{NODE_SPEC}featureGates: {{FastImagePull: 'true'}}", STOPS),
        ("AL2023", f"{NODE_SPEC}kubelet: {{maxPods: 58}}", WARNS),
        ("AL2023", f"{NODE_SPEC}kubelet: {{config: {{registerWithTaints: [{{key: a}}]}}}}", WARNS),
        ("AL2023", f"{NODE_SPEC}kubelet: {{flags: ['--register-with-taints=a=b:NoSchedule']}}", WARNS),
        ("AL2023", f"{NODE_SPEC}cluster: {{name: 2026-01-01}}\n  instance:\n  kubelet: {{config: {{a: 1}}}}", PASSES),
        ("AL2023", f"{NODE_SPEC}featureGates: {{<<: {{A: true}}}}\n  kubelet: {{config: &a {{b: *a}}}}", PASSES),
        # Windows.
        ("Windows2022", f"{POWERSHELL}exit 0\n", STOPS),
        ("Windows2022", "Write-Host '{'; Return\n", STOPS),
        ("Windows2022", "if ($a) {\nexit 1\n}\n$a = @'\nexit\n'@\n<#\nexit\n#>\nExit-PSSession", PASSES),
        ("Windows2022", "& $script -EKSClusterName prod\n", WARNS),
        # Custom.
        ("Custom", BASH + CALL, WARNS),
        ("Custom", TAINTED, PASSES),
        ("Custom", multipart(in_base64(TAINTED)), PASSES),
        ("Custom", None, PASSES),
    ],
)
def test_user_data_that_breaks_what_its_family_requires(family, text, expected):
    outcome, findings, spec = verdict("user-data-family", family, text)
    assert (outcome, spec.get("userData")) == (expected, text), findings


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("AL2023", f"{NODE_SPEC}kubelet: {{config: {{maxPods: 9}}}}"),
        ("Bottlerocket", f"{KUBERNETES}max-pods = 9"),
    ],
)
def test_a_number_of_pods_that_karpenter_overwrites_gets_a_note(family, text):
    assert [notice.severity for notice in plan(family, text).notices if notice.field == "spec.userData"] == ["note"]


def test_a_call_in_an_encoded_part_is_found_and_its_line_is_the_users():
    text = multipart((SHELL_TYPE, SCRIPT), in_base64(BASH + CALL))
    (problem,) = verdict("user-data-family", "AL2023", text, keyName="ops")[1]
    assert problem.facts == {"reason": "other-family", "line": 14, "path": "/etc/eks/bootstrap.sh"}


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("user-data-file", "", STOPS),
        ("user-data-file", "#!/bin/bash\rid\r", STOPS),
        ("user-data-file", "#!/bin/bash\r\ntr -d '\r' <a\r\n# =======\r\n", PASSES),
        ("merge-conflict", f"{BASH}<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n", STOPS),
    ],
)
def test_a_damaged_file_stops_the_run(code, text, expected):
    outcome, _, spec = verdict(code, "AL2", text, userDataFile="boot.sh")
    assert (outcome, spec["userData"]) == (expected, text)


@pytest.mark.parametrize("family", ["AL2", "AL2023"])
def test_a_kubelet_command_of_ones_own_is_said_to_lose_the_labels(family):
    drop_in = f"{BASH}cat <<EOF >/etc/systemd/system/kubelet.service.d/9.conf\n[Service]\nExecStart=\n%s\nEOF\n"
    own, other = (drop_in % line for line in ("ExecStart=/usr/bin/kubelet -v 2", "ExecStartPre=/opt/kubelet-check"))
    assert verdict("user-data-family", family, own, identityLabels=True)[0] == WARNS
    assert verdict("user-data-family", family, own)[0] == PASSES
    assert verdict("user-data-family", family, other, identityLabels=True)[0] == PASSES


@pytest.mark.parametrize("family", IMAGES)
def test_a_conflict_is_named_before_what_it_breaks(family):
    with pytest.raises(NodeClassError) as caught:
        plan(family, "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> main\n")
    assert caught.value.codes == ["merge-conflict"]


@pytest.mark.parametrize(
    ("family", "on", "text", "spec", "expected"),
    [
        ("Custom", IMAGES["AL2023"], TAINTED, {}, STOPS),
        ("Custom", IMAGES["AL2023"], None, {}, STOPS),
        ("Custom", IMAGES["AL2"], NODE_CONFIG, {}, STOPS),
        ("Custom", IMAGES["AL2"], TAINTED, {}, PASSES),
        ("Custom", IMAGES["Bottlerocket"], TAINTED, {}, STOPS),
        ("Custom", None, TAINTED, {"kubelet": {"maxPods": 58}}, WARNS),
        ("Custom", None, f"{TAINTED} --max-pods=58", {"kubelet": {"maxPods": 58}}, PASSES),
        ("AL2", UBUNTU, "#cloud-config\npackages: [jq]\n", {}, PASSES),
        ("AL2", UBUNTU, "echo hello\n", {}, STOPS),
        ("AL2023", None, f"{NODE_SPEC}kubelet: {{config: {{maxPods: 9}}}}", {"kubelet": {"maxPods": 58}}, WARNS),
        ("AL2023", None, f"{NODE_SPEC}kubelet: {{config: {{maxPods: 58}}}}", {"kubelet": {"maxPods": 58}}, PASSES),
    ],
)
def test_user_data_is_judged_with_the_image_and_the_rest_of_the_spec(family, on, text, spec, expected):
    assert verdict("user-data-family", family, text, on=on, spec=spec)[0] == expected


@pytest.mark.parametrize(
    ("text", "expected", "key"),
    [
        (f'{KUBERNETES}max-pods = "{SECRET}"', STOPS, "max-pods"),
        (f"{KUBERNETES}max-pods = 58.0", STOPS, "max-pods"),
        (f"{KUBERNETES}Max-Pods = true", STOPS, "Max-Pods"),
        (f"{KUBERNETES}image-gc-high-threshold-percent = 80", STOPS, "image-gc-high-threshold-percent"),
        (f'{KUBERNETES}cluster-dns-ip = ["10.0.0.2"]', STOPS, "cluster-dns-ip"),
        (f"{KUBERNETES}node-labels.spot = true", STOPS, "node-labels.spot"),
        (f'{KUBERNETES}node-labels.example.com = "a"', STOPS, "node-labels.example"),
        (f'{KUBERNETES}node-taints.a = "b:NoSchedule"', STOPS, "node-taints.a"),
        (f"{KUBERNETES}kube-reserved.cpu = 1", STOPS, "kube-reserved.cpu"),
        (f"{KUBERNETES}allowed-unsafe-sysctls = [1]", STOPS, "allowed-unsafe-sysctls[0]"),
        ('[settings.bootstrap-commands.a]\ncommands = ["apiclient"]', STOPS, "commands[0]"),
        ("[kubernetes]\nmax-pods = 5\n", STOPS, "kubernetes"),
        (f"{KUBERNETES}max-pod = 58", WARNS, "max-pod"),
        (f"{KUBERNETES}static-pods.a.enable = true", WARNS, "static-pods.a.enable"),
        (f'{KUBERNETES}node-taints.a = ["b:NoSchedule"]', WARNS, "node-taints"),
        ("[settings.kubernets]\nmax-pods = 5\n", WARNS, "settings.kubernets"),
        (f'{KUBERNETES}max-pods = 58\nimage-gc-low-threshold-percent = "70"\n[settings.new]\na = 1', PASSES, None),
    ],
)
def test_bottlerocket_settings_as_karpenter_reads_them(text, expected, key):
    outcome, findings, spec = verdict("bottlerocket-settings", "Bottlerocket", text)
    assert (outcome, spec["userData"]) == (expected, text)
    assert [key in finding.message and finding.facts["key"].endswith(key) for finding in findings] == [True] * bool(key)


def test_without_karpenters_merge_only_bottlerockets_own_types_count():
    def custom(line):
        return verdict("bottlerocket-settings", "Custom", KUBERNETES + line, userDataFormat="bottlerocket")[0]

    assert (custom('cluster-dns-ip = ["10.0.0.2"]\nstandalone-mode = false'), custom('max-pods = "5"')) == (
        PASSES,
        STOPS,
    )


def test_a_bottlerocket_setting_that_spec_kubelet_overrules_is_named():
    text = f'{KUBERNETES}max-pods = 58\nimage-gc-low-threshold-percent = "70"\nkube-reserved.cpu = "1"'
    kubelet = {"maxPods": 58, "imageGCLowThresholdPercent": 70, "kubeReserved": {"memory": "1Gi"}}
    (notice,) = verdict("bottlerocket-settings", "Bottlerocket", text, spec={"kubelet": kubelet})[1]
    assert notice.facts["key"] == "settings.kubernetes.kube-reserved"


KEY, LABELS = {"keyName": "ops"}, {"identityLabels": True}


@pytest.mark.parametrize(
    ("family", "on", "stated", "settings", "expected"),
    [
        ("AL2", UBUNTU, None, KEY, STOPS),
        ("AL2", UBUNTU, None, LABELS, STOPS),
        ("AL2", UBUNTU, None, {}, PASSES),
        ("AL2", UBUNTU, "ubuntu", KEY | LABELS, PASSES),
        ("AL2", image("acme-ubuntu2204-eks"), None, KEY, STOPS),
        ("AL2", IMAGES["AL2"], "ubuntu", KEY, STOPS),
        ("AL2", image("worker-7"), "ubuntu", KEY, PASSES),
        ("AL2", image("Flatcar-stable-4152.2.0-hvm"), None, KEY, STOPS),
        ("AL2023", image("rhel9-eks-node"), None, KEY, STOPS),
        ("AL2023", image("rhel9-eks-node"), "al2023", KEY, PASSES),
        ("Custom", UBUNTU, "al2", KEY, STOPS),
        ("Custom", UBUNTU, "ubuntu", KEY, PASSES),
        ("Custom", image("debian-12-eks"), "al2", LABELS, STOPS),
        ("Custom", IMAGES["AL2"], "al2023", KEY, PASSES),
        ("Custom", IMAGES["AL2"], "al2023", LABELS, STOPS),
        ("Custom", image("golden-al2023-7"), "al2", KEY | LABELS, PASSES),
        ("Custom", image("golden-bottlerocket-7"), "al2", KEY, STOPS),
    ],
)
def test_a_key_and_labels_need_an_os_that_they_were_written_for(family, on, stated, settings, expected):
    outcome, findings, _ = verdict("user-data-os", family, SCRIPT, on=on, userDataFormat=stated, **settings)
    assert (outcome, {finding.field for finding in findings} - {"userDataFormat"}) == (expected, set())


def test_waiving_on_ubuntu_keeps_the_user_data_that_al2_gets():
    _, (problem,), spec = verdict("user-data-os", "AL2", SCRIPT, on=UBUNTU, **KEY, **LABELS)
    assert "userDataFormat: ubuntu" in problem.hint
    assert spec["userData"] == build_user_data("AL2", SCRIPT, BOTH).text


def test_images_are_checked_without_the_user_data_or_the_key():
    def checked(family, on, **settings):
        settings, scope = arguments(family, on=on, **settings)
        try:
            return [notice.code for notice in check_images(settings, asyncio.run(select(settings, scope)))]
        except NodeClassError as error:
            return STOPS, *error.codes

    assert checked("AL2", UBUNTU, keyName="not looked up") == (STOPS, "user-data-os")
    for release in ("v1.33.9", "v1.9.0"):
        assert checked("Bottlerocket", bottlerocket(release), **LABELS) == (STOPS, "bottlerocket-too-old")
        assert checked("Bottlerocket", bottlerocket(release), **KEY) == []
    for release in ("v1.34.0", "v1.100.0", "v2.0.0"):
        assert checked("Bottlerocket", bottlerocket(release), **LABELS) == []
    assert checked("Bottlerocket", image("worker-7"), **LABELS) == ["user-data-os"]


@pytest.mark.parametrize("family", ["AL2023", "AL2", "Bottlerocket", "Windows2022"])
def test_a_good_class_with_a_key_and_labels_gets_no_warning(family):
    assert [notice for notice in plan(family, **KEY, **LABELS).notices if notice.severity == "warning"] == []


def test_karpenters_examples_go_through_and_are_warned_only_of_their_own_mistakes(karpenter_data):
    by_alias = {name.lower(): name for name in IMAGES}
    warned = {}
    for path in sorted((karpenter_data / "examples").iterdir()):
        for spec in (d["spec"] for d in yaml.safe_load_all(path.read_text()) if d and d["kind"] == "EC2NodeClass"):
            alias = spec.pop("amiSelectorTerms")[0].get("alias", "").partition("@")[0]
            system = by_alias.get(alias, "Windows2022" if alias else None)
            family = spec.pop("amiFamily", system)
            kept = {key: spec[key] for key in ("userData", "blockDeviceMappings", "kubelet") if key in spec}
            notices = plan(family, on=IMAGES.get(system), spec=kept).notices
            if reasons := [notice.facts.get("reason") for notice in notices if notice.severity == "warning"]:
                warned[path.stem] = reasons
    assert warned == {
        "al2-kubelet-log-query": ["other-family"],
        "custom-family": ["unregistered-taint"],
        "custom-family-with-alias": ["wrong-user-data-format", "unregistered-taint"],
    }
