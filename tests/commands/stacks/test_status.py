from tests.support.project import NETWORK, selecting


def test_every_stack_is_shown_whatever_becomes_of_the_others(project, sandbox):
    images = {name: sandbox.add_image(name, age_days=40) for name in ("expiring", "deprecated", "gone")}
    classes = {name: selecting({"id": image}, family="AL2023") for name, image in images.items()}
    classes["general"] = selecting("al2023@latest")
    project.configure("prod", classes)
    project.up("prod")
    deployed, available = sandbox.releases("al2023")[-1], sandbox.publish_release("al2023")
    sandbox.update_image(images["expiring"], deprecated_in_days=10.5)
    sandbox.update_image(images["deprecated"], deprecated_in_days=-1)
    gate = project.nodeclass("status", "--fail-on", "unavailable,outdated,deprecated,expiring", code=3)
    assert "because of --fail-on deprecated, expiring, outdated" in gate.stderr

    sandbox.remove_image(images["gone"])
    project.configure("broken", {"general": selecting("al2023@latest")}, manifestDri="typo")
    project.configure("new", {"general": selecting("al2023@latest")})
    ran = project.nodeclass("status", "--format", "json", code=1)
    stacks = {stack["name"]: stack for stack in ran.json["stacks"]}
    prod = {found["name"]: found for found in stacks["prod"]["classes"]}

    assert "Did you mean 'manifestDir'?" in stacks["broken"]["findings"][0]["hint"]
    assert "error: broken: " in ran.stderr
    assert [found["state"] for found in stacks["new"]["classes"]] == [["pending"]]
    assert {name: found["state"] for name, found in prod.items()} == {
        "deprecated": ["deprecated"],
        "expiring": ["expiring"],
        "general": ["outdated"],
        "gone": ["unavailable"],
    }
    assert (prod["general"]["deployed"]["release"], prod["general"]["available"]["release"]) == (deployed, available)
    assert (prod["expiring"]["ageDays"], prod["expiring"]["daysToDeprecation"]) == (40, 10)
    assert prod["gone"]["deployed"]["images"]["amd64"]["name"] == "gone"


def test_a_class_in_code_is_pending_once_a_default_that_it_inherits_has_changed(project):
    terms = "'amiSelectorTerms': [{'alias': 'al2023@latest'}]"
    program = f"NodeClass('inherits', spec={{{terms}}})\nNodeClass('overrides', spec={{{terms}, 'role': 'own'}})\n"
    project.write("__main__.py", f"from pulumi_nodeclass import NodeClass\n{program}")
    project.configure("prod", defaults={"spec": NETWORK | {"kubelet": {"maxPods": 110}, "detailedMonitoring": True}})
    project.up("prod")

    def states():
        return {name: found["state"] for name, found in project.report("status", "-s", "prod").items()}

    assert states() == {"inherits": ["current"], "overrides": ["current"]}
    project.write("Pulumi.prod.yaml", project.read("Pulumi.prod.yaml").replace("KarpenterNodeRole", "Other"))
    assert states() == {"inherits": ["pending"], "overrides": ["current"]}
