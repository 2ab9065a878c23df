"""What we emit goes through Karpenter's merge, and the result is read as a node would read it."""

import subprocess
import tomllib
from functools import cache

import pytest

from conformance.go import build, dependency, karpenter
from conformance.tests.karpenter.launch import BUSY_CLAIM, CLUSTER, LEAN_CLAIM, POOL_LABELS, launched, launches
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.userdata import build_user_data
from nodeclass_provider.userdata.bottlerocket_settings import _KUBERNETES as KUBERNETES_SETTINGS
from tests.support.project import selecting
from tests.userdata import samples
from tests.userdata.samples import NODE_CONFIG, NODE_CONFIG_TYPE, SCRIPT, SHELL_TYPE, multipart

NODEADM = "github.com/awslabs/amazon-eks-ami/nodeadm"
EC2_LIMIT = 16_384
KEY = samples.PUBLIC_KEY
SHELL, CONFIG, CLOUD = "text/x-shellscript", "application/node.eks.aws", "text/cloud-config"
CLOUD_CONFIG = "#cloud-config\npackages: [jq]\n"
ACCENTED = "#!/bin/sh\necho 'données'\n"
LIKE_YAML = "#!/bin/sh\necho ready: yes\n"

# A text, and the parts that a node must find in it.
LINUX = {
    "none": (None, []),
    "script": (SCRIPT, [(SHELL, SCRIPT)]),
    "crlf": (SCRIPT.replace("\n", "\r\n"), [(SHELL, SCRIPT)]),
    "accented": (ACCENTED, [(SHELL, ACCENTED)]),
    "like-yaml": (LIKE_YAML, [(SHELL, LIKE_YAML)]),
    "cloud-config": (CLOUD_CONFIG, [(CLOUD, CLOUD_CONFIG)]),
    "multipart": (
        multipart((SHELL_TYPE, SCRIPT), (f"Content-Type: {CLOUD}", CLOUD_CONFIG), (SHELL_TYPE, LIKE_YAML)),
        [(SHELL, SCRIPT), (CLOUD, CLOUD_CONFIG), (SHELL, LIKE_YAML)],
    ),
    "base64": (multipart(samples.in_base64(SCRIPT)), [(SHELL, SCRIPT)]),
    "base64-accented": (multipart(samples.in_base64(ACCENTED)), [(SHELL, ACCENTED)]),
    "quoted-printable": (
        multipart((f"{SHELL_TYPE}\nContent-Transfer-Encoding: quoted-printable", "#!/bin/sh\na=3Db\n")),
        [(SHELL, "#!/bin/sh\na=b\n")],
    ),
    "karpenters-boundary": ("#!/bin/sh\ncat <<E\n--//\nE\n", [(SHELL, "#!/bin/sh\ncat <<E\n--//\nE\n")]),
}
AL2023 = {
    "node-config": (NODE_CONFIG, [(CONFIG, NODE_CONFIG)]),
    "both": (
        multipart((NODE_CONFIG_TYPE, NODE_CONFIG), (SHELL_TYPE, SCRIPT)),
        [(CONFIG, NODE_CONFIG), (SHELL, SCRIPT)],
    ),
}
# These may be refused. Any other text is good, and must pass with no word about it.
AWKWARD = {"like-yaml", "cloud-config", "base64", "base64-accented", "karpenters-boundary"}
BOTTLEROCKET = {
    "none": None,
    "kubernetes": '[settings.kubernetes]\nregistry-qps = 20\n[settings.kubernetes.node-labels]\nteam = "données"\n',
    "dotted": 'settings.kernel.sysctl."vm.max_map_count" = "262144"\nsettings.motd = "hello"\n',
    "containers": (
        "[settings.host-containers.control]\nenabled = true\n"
        '[settings.bootstrap-containers.setup]\nmode = "once"\nsource = "example.com/setup:1"\n'
    ),
    "commands": '[settings.bootstrap-commands.setup]\ncommands = [["apiclient", "get"]]\nessential = true\n',
}
ADDITIONS = pytest.mark.parametrize(
    "additions",
    [{}, {"keyName": "ops"}, {"identityLabels": True}, {"keyName": "ops", "identityLabels": True}],
    ids=["plain", "key", "labels", "both"],
)


@pytest.fixture
def planned(plan, sandbox, judged):
    sandbox.add_key_pair("ops", KEY)

    def of(family, text, additions, **spec):
        judged("Karpenter: user data", karpenter().version, 1)
        raw = selecting(f"{family.lower()}@latest", spec=spec | ({"userData": text} if text else {}), **additions)
        return plan(raw, kubernetes={"AL2": "1.32", "Windows2025": "1.35"}.get(family, "1.33"))

    return of


