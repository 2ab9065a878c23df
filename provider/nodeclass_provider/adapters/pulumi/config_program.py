"""Describes a stack's classes from its config, as its program would in a preview. `nodeclass:configOnly` allows it."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.text import is_present, locate, read_text
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, decoded, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.program_rules import (
    CLASS_TYPE,
    ClassFiles,
    evaluation_context,
    plaintext_secrets,
    stack_argument,
    with_loaded,
)
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.respelt_keys import as_pulumi_reads, respelt_keys
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.adapters.pulumi.stack_config import Config, StackConfig
from nodeclass_provider.findings import Finding, NodeClassError, or_error, placed, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import DeclaredFile, Definitions
from nodeclass_provider.lifecycle.from_config import hides_selectors, record_in_config
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation, evaluate_class
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.stored.owner_facts import facts_of, is_secret
from nodeclass_provider.stored.owners import owner_name

_UNQUOTED_NUMBER_OR_DATE = re.compile(
    r"(?:^|[-:]\s|[\[,])[ \t]*([-+.0-9][-+.:\w]*)(?=[ \t]*(?:[,\]}#]|$)|[ \t]+[0-9]+:)", re.MULTILINE
)
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]")
# A manifest file fails on these too, so they end the preview and not only their class.
_STOP_THE_PROGRAM = ("used-twice", "source-is-output")

Deployed = Mapping[str, ClassState]


def is_config_only(config: StackConfig) -> bool:
    """Return whether commands may describe the stack without its program.

    An ESC environment may give the program credentials, which only a preview has. So such a stack is previewed.
    """
    value = config.written().values.get(f"{NAMESPACE}configOnly", "")
    return value.lower() == "true" and not config.imports_environments


def files_are_enough(project: Project, config: StackConfig) -> bool:
    """Return whether the files give the values that a program would get, so that Pulumi need not be asked.

    Pulumi changes unquoted values such as 012345678901 and 2026-01-02. A false match only costs that question.
    """
    if not is_config_only(config):
        return False
    texts = [read_text(file, field="") for file in (project.file, config.file) if is_present(file)]
    values = [value for text in texts for value in _UNQUOTED_NUMBER_OR_DATE.findall(text)]
    return all(as_pulumi_reads(value) == value and not _DATE.match(value) for value in values)


async def describe_config(
    session: Session,
    project: Project,
    owner: str,
    read_config: Callable[..., Awaitable[Config]],
    read_deployed: Callable[[], Awaitable[Deployed]],
) -> Definitions:
    """Return what `Program.describe` would. `owner` is the stack's name as owner files spell it."""
    try:
        config = await read_config()
        if any(key.startswith(("aws:", NAMESPACE)) for key in config.sealed):
            config = await read_config(decrypt=True)
        stack = _Stack(session, project, owner, config, read_deployed)
    except NodeClassError as error:
        return Definitions({}, problems=error.problems, is_complete=False)
    return await stack.describe()


class _DeployedNotRead(Exception):
    """Interrupts an evaluation that needs the deployed classes. Few do, and it cannot wait for them itself."""


