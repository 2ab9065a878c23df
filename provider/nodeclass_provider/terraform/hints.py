"""Next steps in Terraform's terms, chosen by a finding's code and facts. Other hints are the core's, as they are."""

from __future__ import annotations

import json
from typing import get_args

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.waivers import CheckName


def hint_for(problem: Finding) -> str:
    match problem.code, problem.facts:
        case "no-region", _:
            return "Set the provider's region, or AWS_REGION."
        case "no-credentials", {"reason": "missing"}:
            return "Set AWS_PROFILE or the provider's profile, or export keys."
        case "account-not-allowed", {"setting": setting}:
            name = "allowed_account_ids" if setting == "allowedAccountIds" else "forbidden_account_ids"
            return f"Use the credentials of the account that is meant, or change the provider's {name}."
    if problem.code in get_args(CheckName):
        return f"{problem.hint}\n\nIn HCL, a waiver is written waive = {_hcl([problem.code])}.".lstrip()
    return problem.hint


def _hcl(value: object) -> str:
    return json.dumps(value).replace("${", "$${").replace("%{", "%%{")
