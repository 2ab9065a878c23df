"""The next step in an error leads to what the user asked for."""

import asyncio

import pytest

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.adopt import choose
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext, evaluate_class
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.images import Volume
from tests.support.catalogue import BUILDER, NOW, MemoryCatalogue, codes, image, names, refused, selected, settings_for


def hint_of(action, *arguments, **options):
    with pytest.raises(NodeClassError) as caught:
        action(*arguments, **options)
    (problem,) = caught.value.problems
    return problem.hint


def test_a_variant_in_an_alias_leads_to_that_variant():
    hint = hint_of(settings_for, "bottlerocket-fips@latest")
    assert hint.startswith("Write bottlerocket@latest, and set `variant: fips` on the class.")
    aws = MemoryCatalogue()
    aws.publish("bottlerocket", "v1.52.0", 9)
    assert "-fips-" in names(selected(aws, settings_for("bottlerocket@latest", variant="fips")))["amd64"]


@pytest.mark.parametrize(
    ("term", "settings", "said"),
    [
        ("al2023-gpu@v20261101", {}, "Write al2023@v20261101, and set `variant: nvidia`"),
        ("bottlerocket-fips-nvidia@latest", {}, "`variant: nvidia-fips`"),
        ("windows2022-full@latest", {}, "`variant: full`"),
        ("al2023-fips@latest", {}, "Use one of:"),
        ("windows2016@latest", {}, "Use one of:"),
        ("botlerocket@latest", {}, "Did you mean 'bottlerocket'?"),
        ("al2023@latest", {"variant": "non-fips"}, "Use one of:"),
        ({"name": "a"}, {"family": "Windows2016"}, "Use one of:"),
        ("al2023@latest", {"include": ["v20261101"]}, "Select images with"),
        ("al2023@latest", {"maximumAge": "7d"}, "There is no such rule"),
    ],
)
def test_no_suggestion_leads_to_other_images(term, settings, said):
    assert said in hint_of(settings_for, term, **settings)


def test_no_suggestion_leads_to_another_object():
    spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
    assert "metadata.name" in hint_of(validate, ClassSettings, {"spec": spec, "name": "web"})
    assert hint_of(choose, ["gpu-2"], ["gpu-1", "web"], {}, "prod") == "It has: gpu-1, web."


def test_a_root_mark_on_the_small_disk_is_to_be_moved():
    volumes = (Volume("/dev/xvda", 2), Volume("/dev/xvdb", 20))
    aws = MemoryCatalogue(image("own", volumes=volumes, root_device="/dev/xvda"))

    def notices(root):
        mappings = [
            {"deviceName": device, "ebs": {"volumeSize": size}, "rootVolume": device == root}
            for device, size in (("/dev/xvda", "4Gi"), ("/dev/xvdb", "120Gi"))
        ]
        spec = {"amiFamily": "Bottlerocket", "amiSelectorTerms": [{"name": "own"}], "blockDeviceMappings": mappings}
        return [notice.message for notice in selected(aws, validate(ClassSettings, {"spec": spec})).notices]

    (said,) = notices("/dev/xvda")
    assert said.endswith("by the size of the rootVolume: move that to /dev/xvdb, or remove it.")
    assert notices("/dev/xvdb") == notices(None) == []


def test_a_wildcard_over_several_versions_is_to_be_narrowed():
    aws = MemoryCatalogue(image("golden-eks-1.33-7", 9), image("golden-eks-1.35-7", 8))

    def searching(name):
        return settings_for({"name": name}, family="AL2023")

    (problem,) = refused(aws, searching("golden-eks-*"))
    assert problem.hint.startswith("golden-eks-* also matches other versions. Put {kubernetesVersion} into the name.")
    assert names(selected(aws, searching("golden-eks-{kubernetesVersion}-*"))) == {"amd64": "golden-eks-1.33-7"}
    assert refused(aws, searching("golden-eks-1.35-*"))[0].hint.startswith("Upgrade the control plane first")


def test_a_helm_template_is_to_be_rendered_first(tmp_path):
    (tmp_path / "class.yaml").write_text("{{- if .Values.enabled }}\nkind: EC2NodeClass\n{{- end }}\n")
    hint = hint_of(load_class, "web", {"fromFile": "class.yaml"}, {}, LocalFiles(tmp_path))
    assert hint.startswith("Render it first")


def test_a_class_that_was_never_deployed_waits_for_both_architectures_without_an_error():
    """This is how Terraform evaluates a class: with no pin, no file and no state."""
    aws = MemoryCatalogue(
        image("golden-x86_64-1", 9), image("golden-arm64-1", 9, arch="arm64"), image("golden-x86_64-2", 1)
    )
    definition = ClassDefinition(ClassRecord(name="web"), settings_for({"name": "golden-*"}, family="AL2023"))
    found = asyncio.run(evaluate_class(definition, aws, EvaluationContext(NOW)))
    assert names(found.selection) == {"amd64": "golden-x86_64-1", "arm64": "golden-arm64-1"}
    assert [(notice.code, notice.severity) for notice in found.notices] == [("stepped-back", "note")]


def test_another_accounts_encrypted_image_is_mentioned_only_when_it_is_first_taken():
    locked = {"owner": BUILDER, "volumes": (Volume("/dev/xvda", 20, encrypted=True),)}
    aws = MemoryCatalogue(image("golden-1", 9, **locked))
    settings = settings_for({"name": "golden-*", "owner": BUILDER}, family="AL2023", architectures="amd64")
    definition = ClassDefinition(ClassRecord(name="web", delivery=Delivery(file="web.yaml")), settings)

    def evaluate(**readers):
        return asyncio.run(evaluate_class(definition, aws, EvaluationContext(NOW, **readers)))

    def unreadable(_question, _other_way):
        raise NodeClassError.of("", "state cannot be read")

    first = evaluate(read_deployed=unreadable)
    places = [{"read_file": lambda _path: first.state}, {"read_deployed": lambda *_: {"web": first.state}}]
    assert codes(first) == ["foreign-encryption"]
    assert [codes(evaluate(**place)) for place in places] == [[], []]
    aws.add(image("golden-2", 1, **locked))
    assert [codes(evaluate(**place)) for place in places] == [["foreign-encryption"]] * 2
