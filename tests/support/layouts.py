"""The main job, for tests that vary where the program and its Python are."""

from tests.support.project import selecting


def configure(project):
    project.configure("dev", {"general": selecting("al2023@latest", architectures=["amd64"])})


def do_the_main_job(project, sandbox, nodeclass, *, runner=(), program_dir="."):
    """Deploys, pins an earlier release and reviews that. `runner`, such as `uv run`, goes before each command."""
    *_, old, new = sandbox.releases("al2023")
    project.run(*runner, "pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
    assert sandbox.release_image("al2023", new) in project.read(f"{program_dir}/manifests/dev/general.yaml")

    project.run(*runner, nodeclass, "pin", "--stack", "dev", "--release", old)
    assert project.pinned("dev") == {"general": old}
    assert f"general: downgrade, {new} to {old}" in project.run(*runner, nodeclass, "review", "--stack", "dev").stdout
