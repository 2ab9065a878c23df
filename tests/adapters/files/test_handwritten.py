"""Taking hand-written classes out of a manifest folder loses no other object and no comment."""

import pytest

from nodeclass_provider.adapters.files.handwritten import find_handwritten
from nodeclass_provider.findings import NodeClassError

WEB = "kind: EC2NodeClass\nmetadata: {name: web} # ours\nspec:\n  userData: |\n    ---\n    a: b\n"
GPU = "---\nkind: EC2NodeClass\nmetadata: {name: gpu}\n"
POOL = "---\n# The pool.\nkind: NodePool\nmetadata: {name: web}\n"


def taken(folder, files):
    """The class's text, and what the folder then holds."""
    for name, text in files.items():
        (folder / name).write_text(text)
    found = find_handwritten(folder, ["web"])
    for change in found.changes:
        change.apply()
    return found.texts.get("web"), {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("files", "text", "left"),
    [
        ({"web.yaml": f"# Top.\n---\n{WEB}---\n# End.\n"}, f"# Top.\n---\n{WEB}---\n# End.\n", {}),
        ({"all.yml": WEB + POOL + GPU}, WEB, {"all.yml": POOL + GPU}),
        ({"web.yaml": f"{POOL}---\n{WEB}"}, f"---\n{WEB}", {"web-others.yaml": POOL}),
        ({"web.yaml": WEB, "kustomization.yaml": ""}, WEB, {"kustomization.yaml": ""}),
        ({"gpu.yaml": GPU}, None, {"gpu.yaml": GPU}),
    ],
)
def test_only_the_class_leaves(tmp_path, files, text, left):
    assert taken(tmp_path, files) == (text, left)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"a.yaml": WEB, "b.yaml": WEB}, "has the class web too"),
        ({"a.yaml": "items: [{kind: EC2NodeClass, metadata: {name: web}}]"}, "is in a list"),
        ({"all.yaml": WEB, "kustomization.yaml": ""}, "a kustomization lists the files"),
        ({"web.yaml": WEB + POOL, "kustomization.yaml": ""}, "a kustomization lists the files"),
        ({"web.yaml": WEB + POOL, "web-others.yaml": ""}, "which exists"),
    ],
)
def test_what_could_lose_an_object_is_refused(tmp_path, files, why):
    with pytest.raises(NodeClassError, match=why):
        taken(tmp_path, files)
