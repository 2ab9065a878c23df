"""The sandbox, with the network, the role and the launches that Karpenter's controller needs."""

import base64
import re
import threading
from contextlib import nullcontext
from urllib.parse import parse_qsl, urlencode

from nodeclass_sandbox import Sandbox

CLUSTER = "staging"
ROLES = ("nodes", "other-nodes")
# Karpenter works through every instance type for each class, and moto has about a thousand.
_INSTANCE_TYPES = ("m5.large", "m6g.large", "g4dn.xlarge")


class Aws(Sandbox):
    def __enter__(self):
        super().__enter__()
        self.classes_with_extra_group = set()
        """A firewall policy adds a security group to the new instances of these classes."""
        self._templates = {}
        self._launching = threading.Lock()
        self._ec2 = self.client("ec2")
        vpc = self._ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnets, self.groups = {}, {}
        for number, name in enumerate(("main", "other")):
            subnet = self._ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone="us-west-2a")
            group = self._ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)
            self.subnets[name], self.groups[name] = subnet["Subnet"]["SubnetId"], group["GroupId"]
            tags = [{"Key": "network", "Value": name}]
            self._ec2.create_tags(Resources=[self.subnets[name], self.groups[name]], Tags=tags)
        for role in ROLES:
            self.client("iam").create_role(RoleName=role, AssumeRolePolicyDocument="{}")
        return self

    def new_release(self, kubernetes):
        """Publishes a release of AL2023, and returns it with its amd64 image."""
        release = self.publish_release("al2023", kubernetes=[kubernetes])
        return release, self.release_image("al2023", release, kubernetes=kubernetes)

    def user_data_of(self, claim):
        """Returns the user data in the launch template that a claim's instance came from."""
        template = self._templates[claim["status"]["providerID"].rpartition("/")[2]]
        return base64.b64decode(template["UserData"]).decode()

    def _respond(self, method, target, headers, body):
        action = re.match(rb"Action=(\w+)", body)
        action = action and action[1].decode()
        if action in ("DescribeInstanceTypes", "DescribeInstanceTypeOfferings", "DescribeSpotPriceHistory"):
            body += b"&" + urlencode(_only_our_types(action)).encode()
        # Karpenter caches what it is told of an instance, so it must not see one whose launch is half done.
        with self._launching if action in ("CreateFleet", "DescribeInstances") else nullcontext():
            reply = super()._respond(method, target, headers, body)
            if action == "CreateFleet" and (instance := re.search(rb">(i-[0-9a-f]+)<", reply.body)):
                self._finish_launch(instance[1].decode(), dict(parse_qsl(body.decode())))
        return reply

    def _finish_launch(self, instance, fleet):
        """Gives an instance the security groups of its launch template, which moto's fleets do not."""
        name = fleet["LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName"]
        (version,) = self._ec2.describe_launch_template_versions(LaunchTemplateName=name)["LaunchTemplateVersions"]
        template = self._templates[instance] = version["LaunchTemplateData"]
        groups = template.get("SecurityGroupIds") or template["NetworkInterfaces"][0]["Groups"]
        if self.classes_with_extra_group.intersection(fleet.values()):  # One of its tags names the class.
            groups = [*groups, self.groups["other"]]
        self._ec2.modify_instance_attribute(InstanceId=instance, Groups=groups)


def _only_our_types(action):
    if action == "DescribeInstanceTypeOfferings":
        values = {f"Filter.1.Value.{number}": each for number, each in enumerate(_INSTANCE_TYPES, 1)}
        return {"Filter.1.Name": "instance-type", **values}
    return {f"InstanceType.{number}": each for number, each in enumerate(_INSTANCE_TYPES, 1)}
