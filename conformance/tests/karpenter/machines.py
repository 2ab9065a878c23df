"""One instance type of each kind that needs an image of its own, as DescribeInstanceTypes gives it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    name: str
    architecture: str
    needs: str
    """The variant that has its drivers."""

    def described(self):
        devices = {
            "standard": {},
            "nvidia": {"GpuInfo": {"Gpus": [{"Manufacturer": "NVIDIA", "Count": 1, "MemoryInfo": {"SizeInMiB": 1}}]}},
            "neuron": {
                "NeuronInfo": {"NeuronDevices": [{"Name": "Inferentia2", "Count": 1, "CoreInfo": {"Count": 2}}]}
            },
        }
        return devices[self.needs] | {
            "InstanceType": self.name,
            "ProcessorInfo": {"SupportedArchitectures": [{"amd64": "x86_64", "arm64": "arm64"}[self.architecture]]},
            "VCpuInfo": {"DefaultVCpus": 4},
            "MemoryInfo": {"SizeInMiB": 16384},
            "NetworkInfo": {
                "DefaultNetworkCardIndex": 0,
                "Ipv4AddressesPerInterface": 15,
                "NetworkCards": [{"NetworkCardIndex": 0, "MaximumNetworkInterfaces": 4}],
            },
        }


MACHINES = [
    Machine("m5.xlarge", "amd64", "standard"),
    Machine("m6g.xlarge", "arm64", "standard"),
    Machine("g5.xlarge", "amd64", "nvidia"),
    Machine("g5g.xlarge", "arm64", "nvidia"),
    Machine("inf2.xlarge", "amd64", "neuron"),
]
