"""The pins in `Pulumi.<stack>.yaml`, read and edited without disturbing anything else in the file."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import BOM, is_present, read_as_saved, write_atomically
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_splice import Layout, line_end_of, same, splice
from nodeclass_provider.adapters.files.yaml_tree import Node, parse
from nodeclass_provider.adapters.pulumi.config_size import ENVIRONMENT_LIMIT, MAX_CONFIG_BYTES, config_bytes
from nodeclass_provider.model.findings import NodeClassError

PINS_KEY = "nodeclass:pins"
LOCK_TIMEOUT_SECONDS = 30.0

PinChanges = Mapping[str, Mapping[str, object] | None]

# config > pins > class > images > architecture. One line for each image keeps a git diff short.
_LAYOUT = Layout(record_depth=3, inline_depth=5)


def read_pins(text: str, *, source: str) -> dict[str, object]:
    """The pins by class name as they stand in a stack file's text, not yet validated."""
    _, settings = _parse(text.removeprefix("\ufeff"), source)
    return _pins(_config(settings, source), source)


def edit_pins(path: Path, changes: PinChanges) -> None:
    """Set each class's pin, or remove it for None. All changes are written, or none."""
    with _locked(path):
        saved = read_as_saved(path, field="") if is_present(path) else ""
        bom = BOM if saved.startswith(BOM) else ""
        edited = bom + with_pins(saved.removeprefix(BOM), changes, source=str(path))
        if edited != saved:
            write_atomically(path, edited.encode())


def with_pins(text: str, changes: PinChanges, *, source: str) -> str:
    """The text that `edit_pins` would write, with the same refusals: what a dry run needs."""
    _, settings = _parse(text, source)
    config = _config(settings, source)
    old_pins = _pins(config, source)
    pins = {name: pin for name, pin in (old_pins | dict(changes)).items() if name not in changes or pin is not None}
    if same(pins, old_pins):
        return text
    new_config = config | {PINS_KEY: pins}
    _check_size(config, new_config, source)
    edited = _spliced(text, pins, source)
    if not _holds(edited, settings | {"config": new_config}):
        message = f"{source} is laid out so that its pins cannot be changed without changing something else"
        hint = f"Nothing was written. Put `{PINS_KEY}:` on a line of its own under `config:`, and end the last line."
        raise NodeClassError.of(PINS_KEY, message, hint)
    return edited


def _spliced(text: str, pins: Mapping[str, object], source: str) -> str:
    if text and not text.endswith(("\n", "\r")):
        # Splicing works on whole lines, so the last one borrows a line end meanwhile.
        return _spliced(text + line_end_of(text), pins, source).removesuffix("\n").removesuffix("\r")
    root, settings = _parse(text, source)
    wanted = settings | {"config": _config(settings, source) | {PINS_KEY: pins}}
    return splice(text, root, wanted, _LAYOUT, source=source)


def _parse(text: str, source: str) -> tuple[Node | None, dict[str, Any]]:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=source)
    if later := [root for root in roots[1:] if root.value() is not None]:
        message = f"{source}, line {later[0].line}: a second YAML document, which Pulumi does not read"
        raise NodeClassError.of("", message, "Remove the `---` above it.")
    root = roots[0] if roots else None
    return root, _mapping(root.value() if root else None, "", source)


def _config(settings: Mapping[str, object], source: str) -> dict[str, Any]:
    return _mapping(settings.get("config"), "config", source)


def _pins(config: Mapping[str, object], source: str) -> dict[str, Any]:
    pins = _mapping(config.get(PINS_KEY), PINS_KEY, source)
    if pins.keys() == {"secure"} and isinstance(pins["secure"], str):
        hint = f"Pins are there to be reviewed. Run `pulumi config rm {PINS_KEY}`, then pin again."
        raise NodeClassError.of(PINS_KEY, f"{source} holds the pins as a secret", hint)
    return pins


def _mapping(value: object, field: str, source: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else "a single value"
        hint = "Write it as `key: value` lines, or restore the file from git."
        raise NodeClassError.of(field, f"{source} has {found} where a mapping belongs", hint)
    return value


def _holds(text: str, wanted: Mapping[str, object]) -> bool:
    try:
        return same(_parse(text, "")[1], wanted)
    except NodeClassError:
        return False


def _check_size(before: Mapping[str, object], after: Mapping[str, object], source: str) -> None:
    size = config_bytes(after)
    if size > MAX_CONFIG_BYTES and size > config_bytes(before):
        raise NodeClassError.of(
            PINS_KEY,
            f"these pins would grow the config in {source} to {size:,} bytes; {MAX_CONFIG_BYTES:,} is the most that "
            f"safely fits the {ENVIRONMENT_LIMIT // 1024} KiB in which Pulumi passes it to a program",
            "Nothing was written. Move specs and user data into files (fromFile, userDataFile), share settings "
            "through nodeclass:defaults, or spread the classes over several stacks.",
        )


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # Outside the project, where git would see it. Named for the user too, who could not open another's lock file.
    user = os.getuid() if hasattr(os, "getuid") else ""
    digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir(), f"nodeclass-{user}-{digest}.lock"))
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        message = f"another nodeclass command has been editing {path} for over {LOCK_TIMEOUT_SECONDS:g} s"
        raise NodeClassError.of("", message, "Let it finish, then run this one again.") from None
    except OSError as error:
        message = f"cannot create the lock file {lock.lock_file}: {error.strerror}"
        raise NodeClassError.of("", message, "Set TMPDIR to a folder that you can write to.") from None
    try:
        yield
    finally:
        lock.release()
