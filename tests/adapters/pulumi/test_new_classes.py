import asyncio

import pytest
import yaml

from nodeclass_provider.adapters.files.writer import FileWriter
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.new_classes import add_classes
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.session import open_session
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.findings import NodeClassError

STACK_FILE = "# Ours.\nconfig:\n  aws:region: us-west-2\n"


def add(folder, shared=None, *, is_remote=False):
    """The files stand for `pulumi config`. Remote config goes on giving what it gave before."""
    config = {key: {"value": value} for key, value in (shared or {}).items()}
    (folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "nodes", "runtime": "python", "config": config}))
    (folder / "Pulumi.prod.yaml").write_text(STACK_FILE)

    async def work():
        async with open_session("test") as session:
            stack = PulumiStack(session, Project.find(folder), "prod")
            before = stack.config.written()

            async def read():
                return before if is_remote else PulumiStack(session, stack.project, "prod").config.written()

            stack.config.read = read
            settings, entry = read_stack_settings(before.values, "nodes"), {"fromFile": "classes/web.yaml"}
            files = {"classes/web.yaml": "kind: EC2NodeClass\n"}
            writer = FileWriter()
            writer.watch(stack.info.inputs)
            await add_classes(writer, stack, settings, files, {"web": entry}, {"web": {"format": 1}}, dry_run=False)

    asyncio.run(work())


def test_pins_that_the_project_gave_are_not_lost(tmp_path):
    add(tmp_path, {"nodeclass:pins": {"older": {"format": 1}}})
    text = (tmp_path / "Pulumi.prod.yaml").read_text()
    assert text.startswith(STACK_FILE)
    assert set(yaml.safe_load(text)["config"]["nodeclass:pins"]) == {"older", "web"}
    assert (tmp_path / "classes/web.yaml").read_text() == "kind: EC2NodeClass\n"


@pytest.mark.parametrize("options", [{"shared": {"nodeclass:classes": {"older": {"spec": {}}}}}, {"is_remote": True}])
def test_nothing_stays_where_the_entry_would_hide_classes_or_go_unread(tmp_path, options):
    with pytest.raises(NodeClassError) as caught:
        add(tmp_path, **options)
    assert caught.value.codes == ["classes-not-read"]
    assert (tmp_path / "Pulumi.prod.yaml").read_text() == STACK_FILE
    assert not (tmp_path / "classes").exists()
