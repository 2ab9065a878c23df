"""Keeps a manifest on disk. `adapters.files.manifests` decides what may be written or deleted."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.text import locate, read_text
from nodeclass_provider.dynamic.host import Provider, changed, is_known, left_the_plugin, plain_errors, tell
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.owners import same_owner, same_stack
from nodeclass_provider.stored.state_format import COMPACT_FORMAT, check_state_format

# `facts` is not among them: it is compared with the owner file, which may be of a version that has none.
_INPUTS = ("path", "retain")
_DRIFT = {"missing": "is missing", "different": "was edited", "unmarked": "has no owner file that is up to date"}


class ManifestFileProvider(Provider):
    default_format = COMPACT_FORMAT

    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        deployed = _manifest(olds) if olds else None
        if not is_known([news["path"], news["owner"]]):
            return
        if not is_known(news["content"]):
            manifests.check_owner(locate(news["path"]), news["owner"], deployed)
            return
        wanted = _manifest(news)
        if not deployed:
            _check_new(wanted)
        # Where the file is what state has, the selection tells the same.
        # It cannot for the state of 0.1.0, which has coarser digests and is known by its lack of `private`.
        has_exact_digests = "private" in olds or olds.get("format") == COMPACT_FORMAT
        is_told = deployed and has_exact_digests and manifests.holds(deployed)
        if manifests.check(wanted, deployed) == "different" and not is_told:
            from nodeclass_provider.dynamic.announcing import announce_overwrite

            announce_overwrite(wanted.path, wanted.content)

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> DiffResult:
        became_private = _news.get("private") and not _olds.get("private")
        moved = not same_owner(_olds["owner"], _news["owner"]) or left_the_plugin(_olds, _news)
        if changed(_olds, _news, _INPUTS) or not _was_written(_news["content"], _olds) or became_private or moved:
            return DiffResult(changes=True, replaces=[])
        # CI starts from a fresh checkout, so the disk is asked on every run and not only on refresh.
        with plain_errors():
            found = manifests.check(_manifest(_news), _manifest(_olds | {"content": _news["content"]}))
        if found != "current":
            tell(f"{_news['path']} {_DRIFT[found]}; `pulumi up` writes it again.")
        return DiffResult(changes=found != "current", replaces=[])

    def create(self, props: dict[str, Any]) -> CreateResult:
        with plain_errors():
            _check_new(_manifest(props))
            manifests.write(_manifest(props))
        return CreateResult(Path(props["path"]).name, _outputs(props))

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> UpdateResult:
        with plain_errors():
            new = _manifest(_news)
            old = _deployed(_olds, new.path)
            stale = [path for path in _places(_olds) if not manifests.same_file(path, new.path)]
            renamed = not same_stack(old.owner, new.owner)
            # A move that cannot be finished must not leave the object in two files.
            for path in stale:
                manifests.remove(path, old.owner, old.content, renamed=renamed, dry_run=True)
            manifests.write(new, old)
            _remove(stale, old, renamed=renamed)
        return UpdateResult(_outputs(_news))

    def read(self, id_: str, props: dict[str, Any]) -> ReadResult:
        with plain_errors():
            check_state_format(props, COMPACT_FORMAT)
        # State keeps what was delivered. Taking in an edited file would let `delete` remove somebody's own work.
        return ReadResult(id_, props)

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        with plain_errors():
            _remove(_places(_props), _deployed(_props))


def _outputs(inputs: dict[str, Any]) -> dict[str, Any]:
    """Return the outputs of a file that was written. In format 2 they hold a digest in place of the content.

    A secret is kept whole: its digest could be guessed, and an output is secret only if an input of the same key is.
    """
    if inputs.get("format") != COMPACT_FORMAT or inputs.get("private"):
        return inputs
    others = {key: value for key, value in inputs.items() if key != "content"}
    return others | {"digest": _digest(inputs["content"])}


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def _was_written(content: Any, outputs: Mapping[str, Any]) -> bool:
    """Return whether this is the content that the outputs record."""
    if "digest" not in outputs:
        return bool(content == outputs.get("content"))
    return is_known(content) and _digest(content) == outputs["digest"]


def _deployed(outputs: Mapping[str, Any], *other_places: Path) -> Manifest:
    """Return the manifest that the outputs record.

    Where they hold only a digest, the content is that of a file which matches it. If none does, all that counts is
    which object it held, and a class's file is named after that.
    """
    check_state_format(outputs, COMPACT_FORMAT)
    if "digest" not in outputs:
        return _manifest(outputs)
    for path in (*_places(outputs), *other_places):
        with suppress(NodeClassError):  # The file is missing, or whatever touches it next says what is wrong with it.
            if _was_written(text := read_text(path, field="path"), outputs):
                return _manifest({**outputs, "content": text})
    return _manifest({**outputs, "content": manifests.outline_of_class(Path(outputs["path"]))})


def _manifest(props: Mapping[str, Any]) -> Manifest:
    check_state_format(props, COMPACT_FORMAT)
    private, retain = bool(props.get("private")), bool(props.get("retain"))
    manifest = Manifest(locate(props["path"]), props["content"], props["owner"], private, retain)
    if not (props.get("facts") and is_known(props["facts"])):
        return manifest
    from nodeclass_provider.adapters.pulumi.branch import with_facts  # Most stacks need none, and it loads pydantic.

    return with_facts(manifest, json.loads(props["facts"]), props["deployBranch"], Path.cwd())


def _check_new(wanted: Manifest) -> None:
    def writers(stack: str) -> set[str]:
        from nodeclass_provider.adapters.pulumi import shared_folders  # Seldom needed, and it loads pydantic.

        return shared_folders.writers(wanted.path, stack)

    manifests.check_new(wanted, writers)


def _places(props: Mapping[str, Any]) -> list[Path]:
    """List the paths where the file in state may be. Release 0.1.0 took `~` for a folder's name."""
    return list(dict.fromkeys([locate(props["path"]), Path(props["path"])]))


def _remove(paths: list[Path], deployed: Manifest, *, renamed: bool = False) -> None:
    for path in paths:
        for notice in manifests.remove(path, deployed.owner, deployed.content, renamed=renamed):
            tell(f"warning: {notice}")
