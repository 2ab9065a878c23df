"""What pulumi-kubernetes is sent, under Pulumi's mocks. conformance/tests/engine runs its real plugin."""

import json

import pytest
import yaml

from nodeclass_provider.stored.state_format import plain_selection
from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.mocked import SELECTION, UNKNOWN
from tests.support.project import selecting, stack_config

OBJECT = "kubernetes:karpenter.k8s.aws/v1:EC2NodeClass"
FILE = "pulumi-python:dynamic/nodeclass:ManifestFile"
PROVIDER = "pulumi:providers:kubernetes"
IN_PROD = {"kubernetes:context": "prod"}
WITH_OPTIONS = """
import pulumi_kubernetes as k8s
cluster = k8s.Provider("cluster", kubeconfig="none")
karpenter = k8s.apiextensions.CustomResource("karpenter", api_version="a/v1", kind="Chart")
from_config(pulumi.ResourceOptions(
    provider=cluster, depends_on=[karpenter], protect=True, retain_on_delete=True, import_="general",
))
"""


def test_the_object_has_a_fixed_name_and_the_users_options(mocked, sandbox):
    general = selecting("al2023@latest", metadata={"labels": {"a": "b"}})
    config = stack_config("dev", {"general": general}, applyToCluster=True)
    result = mocked(WITH_OPTIONS, config)
    applied = result.one(OBJECT)

    assert applied.inputs == yaml.safe_load(result.one(FILE).inputs["content"])
    assert applied.provider.startswith(result.one("pulumi:providers:kubernetes").urn)
    assert result.one("kubernetes:a/v1:Chart").urn in applied.dependencies
    assert (applied.protect, applied.retain_on_delete, applied.import_id) == (True, True, "general")
    assert not result.one("nodeclass:index:NodeClass").import_id
    assert {applied.urn, result.one(FILE).urn} <= set(result.one(SELECTION).dependencies)

    sandbox.publish_release("al2023")
    moved = mocked(WITH_OPTIONS, config).one(OBJECT)
    assert (moved.urn, moved.inputs["metadata"]["name"]) == (applied.urn, "general")
    assert moved.inputs["spec"]["amiSelectorTerms"] != applied.inputs["spec"]["amiSelectorTerms"]


def test_the_name_is_known_in_a_preview_even_when_the_spec_is_not(mocked, sandbox):
    config = stack_config("dev", **IN_PROD)
    result = mocked("NodeClass('general', spec=unknown, apply_to_cluster=True)", config, preview=True)
    applied = result.one(OBJECT).inputs
    assert (applied["metadata"]["name"], applied["spec"]) == ("general", UNKNOWN)
    assert sandbox.calls == []


def kubeconfig(current, **servers):
    """Nothing is asked of these servers: under mocks, they are only compared."""
    return json.dumps(
        {
            "current-context": current,
            "clusters": [
                {"name": name, "cluster": {"server": f"https://{at}.invalid"}} for name, at in servers.items()
            ],
            "contexts": [{"name": name, "context": {"cluster": name}} for name in servers],
        }
    )


@pytest.fixture
def applied(mocked, tmp_path):
    """Runs a stack that applies its classes, on a machine whose current context is staging."""
    (tmp_path / "kubeconfig").write_text(kubeconfig("staging", staging="staging", prod="prod", admin="prod"))

    def run(program="from_config()", names=None, *, preview=False, **settings):
        names = names or {"general": "general"}
        classes = {key: selecting("al2023@latest", metadata={"name": name}) for key, name in names.items()}
        config = stack_config("dev", classes, applyToCluster=True, manifestDir=None, **settings)
        env = {"KUBECONFIG": str(tmp_path / "kubeconfig")}
        return mocked(f"import pulumi_kubernetes as k8s\n{program}", config, env=env, preview=preview)

    return run


def objects(result):
    return [each for each in result.resources if each.type == OBJECT]


def given(**settings):
    return f"from_config(pulumi.ResourceOptions(providers=[k8s.Provider('eks', **{settings!r})]))"


