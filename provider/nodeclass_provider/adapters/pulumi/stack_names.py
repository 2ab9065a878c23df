"""Lists a project's stacks, for a command that names none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from nodeclass_provider.adapters.pulumi.branch import FIELD
from nodeclass_provider.adapters.pulumi.config_program import is_config_only
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.adapters.pulumi.stack_config import StackConfig
from nodeclass_provider.findings import Finding, NodeClassError


async def stack_names(session: Session, project: Project) -> list[str]:
    """Return the stacks in the backend, and those whose files set a deploy branch, which need no backend."""
    configured, on_git = project.configured_stacks(), {}
    for name in configured:
        config = StackConfig(project, name, session.pulumi, lambda: session.is_self_managed(project))
        with suppress(NodeClassError):  # Reading the stack will say what is wrong with its file.
            if config.written().values.get(FIELD, "").strip():
                on_git[name] = config
    if on_git and len(on_git) == len(configured) and all(map(is_config_only, on_git.values())):
        return configured

    notices = session.branches.notices
    try:
        listed = [stack["name"] for stack in await session.pulumi.read(project.root, None, "stack", "ls", "--json")]
    except NodeClassError as error:
        if not on_git:
            raise
        cause = error.problems[0]
        message = f"only the stacks that have a config file were read: {' '.join(cause.message.split())}"
        notices.append(Finding.warning("", message, code=cause.code))
        return configured
    own = _of_this_project(listed, configured)
    if others := [name for name in listed if name not in own and short_name(name) in configured]:
        message = (
            f"left out {', '.join(others)}, as your default organisation has a stack of the same name. "
            "To read another organisation's stack, name it with --stack."
        )
        notices.append(Finding.note("", message, code="ambiguous-name"))
    return sorted([*own, *on_git.keys() - set(map(short_name, own))])


def _of_this_project(listed: Collection[str], configured: Collection[str]) -> list[str]:
    """Drop the stacks of other organisations' projects of the same name, which Pulumi Cloud lists too.

    Pulumi writes `org/stack`, except in the default organisation. One project can have stacks in several, such as a
    personal one, so a stack elsewhere counts if the project has a config file for it and no stack of its own has.
    """
    if len({name.rpartition("/")[0] for name in listed}) == 1:
        return list(listed)
    own = [n for n in listed if "/" not in n or (short_name(n) in configured and short_name(n) not in listed)]
    uses = Counter(map(short_name, own))
    if unclear := sorted(name for name in own if uses[short_name(name)] > 1):
        message = f"several organisations have this project, so it is unclear which is meant: {', '.join(unclear)}"
        hint = "Name the stacks with --stack, or run `pulumi org set-default`."
        raise NodeClassError.of("", message, hint, code="ambiguous-name")
    return own
