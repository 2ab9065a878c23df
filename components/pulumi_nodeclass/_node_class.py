"""Defines `NodeClass`, which takes one EC2NodeClass from its selectors to its delivery."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from operator import attrgetter
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.adapters.pulumi.program_rules import CLASS_TYPE
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._ami_selection import AmiSelection, Roles, Texts
from pulumi_nodeclass._cluster_object import apply_object
from pulumi_nodeclass._evaluation import Declaration, evaluate
from pulumi_nodeclass._inputs import derive, given
from pulumi_nodeclass._manifest_file import ManifestFile
from pulumi_nodeclass._options import delivery_options, without_import
from pulumi_nodeclass._renames import with_inherited_aliases
from pulumi_nodeclass._run import current_run

_File = Input[str | os.PathLike[str]]


class NodeClass(pulumi.ComponentResource):
    """An EC2NodeClass with exact images, an SSH key and identity labels, delivered to a file, a cluster or both.

    It inherits the stack's `defaults`, and `""` drops one such as `key_name`. `spec` keeps Karpenter's spelling.

    A pin goes by `name`, which must be unique in the program. For two clusters whose classes share a name, give each
    its own, and set `metadata={"name": ...}`. A class with a plain `metadata.name` can be renamed without touching its
    object: rename its pin too, and give it an alias to keep its history. If the two names differ, the object's resource
    is named after its provider, so renaming that provider needs `pulumi state rename`.

    A Kubernetes provider in `opts` must name its cluster, with `context`, `cluster` or `kubeconfig`. That provider,
    `depends_on`, `protect`, `retain_on_delete`, `aliases`, `ignore_changes`, `custom_timeouts`, `deleted_with` and
    `import_` are passed to the object. Deleting a class waits until its nodes are gone.

    :param manifest_dir: The folder for its manifest, in place of the stack's. `""` writes no file.
    :param apply_to_cluster: Whether to apply it to the cluster, which needs the `kubernetes` extra. Default: the
        stack's setting.
    :param kubernetes_version: The cluster's minor version. This or `cluster_name` replaces both of the stack's.
    :param cluster_name: The EKS cluster to ask for its version.
    """

    selection: AmiSelection
    """The images, and their history."""
    manifest_path: Output[str] | None
    """The file that `pulumi up` writes, if there is one."""

    def __init__(
        self,
        name: str,
        *,
        spec: Input[Mapping[str, Any]] | None = None,
        from_file: _File | None = None,
        architectures: Texts | None = None,
        variant: Input[str] | None = None,
        minimum_age: Input[str | timedelta] | None = None,
        exclude: Texts | None = None,
        include_deprecated: Input[bool] | None = None,
        emit: Input[str] | None = None,
        waive: Texts | None = None,
        key_name: Input[str] | None = None,
        identity_labels: Input[bool | Mapping[str, Input[str]]] | None = None,
        user_data_file: _File | None = None,
        user_data_format: Input[str] | None = None,
        metadata: Input[Mapping[str, Any]] | None = None,
        patched_fields: Texts | None = None,
        escape_for_flux: Input[bool] | None = None,
        manifest_dir: _File | None = None,
        apply_to_cluster: bool | None = None,
        kubernetes_version: Input[str] | None = None,
        cluster_name: Input[str] | None = None,
        region: Input[str] | None = None,
        profile: Input[str] | None = None,
        assume_role: Roles | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        if not isinstance(apply_to_cluster, bool | None):
            raise pulumi.RunError(
                f"{name}: apply_to_cluster decides whether a resource exists, so it must be a plain True or False."
            )
        settings = given(
            spec=spec,
            from_file=from_file,
            architectures=architectures,
            variant=variant,
            minimum_age=minimum_age,
            exclude=exclude,
            include_deprecated=include_deprecated,
            emit=emit,
            waive=waive,
            key_name=key_name,
            identity_labels=identity_labels,
            user_data_file=user_data_file,
            user_data_format=user_data_format,
            metadata=metadata,
            patched_fields=patched_fields,
            escape_for_flux=escape_for_flux,
        )
        scope = given(
            kubernetes_version=kubernetes_version,
            cluster_name=cluster_name,
            region=region,
            profile=profile,
            assume_role=assume_role,
        )
        self._build(Declaration(name, settings, scope, is_class=True), opts, manifest_dir, apply_to_cluster)

    @classmethod
    def _from_config(
        cls, name: str, settings: object, around: Mapping[str, Any], opts: ResourceOptions | None
    ) -> NodeClass:
        node_class = cls.__new__(cls)
        node_class._build(Declaration(name, settings, is_class=True, from_config=True, around_config=around), opts)
        return node_class

    def _build(
        self,
        declaration: Declaration,
        opts: ResourceOptions | None,
        manifest_dir: _File | None = None,
        apply_to_cluster: bool | None = None,
    ) -> None:
        name, stack = declaration.name, current_run().settings
        object_name = _object_name(declaration)
        own = with_inherited_aliases(name, without_import(opts), is_component=True, object_name=object_name)
        super().__init__(CLASS_TYPE, name, None, own)
        _sdk.stop_tracking(self)
        self._is_top_level = own.parent is None
        """Whether its URN is known without waiting for the engine."""
        self._object_name = object_name
        folder = stack.manifest_dir if manifest_dir is None else manifest_dir
        applies = stack.apply_to_cluster if apply_to_cluster is None else apply_to_cluster
        declaration = replace(declaration, manifest_dir=folder, applies_to_cluster=applies)
        self._values = evaluate(declaration, opts)

        deliveries: list[pulumi.Resource] = []
        self.manifest_path = None
        if declaration.writes_file:
            file = ManifestFile._of_class(name, self._values, delivery_options(self, opts))
            self.manifest_path = file.path
            deliveries.append(file)
        if applies:
            deliveries.append(apply_object(name, self._object_name, self._planned, self, opts))

        after = deliveries or (opts.depends_on if opts else None)
        self.selection = AmiSelection._child_of(self, name, self._values, after=after, is_class=True)
        self.register_outputs({})

    @property
    def name(self) -> Output[str]:
        """The object's name, for a NodePool's `nodeClassRef`. What uses it waits for the delivery."""
        return self.selection.urn.apply(lambda _: self._object_name)

    @property
    def manifest(self) -> Output[dict[str, Any]]:
        """The EC2NodeClass. Secret if any setting is."""
        return self._planned(lambda manifest: manifest)

    @property
    def manifest_yaml(self) -> Output[str]:
        """The EC2NodeClass as its file holds it."""
        return derive(self._values, attrgetter("manifest_yaml"), str, attrgetter("secret"))

    def _planned(self, pick: Callable[[dict[str, Any]], Any]) -> Output[Any]:
        return derive(self._values, attrgetter("manifest"), pick, lambda values: values.secret)


def _object_name(declaration: Declaration) -> Input[str]:
    def named_in(metadata: object) -> Any:
        own = metadata.get("name") if isinstance(metadata, Mapping) else None
        return declaration.name if own is None else own

    metadata = declaration.settings.get("metadata") if isinstance(declaration.settings, Mapping) else None
    name: Input[str] = metadata.apply(named_in) if isinstance(metadata, Output) else named_in(metadata)
    return name