INHERITED = """
eks = k8s.Provider("eks", context="staging")
team = pulumi.ComponentResource("my:index:Team", "team", opts=pulumi.ResourceOptions(providers=[eks]))
from_config(pulumi.ResourceOptions(parent=team))
"""
ON_AN_OLD_ENGINE = """
import types
pulumi.runtime.settings.get_monitor().SupportsFeature = lambda _: types.SimpleNamespace(hasSupport=False)
from_config()
"""


def test_the_current_context_is_never_taken(applied):
    result = applied()
    assert all(word in result.error for word in ("[cluster-not-named]", "kubernetes:context", "nodeclass:kubeContext"))
    assert objects(result) == []


@pytest.mark.parametrize(
    ("program", "settings"),
    [
        (given(), {}),
        (given(), {"preview": True}),
        ("import os; del os.environ['KUBECONFIG']\n" + given(namespace="karpenter"), {"preview": True}),
        (given(), IN_PROD),  # An explicit provider does not read the stack's config.
        (given(), {"kubeContext": "staging"}),  # `pulumi destroy` would not run the check of the link.
        (INHERITED.replace(', context="staging"', ""), {}),
        ("from_config(pulumi.ResourceOptions(providers=[pulumi.ProviderResource('kubernetes', 'eks')]))", {}),
    ],
)
def test_an_explicit_provider_does_not_take_the_current_context_either(applied, program, settings):
    result = applied(program, **settings)
    assert all(word in result.error for word in ("[cluster-not-named]", "'eks'", "`context`"))
    assert "pulumi config set" not in result.error
    assert objects(result) == []


@pytest.mark.parametrize("setting", ["kubeconfig", "context"])
def test_a_provider_for_a_cluster_that_is_yet_to_come_passes_the_preview(applied, setting):
    program = f"from_config(pulumi.ResourceOptions(providers=[k8s.Provider('eks', {setting}=unknown)]))"
    result = applied(program, preview=True, kubeContext="prod")
    assert not result.error
    assert result.one(OBJECT)


@pytest.mark.parametrize(
    ("program", "settings", "provider"),
    [
        ("from_config()", IN_PROD, ""),
        (ON_AN_OLD_ENGINE, IN_PROD | {"kubeContext": "admin"}, ""),
        ("from_config()", {"kubernetes:kubeconfig": kubeconfig("aws", aws="prod"), "kubeContext": "prod"}, ""),
        ("from_config()", {"kubernetes:renderYamlToDirectory": "out", "kubeContext": "prod"}, ""),
        (given(kubeconfig=kubeconfig("aws", aws="prod"), context="aws"), {"kubeContext": "prod"}, "eks"),
        (given(kubeconfig=kubeconfig("aws", aws="prod")), {"kubeContext": "only-on-laptops"}, "eks"),
        (given(render_yaml_to_directory="out"), {}, "eks"),
        (INHERITED, {}, "eks"),
    ],
)
def test_an_object_stays_with_the_provider_that_names_its_cluster(applied, program, settings, provider):
    result = applied(program, **settings)
    assert not result.error
    assert [each.name for each in result.resources if each.type == PROVIDER] == ([provider] if provider else [])
    assert result.one(OBJECT).provider.rpartition("::")[0] == (result.one(PROVIDER).urn if provider else "")


def test_the_link_alone_gives_all_classes_one_provider_with_the_stacks_other_settings(applied):
    result = applied(names={"a": "a", "b": "b"}, kubeContext="prod", **{"kubernetes:enablePatchForce": "true"})
    assert result.one(PROVIDER).inputs == {"context": "prod", "enablePatchForce": "true"}
    assert [each.provider.startswith(result.one(PROVIDER).urn) for each in objects(result)] == [True, True]


