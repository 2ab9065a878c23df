package main

import (
	"net"
	"sync"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/cel"
	"github.com/aws/karpenter-provider-aws/pkg/providers/amifamily"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"pulumi-nodeclass/conformance/protocol"
)

// "userdata" gives the user data, in base64, of the launch template that Karpenter would make for a claim.
func init() {
	protocol.Register("userdata", userData)
}

type userDataCase struct {
	Class        *v1.EC2NodeClass
	Claim        karpv1.NodeClaim
	InstanceType ec2types.InstanceTypeInfo
	Cluster      struct{ Name, Endpoint, CIDR, DNS, CA string }
}

var environment = sync.OnceValues(cel.NewEnvironment)

func userData(asked userDataCase) (string, error) {
	ctx, class, cluster := operatorContext(), asked.Class, asked.Cluster
	expressions, err := environment()
	if err != nil {
		return "", err
	}
	class.Status.AMIs = []v1.AMI{{ID: "ami-0123456789abcdef0"}}
	machines := []*cloudprovider.InstanceType{instanceType(ctx, asked.InstanceType, class)}
	options := &amifamily.Options{
		ClusterName:         cluster.Name,
		ClusterEndpoint:     cluster.Endpoint,
		ClusterCIDR:         &cluster.CIDR,
		CABundle:            &cluster.CA,
		KubeDNSIP:           net.ParseIP(cluster.DNS),
		InstanceStorePolicy: class.Spec.InstanceStorePolicy,
		AMISelectorTerms:    class.Spec.AMISelectorTerms,
		Labels:              asked.Claim.Labels,
	}
	resolver := amifamily.NewDefaultResolver("us-west-2", nil, expressions)
	templates, err := resolver.Resolve(ctx, class, &asked.Claim, machines, karpv1.CapacityTypeOnDemand, "default", options, "", 0)
	if err != nil {
		return "", err
	}
	return templates[0].UserData.Script(ctx)
}
