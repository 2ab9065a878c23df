"""An edit that makes the real `pulumi up` change a spec holds `--fail-on replacement` in both kinds of review."""

from tests.support.project import FROM_CONFIG, selecting

CODE = """\
import pathlib
from pulumi_nodeclass import NodeClass

role = pathlib.Path("role.txt").read_text()
NodeClass("coded", spec={"amiSelectorTerms": [{"alias": "al2023@latest"}], "role": role})
"""


def test_both_reviews_hold_before_an_update_changes_a_spec(project, sandbox):
    newest = sandbox.releases("al2023")[-1]
    project.write("__main__.py", FROM_CONFIG + CODE)
    project.write("role.txt", "First")
    project.write("nodeclass.yaml", f"format: 1\nblocked: [{{release: {newest}}}]\n")
    project.configure("prod", {"general": selecting("al2023@latest")})
    project.git("init")
    project.commit()
    project.up("prod")

    def specs():
        return [project.manifest("prod", name)["spec"] for name in ("general", "coded")]

    def review(*arguments, code):
        project.nodeclass("review", *arguments, "--fail-on", "replacement", code=code)

    project.commit()
    project.write("README.md", "Our nodes.\n")
    review("--base", "main", code=0)

    for name, text in (("role.txt", "Second"), ("nodeclass.yaml", "format: 1\n")):
        before = specs()
        project.write(name, text)
        review("--stack", "prod", code=3)
        review("--base", "main", code=3)
        project.up("prod")
        assert specs() != before
        project.commit()
