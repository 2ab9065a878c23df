// The oldest Karpenter that we support. It keeps a second hash, of the kubelet settings, and a node drifts on either.
package main

import (
	v1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/utils"

	"pulumi-nodeclass/conformance/protocol"
)

func main() {
	protocol.Register("hash", func(class *v1.EC2NodeClass) ([]string, error) {
		kubelet, err := utils.GetHashKubeletWithNodePool(nil, class)
		return []string{v1.EC2NodeClassHashVersion, class.Hash(), kubelet}, err
	})
	protocol.Serve()
}
