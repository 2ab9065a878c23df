"""Changes to a spec, and the versions of Karpenter's hash that see each. `make conformance` asks Karpenter itself."""

OLDEST, TYPED, NEWEST = "v3", "v5", "v6"
ALL, NONE = (OLDEST, TYPED, NEWEST), ()


def manifest(fields):
    spec = {
        "role": "nodes",
        "amiFamily": "AL2023",
        "amiSelectorTerms": [{"id": "ami-1"}],
        "subnetSelectorTerms": [{"id": "subnet-1"}],
        "securityGroupSelectorTerms": [{"id": "sg-1"}],
    }
    header = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "general"}}
    return header | {"spec": spec | fields}


def disks(*sizes, **fields):
    return {"blockDeviceMappings": [{"ebs": {"volumeSize": size}, **fields} for size in sizes]}


def kubelet(**fields):
    return {"kubelet": fields}


def grace(period):
    return kubelet(evictionSoft={"memory.available": "5%"}, evictionSoftGracePeriod={"memory.available": period})


def alias(text, family=None):
    return {"amiFamily": family, "amiSelectorTerms": [{"alias": text}]}


CASES = [
    ({}, {"tags": {}}, ALL),
    ({}, {"tags": None}, NONE),
    ({"tags": {}}, {"tags": {"team": None}}, NONE),
    ({}, {"blockDeviceMappings": []}, ALL),
    ({}, {"userData": ""}, ALL),
    ({}, {"detailedMonitoring": False}, ALL),
    ({}, {"cpuOptions": {}}, ALL),
    ({}, {"networkInterfaces": []}, ALL),
    ({}, {"enclaveOptions": {"enabled": False}}, ALL),
    ({}, {"ipPrefixCount": 2}, NONE),
    ({}, {"metadataOptions": {}}, NONE),
    ({}, {"metadataOptions": {"httpTokens": None, "httpPutResponseHopLimit": 1.0}}, NONE),
    ({}, alias("al2023@latest"), NONE),
    ({}, alias("al2@latest"), ALL),
    (alias("al2023@latest"), alias("al2023@latest", "Custom"), ALL),
    (disks("20Gi"), disks("20Gi", rootVolume=False), NONE),
    (disks("20Gi"), disks("20Gi", rootVolume=True), ALL),
    (disks("1024Gi"), disks("1Ti"), NONE),
    (disks("2000G"), disks("2T"), NONE),
    (disks("1000Gi"), disks("1Ti"), ALL),
    (disks("1024G"), disks("1T"), ALL),
    (disks("20Gi"), disks("20G"), ALL),
    (disks("20Gi", "1Ti"), disks("1024Gi", "20Gi"), NONE),
    (disks("20Gi"), disks("20Gi", "1Ti", "1Ti"), NONE),
    ({}, kubelet(), (TYPED,)),
    ({}, kubelet(maxPods=None), (TYPED,)),
    ({}, kubelet(maxPods=0), ALL),
    (kubelet(maxPods=58), kubelet(maxPods=58.0), NONE),
    (kubelet(maxPods=58), kubelet(maxPods=58, kubeReserved={}), ALL),
    (kubelet(kubeReserved={"memory": "1Gi"}), kubelet(kubeReserved={"memory": "1024Mi"}), ALL),
    (kubelet(kubeReserved={}), kubelet(kubeReserved={"cpu": None}), (NEWEST,)),
    (kubelet(clusterDNS=["10.0.0.1", "10.0.0.2"]), kubelet(clusterDNS=["10.0.0.2", "10.0.0.1"]), (NEWEST,)),
    (grace("90s"), grace("1m30s"), (NEWEST,)),
    (grace("90s"), grace("1.5m"), (NEWEST,)),
    (grace("90s"), grace("90ms"), ALL),
    (kubelet(registryPullQPS=5), kubelet(registryPullQPS=6), ALL),
]
