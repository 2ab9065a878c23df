"""A Kubernetes provider's settings, as the real engine reports them. A stand-in takes the place of the plugin."""

import subprocess
import sys

import pytest

from tests.support.remote import REMOTE

STAND_IN = """
from concurrent.futures import ThreadPoolExecutor
import grpc
from pulumi.runtime import proto

class AcceptsAnything(proto.ResourceProviderServicer):
    def GetPluginInfo(self, request, context): return proto.PluginInfo()
    def Configure(self, request, context): return proto.ConfigureResponse(acceptSecrets=True)
    def Check(self, request, context): return proto.CheckResponse(inputs=request.news)

server = grpc.server(ThreadPoolExecutor(4))
proto.add_ResourceProviderServicer_to_server(AcceptsAnything(), server)
print(server.add_insecure_port("127.0.0.1:0"), flush=True)
server.start()
server.wait_for_termination()
"""
PROVIDERS = f"""{REMOTE}
import os, pulumi_kubernetes as k8s

if "NAMED" in os.environ:
    os.environ.pop("KUBECONFIG")
    providers = [
        k8s.Provider("future", kubeconfig=Output.secret(Output.from_input(pulumi.UNKNOWN))),
        k8s.Provider("secret", kubeconfig=Output.secret("a-file-of-its-own")),
        k8s.Provider("folder", render_yaml_to_directory="out"),
    ]
else:
    providers = [k8s.Provider("eks")]
for number, provider in enumerate(providers):
    name, options = f"c{{number}}", ResourceOptions(providers=[provider])
"""
IN_PYTHON = f"{PROVIDERS}    import pulumi_nodeclass\n    pulumi_nodeclass.NodeClass(name, spec=terms(), opts=options)"
IN_PLUGIN = f"{PROVIDERS}    remote('NodeClass', name, spec=terms(), opts=options)"


@pytest.mark.parametrize("program", [IN_PYTHON, IN_PLUGIN], ids=["python", "plugin"])
def test_the_first_preview_tells_a_missing_setting_from_one_that_is_not_known_yet(project, program):
    project.write("bin/pulumi-resource-kubernetes", f"#!{sys.executable}\n{STAND_IN}")
    (project.path / "bin/pulumi-resource-kubernetes").chmod(0o755)
    project.env["PATH"] = f"{project.path / 'bin'}:{project.env['PATH']}"
    project.write("__main__.py", program)
    project.configure("dev", applyToCluster=True, manifestDir=None)

    assert project.preview("dev", env={"NAMED": "yes"}).text.count("v1:EC2NodeClass: (create)") == 3
    # Not through `project`, as the oldest engine makes a program that waits for the plugin print a traceback.
    command = ["pulumi", "preview", "--stack", "dev", "--non-interactive"]
    refused = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True, timeout=300)
    assert refused.returncode
    assert "[cluster-not-named]" in refused.stdout
