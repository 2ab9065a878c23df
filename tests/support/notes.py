"""Release notes in AWS's format, from plain data."""

from itertools import groupby

from nodeclass_provider.adapters.feeds.release_notes import ReleaseNotes
from nodeclass_provider.adapters.feeds.source import Packages

DASH = "\N{EM DASH}"
TYPES = {
    "x86_64-nvidia": "AL2023_x86_64_NVIDIA",
    "x86_64-standard": "AL2023_x86_64_STANDARD",
    "arm64-standard": "AL2023_ARM_64_STANDARD",
}
USUAL = {"kernel": "6.1.100-1.amzn2023", "containerd": "1.7.27-1.amzn2023", "runc": "1.2.6-1.amzn2023"}


def name_of(release, kind="x86_64-standard", minor="1.33"):
    return f"amazon-eks-node-al2023-{kind}-{minor}-{release}"


def part(release, packages, minor="1.33", patch=2):
    """A package has one version, or a list with one for each of TYPES."""
    lines = ["<details>", f"<summary><b>Kubernetes {minor}</b></summary>", "<table>"]
    lines += ["<tr>", "<th>AMI Names</th>", "<th>Release version</th>", "<th>Included artifacts</th>"]
    for index, kind in enumerate(TYPES):
        shared = [f'<td rowspan="3">{minor}.{patch}-{release[1:]}</td>', '<td rowspan="3">s3://somewhere/</td>']
        lines += ["<tr>", f"<td>{name_of(release, kind, minor)}</td>", *([] if index else shared), "</tr>"]
    lines += ["</table>", "<table>", "<tr>", *(f"<th>{title}</th>" for title in ("Package", *TYPES.values())), "</tr>"]
    for name, versions in packages.items():
        runs = groupby([versions] * len(TYPES) if isinstance(versions, str) else versions)
        cells = [f'<td colspan="{len(list(run))}">{version}</td>' for version, run in runs]
        lines += ["<tr>", f"<td>{name}</td>", *cells, "</tr>"]
    return "\n".join([*lines, "</table>", "</details>", ""])


def entry(release, packages=None, *, mark="", body=None):
    body = body or part(release, USUAL | (packages or {}))
    return f"# {mark}AMI Release {release}\n\n* A change to <script> and <!-- such\n\n---\n\n{body}\n---\n\n"


def source_of(folder, *entries, lists=()):
    (folder / "notes.md").write_text("# Changelog\n\n" + "".join(entries), encoding="utf-8")
    return Packages(lists, ReleaseNotes({"NODECLASS_RELEASE_NOTES": str(folder / "notes.md")}))
