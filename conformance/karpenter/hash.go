package main

import (
	v1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"

	"pulumi-nodeclass/conformance/protocol"
)

func init() {
	protocol.Register("hash", func(class *v1.EC2NodeClass) ([]string, error) {
		return []string{v1.EC2NodeClassHashVersion, class.Hash(nil)}, nil
	})
}