class _Stack:
    def __init__(
        self,
        session: Session,
        project: Project,
        owner: str,
        config: Config,
        read_deployed: Callable[[], Awaitable[Deployed]],
    ) -> None:
        from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts  # `status` often needs no AWS.

        self._folder, self._owner, self._read_deployed = project.program_dir, owner, read_deployed
        name = owner.rpartition("/")[2]
        self._urn_prefix = f"urn:pulumi:{name}::{project.name}::{CLASS_TYPE}::"
        file, values = project.stack_file(name), {key: _sorted(text) for key, text in config.values.items()}
        self._secrets = ConfigSecrets(values, config.secret_keys - config.sealed.keys(), file)
        try:
            raise_if_any(respelt_keys(file))
            self._settings = read_stack_settings(values, project.name)
        except NodeClassError as error:
            raise self._secrets.of_stack.conceal_all(error) from None
        if "" in self._settings.classes:
            field = f"{NAMESPACE}classes"
            raise NodeClassError.of(field, "a class has an empty name", "Give it one.", code="missing-setting")
        if bundle := values.get("aws:customCaBundle"):
            values["aws:customCaBundle"] = str(locate(bundle, self._folder))
        self._accounts = StackAccounts(values, session.catalogues)
        self._files = ClassFiles(self._folder)
        self._context = evaluation_context(
            stack_argument(owner),
            self._settings,
            self._settings.classes,
            now=session.now,
            blocks=blocks_for(self._folder),
            read_deployed=_not_read,
            folder=self._folder,
        )

    async def describe(self) -> Definitions:
        found = await asyncio.gather(*map(self._class, sorted(self._settings.classes)))
        files = {path: self._declared_file(each) for each in found if (path := each.record.delivery.file)}
        problems = [p for each in found for p in placed(each.record.name, each.problems) if p.code in _STOP_THE_PROGRAM]
        classes = {each.record.name: each for each in found}
        return Definitions(
            classes, self._settings.require_pins, tuple(problems), not problems, files, skipped_callbacks=0
        )

    async def _class(self, name: str) -> ClassDefinition:
        stack, raw = self._settings, self._settings.classes[name]
        secrets = self._secrets.of_class(name, raw, from_config=True)
        record = record_in_config(name, stack).model_copy(update={"secret_selectors": hides_selectors(secrets)})
        path = record.delivery.file
        found = ClassDefinition(record, unknown=[], secrets=secrets)
        problems: list[Finding] = list(plaintext_secrets(stack, Secrets(secrets.locations))) if path else []
        try:
            found = self._with_settings(found, raw)
            evaluation = await self._evaluate(found, self._accounts.connect({}, has_aws_provider=False)[1])
            found = replace(found, planned=evaluation.state, notices=[*found.notices, *evaluation.notices])
        except NodeClassError as error:
            found = replace(found, notices=())
            problems += secrets.conceal_all(error).problems
        return replace(found, problems=problems)

    def _with_settings(self, found: ClassDefinition, raw: object) -> ClassDefinition:
        record, stack = found.record, self._settings
        if record.delivery.file:
            self._files.will_write(record.delivery.file, record)
        loaded = load_class(record.name, raw, stack.defaults, LocalFiles(self._folder))
        for path in loaded.files:
            self._files.has_read(path)
        return replace(with_loaded(found, loaded, stack), notices=loaded.notices)

    async def _evaluate(self, found: ClassDefinition, catalogue: Catalogue) -> Evaluation:
        try:
            return await evaluate_class(found, catalogue, self._context)
        except _DeployedNotRead:
            deployed = await or_error(self._read_deployed())

        def read(_question: str, _other_way: str) -> Deployed:
            if isinstance(deployed, NodeClassError):
                raise deployed  # Here, as some checks can do without.
            return deployed

        return await evaluate_class(found, catalogue, replace(self._context, read_deployed=read))

    def _declared_file(self, found: ClassDefinition) -> DeclaredFile:
        name = found.record.name
        owner = owner_name(self._owner, f"{self._urn_prefix}{name}::{name}")
        if found.problems or not (found.planned and found.planned.manifest):
            return DeclaredFile(owner, None)
        facts = None
        if self._settings.deploy_branch and found.planned.images:
            hidden = is_secret(found.record, found.secrets)
            facts = facts_of(found.record, found.planned.images, record_is_secret=hidden, folder=self._folder)
        text = render_yaml(found.planned.manifest)
        return DeclaredFile(owner, text, private=bool(found.secrets.locations), facts=facts)


def _not_read(_question: str, _other_way: str) -> Deployed:
    raise _DeployedNotRead


def _sorted(text: str) -> str:
    """Return a config value with the keys of its maps in order, as Pulumi hands them to a program."""
    return json.dumps(value, sort_keys=True) if isinstance(value := decoded(text), dict) else text
