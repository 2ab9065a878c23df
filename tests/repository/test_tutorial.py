import os
import re

from tests.support.project import ROOT


def test_the_tutorial_runs_as_it_is_written(project, sandbox, tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text()))
    people = {f"GIT_{who}_{what}": "test@invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    env = people | {"GIT_CONFIG_GLOBAL": os.devnull, "TMPDIR": str(tmp_path)}
    after = "! nodeclass promote --from staging --to prod general\n"
    ran = project.run("bash", "-ec", f"cd '{ROOT}'\n{script}{after}", env=env)

    new = sandbox.releases("al2023")[-1]
    assert re.search(rf"staging +general +{new} .* current", ran.stdout)
    assert re.search(r"prod +general +v20260714 .* outdated", ran.stdout)
    assert re.search(rf"upgrade, v20260714 to {new} +general +staging", ran.stdout)
    assert ran.codes == {"advisory-returns", "rolled-back"}
