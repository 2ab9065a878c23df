"""The AWS actions that the sandbox answers itself, because moto's answers would let wrong code pass."""

from collections.abc import Callable

from nodeclass_sandbox.services import (
    clusters,
    identity,
    image_writes,
    images,
    key_pairs,
    sharing,
    ssm_reads,
    ssm_writes,
)
from nodeclass_sandbox.state import State
from nodeclass_sandbox.wire import Call, Document

Handler = Callable[[State, Call], Document | None]
"""Returning None hands the call on to moto."""

HANDLERS: dict[tuple[str, str], Handler] = {
    ("ec2", "DescribeImages"): images.describe_images,
    ("ec2", "GetInstanceUefiData"): images.get_instance_uefi_data,
    ("ec2", "RegisterImage"): image_writes.register_image,
    ("ec2", "CopyImage"): image_writes.copy_image,
    ("ec2", "DeregisterImage"): image_writes.deregister_image,
    ("ec2", "DisableImage"): image_writes.disable_image,
    ("ec2", "EnableImage"): image_writes.enable_image,
    ("ec2", "EnableImageDeprecation"): image_writes.set_deprecation,
    ("ec2", "DisableImageDeprecation"): image_writes.set_deprecation,
    ("ec2", "ModifyImageAttribute"): sharing.modify_image_attribute,
    ("ec2", "DescribeImageAttribute"): sharing.describe_image_attribute,
    ("ec2", "CreateTags"): image_writes.change_tags,
    ("ec2", "DeleteTags"): image_writes.change_tags,
    ("ec2", "DescribeKeyPairs"): key_pairs.describe_key_pairs,
    ("ec2", "CreateKeyPair"): key_pairs.create_key_pair,
    ("ec2", "ImportKeyPair"): key_pairs.import_key_pair,
    ("ec2", "DeleteKeyPair"): key_pairs.delete_key_pair,
    ("ec2", "RunInstances"): image_writes.check_launch,
    ("eks", "DescribeCluster"): clusters.describe_cluster,
    ("ssm", "GetParameter"): ssm_reads.get_parameter,
    ("ssm", "GetParameters"): ssm_reads.get_parameters,
    ("ssm", "GetParametersByPath"): ssm_reads.get_parameters_by_path,
    ("ssm", "GetParameterHistory"): ssm_reads.get_parameter_history,
    ("ssm", "DescribeParameters"): ssm_reads.describe_parameters,
    ("ssm", "PutParameter"): ssm_writes.put_parameter,
    ("ssm", "DeleteParameter"): ssm_writes.delete_parameter,
    ("ssm", "DeleteParameters"): ssm_writes.delete_parameters,
    ("ssm", "LabelParameterVersion"): ssm_writes.label_parameter_version,
    ("ssm", "UnlabelParameterVersion"): ssm_writes.unlabel_parameter_version,
    ("ssm", "AddTagsToResource"): ssm_writes.parameter_tags,
    ("ssm", "RemoveTagsFromResource"): ssm_writes.parameter_tags,
    ("ssm", "ListTagsForResource"): ssm_writes.parameter_tags,
    ("sts", "AssumeRole"): identity.assume_role,
    ("sts", "GetCallerIdentity"): identity.get_caller_identity,
}


def answer(state: State, call: Call) -> Document | None:
    ssm_writes.finish_validations(state)
    handler = HANDLERS.get((call.service, call.action))
    return handler(state, call) if handler else None
