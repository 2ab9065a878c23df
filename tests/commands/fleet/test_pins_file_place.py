"""Where a Terraform environment's pins go."""

from pathlib import Path

import pytest

from nodeclass_provider.adapters.files.fleet_file import parse_fleet


def fleet_text(*entries):
    return "format: 1\nenvironments:\n" + "".join(f"  e{i}: {{{entry}}}\n" for i, entry in enumerate(entries))


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["terraform: a", "terraform: b"], ["a/nodeclass.auto.tfvars.json", "b/nodeclass.auto.tfvars.json"]),
        (["terraform: a, workspace: default"], ["a/nodeclass.auto.tfvars.json"]),
        (["terraform: a, pinsFile: mine.json"], ["mine.json"]),
        (["terraform: a, workspace: prod"], [None]),
        (["terraform: a", "terraform: ./a/, workspace: prod, pinsFile: a/prod.json"], [None, "a/prod.json"]),
        (["pulumi: a"], [None]),
    ],
)
def test_only_a_default_workspace_with_its_own_folder_has_a_default(entries, expected):
    fleet = parse_fleet(fleet_text(*entries), Path("nodeclass.yaml")).fleet
    assert [entry.pins_file for entry in fleet.environments.values()] == expected


@pytest.mark.parametrize("name", ["pins.auto.tfvars.json", "terraform.tfvars.json"])
def test_a_file_that_terraform_would_not_load_is_refused(nodeclass, name):
    Path("envs/staging").mkdir(parents=True)
    Path("nodeclass.yaml").write_text(fleet_text(f"terraform: envs/staging, pinsFile: {name}"))
    for command in ("pin", "review", "status"):
        refusal = nodeclass(command, "--env", "e0", code=1)
        assert refusal.codes == {"pins-file-invalid"}
        assert f"envs/staging/{name}" in refusal.text
    assert not Path(name).exists()