@pytest.mark.parametrize(
    ("program", "settings", "code"),
    [
        ("from_config()", {"kubernetes:context": "staging"}, "cluster-mismatch"),
        ("from_config()", {"kubernetes:context": "not-on-this-machine"}, "cluster-mismatch"),
        ("from_config()", IN_PROD | {"kubernetes:cluster": "staging"}, "cluster-mismatch"),
        ("from_config()", {"kubernetes:kubeconfig": kubeconfig("a", a="staging", prod="prod")}, "cluster-mismatch"),
        (given(context="staging"), {}, "cluster-mismatch"),
        (given(kubeconfig=kubeconfig("prod", prod="staging"), context="prod"), {}, "cluster-mismatch"),
        (INHERITED, {}, "cluster-mismatch"),
        (ON_AN_OLD_ENGINE, {}, "engine-too-old"),
    ],
)
def test_nothing_is_applied_where_the_link_cannot_be_kept(applied, program, settings, code):
    result = applied(program, kubeContext="prod", **settings)
    assert f"[{code}]" in result.error
    assert objects(result) == []


# The mocks do not show aliases.
LOGGING_ALIASES = """
monitor = pulumi.runtime.settings.get_monitor()
def register(request, register=monitor.RegisterResource):
    if request.type.endswith("EC2NodeClass"):
        names = dict.fromkeys([request.name, *(alias.spec.name for alias in request.aliases)])
        pulumi.runtime.settings.get_engine().logger.info(" ".join(["names:", *names]))
    return register(request)
monitor.RegisterResource = register
"""


def known_as(result):
    """By object: the resource's name, then its aliases."""
    assert not result.error
    lines = {names[1]: names[1:] for names in map(str.split, result.log) if names[0] == "names:"}
    return {each.inputs["metadata"]["name"]: lines[each.name] for each in objects(result)}


@pytest.mark.parametrize("program", ["from_config()", given(context="prod")])
def test_a_renamed_class_finds_its_object_under_the_name_that_it_had(applied, program):
    plain, first, second = (
        known_as(applied(LOGGING_ALIASES + program, {key: "c00"}, **IN_PROD))["c00"] for key in ("c00", "old", "new")
    )
    assert plain[0] == "c00"
    assert first[1] == "old", "earlier releases stored it under the key"
    assert plain[0] in first and first[0] in plain and first[0] == second[0]


def test_classes_named_after_each_others_objects_keep_their_own(applied):
    names = known_as(applied(LOGGING_ALIASES + "from_config()", {"a": "b", "b": "a"}, **IN_PROD))
    assert names == {"b": ["ec2nodeclass/b", "a"], "a": ["ec2nodeclass/a", "b"]}


def test_one_object_name_serves_once_in_each_cluster(applied):
    program = """
for key in ("default", "eu", "us"):
    there = pulumi.ResourceOptions(provider=k8s.Provider(key, context=key))
    NodeClass(key, spec={"amiSelectorTerms": [{"alias": "al2023@latest"}]}, metadata={"name": "default"}, opts=there)
"""
    names = [each.name for each in objects(applied(program))]
    assert sorted(names) == ["default", "eu/ec2nodeclass/default", "us/ec2nodeclass/default"]
    assert "[object-used-twice]" in applied(names={"a": "a", "b": "a"}, **IN_PROD).error


def test_an_explicit_aws_provider_needs_its_settings_repeated(mocked, sandbox):
    program = """
team = pulumi.ComponentResource("my:index:Team", "team", opts=pulumi.ResourceOptions(providers=[aws.Provider("eu")]))
AmiSelection("a", ami_selector_terms=[{"alias": "al2023@latest"}], opts=pulumi.ResourceOptions(parent=team), %s)
"""
    assert "has an explicit aws.Provider" in mocked(program % "region='eu-west-1'", stack_config("dev")).error
    assert sandbox.calls == []

    settings = f"region='eu-west-1', assume_role='arn:aws:iam::{PROD_ACCOUNT}:role/deploy'"
    context = plain_selection(mocked(program % settings, stack_config("dev")).one(SELECTION).inputs)["context"]
    assert (context["account"], context["region"]) == (PROD_ACCOUNT, "eu-west-1")
    asked = {(call.account, call.region) for call in sandbox.calls if call.service != "sts"}
    assert asked == {(PROD_ACCOUNT, "eu-west-1")}
