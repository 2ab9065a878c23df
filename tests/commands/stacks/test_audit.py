"""The command of docs/security.md that answers an audit, on real git and with the sandbox's advisories."""

import csv
import re
import shlex
import shutil

from tests.support.project import ROOT, selecting


def test_who_was_exposed_last_quarter_and_for_how_long(project, sandbox):
    *_, older, old, fixed = sandbox.releases("al2023")
    project.write(".gitignore", "__pycache__\n")
    project.write("nodeclass.yaml", "format: 1\nenvironments: {staging: {pulumi: .}, prod: {pulumi: .}}\n")
    project.git("init")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": selecting("al2023@latest")}, deployBranch="main")
    project.commit()
    project.git("switch", "--create", "renders")
    for release in (older, old, fixed):
        project.nodeclass("pin", "-s", "staging", "-s", "prod", "--release", release, "--render")
        shutil.copytree(project.path / "manifests", project.path.parent / release)
    project.git("reset", "--hard")
    project.git("clean", "-d", "--force")
    project.git("switch", "main")

    def merge(day, **releases):
        for stack, release in releases.items():
            shutil.copytree(
                project.path.parent / release / stack, project.path / "manifests" / stack, dirs_exist_ok=True
            )
        project.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T00:00:00Z")
        project.commit()
        return project.git("rev-parse", "--short=12", "HEAD")

    first = merge("2026-06-01", staging=older, prod=older)
    merge("2026-07-11", staging=fixed)
    second = merge("2026-07-15", prod=old)
    merge("2026-07-31", prod=fixed)
    rollback = merge("2026-09-26", prod=old)
    merge("2026-10-05", prod=fixed)

    (command,) = re.findall(r"^\$ (nodeclass status .*--history.*)$", (ROOT / "docs/security.md").read_text(), re.M)
    arguments = shlex.split(re.sub(r"CVE-\S+", f"CVE-2099-{fixed[1:]}", command))[1:]
    sandbox.calls.clear()
    text = project.nodeclass(*arguments).stdout
    assert "Exposed: staging/general for 10d, prod/general for 35d." in text
    rows = csv.DictReader(project.nodeclass(*arguments, "--format", "csv").stdout.splitlines())
    assert [(row["environment"], row["from"][:10], row["until"][:10], row["deployedIn"]) for row in rows] == [
        ("staging", "2026-07-01", "2026-07-11", first),
        ("prod", "2026-07-01", "2026-07-31", f"{first} {second}"),
        ("prod", "2026-09-26", "2026-10-01", rollback),
    ]
    assert sandbox.calls == []
