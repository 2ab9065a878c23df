# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""Answers the calls of Terraform's plugin protocol that the `tf` library does not pass on.

It asks no resource about its creation or its destruction, moves no state between types, and cannot read an attribute
of type `any` from state.
"""

from __future__ import annotations

import json
from typing import Any

from tf.gen import tfplugin_pb2 as pb
from tf.provider import ProviderServicer
from tf.utils import Diagnostics, read_dynamic_value, to_dynamic_value

from nodeclass_provider.adapters.terraform.deployment_schema import CLASS, DEPLOYMENT, FILE


class Servicer(ProviderServicer):
    def GetProviderSchema(self, request: Any, context: Any) -> Any:
        response = super().GetProviderSchema(request, context)
        response.server_capabilities.get_provider_schema_optional = True
        response.server_capabilities.plan_destroy = True
        response.server_capabilities.move_resource_state = True
        return response

    def UpgradeResourceState(self, request: Any, context: Any) -> Any:
        if request.type_name != CLASS:
            return super().UpgradeResourceState(request, context)
        return pb.UpgradeResourceState.Response(upgraded_state=pb.DynamicValue(json=request.raw_state.json))

    def ReadResource(self, request: Any, context: Any) -> Any:
        if request.type_name != CLASS:
            return super().ReadResource(request, context)
        return pb.ReadResource.Response(new_state=request.current_state)

    def PlanResourceChange(self, request: Any, context: Any) -> Any:
        diags, planned = Diagnostics(), None
        before, config = read_dynamic_value(request.prior_state), read_dynamic_value(request.config)
        if read_dynamic_value(request.proposed_new_state) is None:
            if request.type_name == DEPLOYMENT:
                self.app.handlers.plan_removal(diags, before)
        elif request.type_name == CLASS:
            planned = self.app.handlers.plan_class(diags, before, config)
        else:
            response = super().PlanResourceChange(request, context)
            if request.type_name == DEPLOYMENT:
                self.app.handlers.check_first_uses(diags, before, config)
                response.diagnostics.extend(diags.to_pb())
            return response
        return pb.PlanResourceChange.Response(planned_state=to_dynamic_value(planned), diagnostics=diags.to_pb())

    def ApplyResourceChange(self, request: Any, context: Any) -> Any:
        if request.type_name == CLASS:
            # Terraform has just planned it again, with every value known.
            return pb.ApplyResourceChange.Response(new_state=request.planned_state)
        if request.type_name != FILE:
            return super().ApplyResourceChange(request, context)
        diags = Diagnostics()
        self.app.handlers.apply_file(diags, *map(read_dynamic_value, (request.prior_state, request.planned_state)))
        state = request.prior_state if diags.has_errors() else request.planned_state
        return pb.ApplyResourceChange.Response(new_state=state, diagnostics=diags.to_pb())

    def MoveResourceState(self, request: Any, context: Any) -> Any:
        if request.target_type_name != FILE or request.source_type_name not in ("local_file", "local_sensitive_file"):
            diags = Diagnostics().add_error(
                f"a {request.source_type_name} cannot become a {request.target_type_name}",
                f"Only a local_file or a local_sensitive_file can be moved, to a {FILE}. Correct the moved block.",
            )
            return pb.MoveResourceState.Response(diagnostics=diags.to_pb())
        old = json.loads(request.source_state.json)
        moved = {"filename": old["filename"], "content": old.get("content") or old.get("sensitive_content") or ""}
        return pb.MoveResourceState.Response(target_state=to_dynamic_value(moved))
