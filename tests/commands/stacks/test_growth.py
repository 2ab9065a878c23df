"""Under a deploy branch, the work on git does not grow with the square of the stacks, nor by a process a class."""

import json
import subprocess
from unittest.mock import patch

from click.testing import CliRunner

from nodeclass_provider.adapters.git import Repository, WorkingTree
from nodeclass_provider.commands.main import main
from tests.commands.stacks.conftest import Repository as Checkout
from tests.support.project import selecting, stack_config


def work_on_git(sandbox, folder, stacks, classes):
    """Gives the processes that rendering anew and a status start, and the files that they look at through git."""
    checkout = Checkout(folder)
    for file in folder.glob("Pulumi.*.yaml"):
        file.unlink()

    def configure(role):
        wanted = {f"c{number}": selecting("al2023@latest", spec={"role": role}) for number in range(classes)}
        for stack in (f"s{number}" for number in range(stacks)):
            config = stack_config(stack, wanted, configOnly=True, deployBranch="main")
            (folder / f"Pulumi.{stack}.yaml").write_text(json.dumps({"config": config}))

    def run(command):
        result = CliRunner(env=sandbox.env(folder.parent / "home")).invoke(main, [command, "--cwd", str(folder)])
        assert (result.exit_code, f"c{classes - 1}" in result.stdout) == (0, True), result.output

    configure("first")
    run("render")
    checkout.commit()
    configure("second")
    with (
        patch.object(subprocess, "Popen", wraps=subprocess.Popen) as started,
        patch.object(Repository, "read", autospec=True, side_effect=Repository.read) as from_commits,
        patch.object(WorkingTree, "text", autospec=True, side_effect=WorkingTree.text) as from_disk,
    ):
        run("render")
        run("status")
    return started.call_count, from_commits.call_count + from_disk.call_count


def test_more_classes_start_no_more_processes_and_stacks_share_their_reading(sandbox, tmp_path):
    processes, reads = work_on_git(sandbox, tmp_path / "small", stacks=2, classes=1)
    assert work_on_git(sandbox, tmp_path / "classes", stacks=2, classes=3)[0] == processes
    assert work_on_git(sandbox, tmp_path / "stacks", stacks=8, classes=1)[1] <= 4 * reads