@pytest.fixture(scope="session")
def nodeadm(tmp_path_factory):
    binary, file = build("karpenter", f"{NODEADM}/cmd/nodeadm"), tmp_path_factory.mktemp("nodeadm") / "config"

    @cache
    def accepts(config):
        file.write_text(config)
        # With no source it would ask the instance metadata address. From a file, this release reads one part at a time.
        command = [binary, "config", "check", "--config-source", f"file://{file}"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    accepts.version = dependency("karpenter", NODEADM)[0]
    return accepts


def complaints(result):
    return [notice for notice in result.notices if "userData" in notice.field and notice.severity == "warning"]


def our_word(family, text, additions=samples.NOTHING):
    """Whether we refuse the text, warn or are silent, and what we would emit."""
    try:
        built = build_user_data(family, text, additions)
    except NodeClassError:
        return "refused", None
    return "warned" if complaints(built) else "silent", built.text


def parts_of(text):
    return [(part.get_content_type(), samples.content(part)) for part in samples.leaves(text)]


def assert_additions(scripts, additions):
    assert any(KEY in script for script in scripts) == ("keyName" in additions)
    labelled = any(samples.AMI_KEY in script and samples.INSTANCE_KEY in script for script in scripts)
    assert labelled == ("identityLabels" in additions)


@ADDITIONS
@pytest.mark.parametrize(
    ("family", "name"), [*(("AL2", name) for name in LINUX), *(("AL2023", name) for name in LINUX | AL2023)]
)
def test_an_amazon_linux_node_gets_every_part(planned, nodeadm, judged, family, name, additions):
    text, wanted = (LINUX | AL2023)[name]
    try:
        plan = planned(family, text, additions)
    except NodeClassError:
        assert name in AWKWARD
        return
    *found, (last_type, last) = parts_of(launched(plan.manifest["spec"]))

    assert [part for part in found if part in wanted] == wanted
    assert not complaints(plan)
    ours = [part for part in found if part not in wanted]
    if additions:
        assert found == parts_of(plan.manifest["spec"]["userData"].replace("\r", ""))
    assert_additions([script for kind, script in ours if kind == SHELL], additions)
    assert CLUSTER["endpoint"] in last
    assert last_type == (CONFIG if family == "AL2023" else SHELL)
    for config in (content for kind, content in [*found, (last_type, last)] if kind == CONFIG):
        assert nodeadm(config), config
        judged("nodeadm: config check", nodeadm.version, 1)


@pytest.mark.parametrize(
    "config",
    [
        NODE_CONFIG,
        f"---\n{NODE_CONFIG}",
        '{"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}',
        NODE_CONFIG.replace("v1alpha1", "v1"),
        NODE_CONFIG.replace("node.eks.aws", "eks.aws"),
        NODE_CONFIG.replace("kind: NodeConfig", "kind: Config"),
        NODE_CONFIG.replace("  kubelet", "\tkubelet"),
        NODE_CONFIG.replace('["--node-labels=team=data", "--v=2"]', "--v=2"),
        NODE_CONFIG.replace('"--v=2"', "2"),
        NODE_CONFIG.replace("flags", "config"),
        NODE_CONFIG + "  containerd:\n    config: {version: 2}\n",
    ],
)
def test_we_object_to_a_node_config_exactly_when_nodeadm_does(nodeadm, judged, config):
    assert (our_word("AL2023", multipart((NODE_CONFIG_TYPE, config)))[0] == "silent") == nodeadm(config)
    judged("nodeadm: config check", nodeadm.version, 1)


def leaves_of(table, path=()):
    for key, value in table.items():
        yield from leaves_of(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


@ADDITIONS
@pytest.mark.parametrize("name", BOTTLEROCKET)
@pytest.mark.parametrize("spec", [{}, {"instanceStorePolicy": "RAID0"}], ids=["ebs", "raid"])
def test_a_bottlerocket_node_gets_every_setting(planned, name, additions, spec):
    plan = planned("Bottlerocket", BOTTLEROCKET[name], additions, **spec)
    final = launched(plan.manifest["spec"])
    found = dict(leaves_of(tomllib.loads(final)))

    for text in (BOTTLEROCKET[name], plan.manifest["spec"].get("userData")):
        wanted = dict(leaves_of(tomllib.loads(text or "")))
        assert {path: found.get(path) for path in wanted} == wanted
    assert not complaints(plan)
    settings = tomllib.loads(final)["settings"]
    assert settings["kubernetes"]["node-labels"].items() >= POOL_LABELS.items()
    scripts = []
    if "admin" in settings.get("host-containers", {}):
        assert settings["host-containers"]["admin"]["enabled"]
        scripts += samples.admin_config(final)["ssh"]["authorized-keys"]
    if "nodeclass-labels" in settings.get("bootstrap-containers", {}):
        scripts.append(samples.container_script(final))
    assert_additions(scripts, additions)


def test_we_object_to_a_bottlerocket_setting_that_karpenter_cannot_read_or_drops(judged):
    values = ["5", '"5"', "true", '["a"]', '{a = "b"}', "{a = 1}", '{a = ["b"]}', "{a = {enabled = true}}"]
    keys = [*KUBERNETES_SETTINGS, "standalone-mode", "max_pods"]
    texts = [f"[settings.kubernetes]\n{key} = {value}\n" for key in keys for value in values]
    # These are the cluster's or the NodePool's to say.
    karpenters = ("api-server", "cluster-certificate", "cluster-name", "cluster-dns-ip", "max-pods")
    wrong = []
    for text, final in zip(texts, launches([{"amiFamily": "Bottlerocket", "userData": t} for t in texts]), strict=True):
        word, _ = our_word("Bottlerocket", text)
        if isinstance(final, Exception):
            right = word == "refused"
        else:
            found = dict(leaves_of(tomllib.loads(final)))
            kept = all(
                found.get(path) == value or path[2] in karpenters for path, value in leaves_of(tomllib.loads(text))
            )
            right = word == ("silent" if kept else "warned")
        if not right:
            wrong.append(f"{text.splitlines()[1]}: {word}, but Karpenter gives {str(final)[:100]!r}")
    assert not wrong, "\n".join(wrong)
    judged("Karpenter: user data", karpenter().version, len(texts))


@ADDITIONS
@pytest.mark.parametrize("text", [None, samples.POWERSHELL, "Write-Host 'no line end'"])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name.startswith("Windows")])
def test_a_windows_node_runs_ours_before_it_joins(planned, family, text, additions):
    spec = planned(family, text, additions).manifest["spec"]
    final = launched(spec)
    before, joining = final.split("[string]$EKSBootstrapScriptFile =")

    assert final.count("<powershell>") == final.count("</powershell>") == 1
    assert before.startswith(f"<powershell>\n{text or ''}")
    assert spec.get("userData", "") in before
    assert CLUSTER["endpoint"] in joining
    assert_additions([before], additions)


@ADDITIONS
def test_a_custom_node_gets_our_text_and_nothing_else(planned, additions):
    spec = planned("AL2023", SCRIPT, additions | {"userDataFormat": "al2"}, amiFamily="Custom").manifest["spec"]
    assert launched(spec) == spec["userData"]
    assert_additions([spec["userData"]], additions)


def filled(family, size):
    """A text of about that size, in which nothing is a comment that Karpenter could drop."""
    opening, line = {
        "Bottlerocket": ("[settings.kernel.sysctl]\n", "'net.example.n{:04}' = '1'\n"),
        "Windows2022": ("", "Write-Host 'step {:04}'\n"),
    }.get(family, ("#!/bin/sh\n", "echo 'step number {:04}'\n"))
    return opening + "".join(line.format(n) for n in range((size - len(opening)) // len(line.format(0))))


@pytest.mark.parametrize("family", ["AL2023", "AL2", "Bottlerocket", "Windows2022"])
@pytest.mark.parametrize("additions", [samples.NOTHING, samples.BOTH], ids=["plain", "both"])
def test_our_word_on_the_size_agrees_with_what_ec2_would_be_sent(judged, family, additions):
    """A NodePool adds labels and taints that we cannot see. So there is a band in which only a warning is right."""

    def real_size(emitted, claim=LEAN_CLAIM):
        return len(launched({"amiFamily": family, "userData": emitted}, claim).encode())

    added = real_size(our_word(family, filled(family, 100), additions)[1]) - len(filled(family, 100))
    words = []
    for size in range(EC2_LIMIT - added - 3500, EC2_LIMIT - added + 1500, 250):
        word, emitted = our_word(family, filled(family, size), additions)
        words.append(word)
        if word == "refused":
            assert len(filled(family, size)) + added > EC2_LIMIT, f"{size} bytes would have fitted"
        elif word == "silent":
            assert real_size(emitted, BUSY_CLAIM) <= EC2_LIMIT, f"{size} bytes do not fit, and we said nothing"
        else:
            # We stop only where the certificate alone leaves no room. The rest of a bootstrap is under 1,000 bytes.
            assert real_size(emitted) <= EC2_LIMIT + 1000, f"{size} bytes fit no NodePool, and we did not stop"
    assert set(words) == {"silent", "warned", "refused"}
    judged("Karpenter: user data", karpenter().version, len(words))
