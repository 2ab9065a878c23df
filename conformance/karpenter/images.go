package main

import (
	"context"
	"fmt"
	"net"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"
	v1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/providers/amifamily"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/ssm"
	"github.com/go-logr/logr"
	"github.com/patrickmn/go-cache"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"pulumi-nodeclass/conformance/protocol"
)

// "images" has Karpenter find a class's images in the sandbox, and give one to each instance type.
func init() {
	protocol.Register("images", images)
}

type imagesCase struct {
	Endpoint, Region, AccessKey, Kubernetes string
	Class                                   *v1.EC2NodeClass
	InstanceTypes                           []ec2types.InstanceTypeInfo
	Requirements                            []corev1.NodeSelectorRequirement // of a NodePool
}

type mapping struct {
	Parameters []string          `json:"parameters"` // that Karpenter asked SSM for
	Images     map[string]string `json:"images"`     // by instance type
	Allowed    []string          `json:"allowed"`    // the instance types that meet the requirements
}

type kubernetesVersion string

func (v kubernetesVersion) Get(context.Context) string { return string(v) }

type watchedParameters struct {
	ssm.Provider
	asked []string
}

func (w *watchedParameters) Get(ctx context.Context, parameter ssm.Parameter) (string, error) {
	w.asked = append(w.asked, parameter.Name)
	return w.Provider.Get(ctx, parameter)
}

func images(asked imagesCase) (*mapping, error) {
	config, err := sandboxConfig(asked)
	if err != nil {
		return nil, err
	}
	ctx := operatorContext()
	parameters := &watchedParameters{Provider: ssm.NewDefaultProvider(awsssm.NewFromConfig(config), cache.New(0, 0))}
	provider := amifamily.NewDefaultProvider(
		clock.RealClock{}, kubernetesVersion(asked.Kubernetes), parameters, ec2.NewFromConfig(config), cache.New(0, 0),
	)
	found, err := provider.List(ctx, asked.Class)
	if err != nil {
		return nil, err
	}
	status := make([]v1.AMI, len(found))
	for i, image := range found {
		status[i].ID = image.AmiID
		for _, r := range image.Requirements.NodeSelectorRequirements() {
			status[i].Requirements = append(status[i].Requirements, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		}
	}

	result := &mapping{Parameters: parameters.asked, Images: map[string]string{}}
	pool := scheduling.NewNodeSelectorRequirements(asked.Requirements...)
	for _, info := range asked.InstanceTypes {
		machine := instanceType(ctx, info, asked.Class)
		for id := range amifamily.MapToInstanceTypes([]*cloudprovider.InstanceType{machine}, status) {
			result.Images[machine.Name] = id
		}
		if machine.Requirements.Intersects(pool) == nil {
			result.Allowed = append(result.Allowed, machine.Name)
		}
	}
	return result, nil
}

// sandboxConfig reads nothing from the environment, so no credential of the developer's can be found.
func sandboxConfig(asked imagesCase) (aws.Config, error) {
	if address, err := url.Parse(asked.Endpoint); err != nil || !net.ParseIP(address.Hostname()).IsLoopback() {
		return aws.Config{}, fmt.Errorf("the endpoint %q is not on loopback", asked.Endpoint)
	}
	return aws.Config{
		Region:       asked.Region,
		BaseEndpoint: &asked.Endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: asked.AccessKey, SecretAccessKey: "dummy"}, nil
		}),
	}, nil
}

func operatorContext() context.Context {
	ctx := logr.NewContext(context.Background(), logr.Discard())
	return options.ToContext(coreoptions.ToContext(ctx, &coreoptions.Options{}), &options.Options{})
}

func instanceType(ctx context.Context, info ec2types.InstanceTypeInfo, class *v1.EC2NodeClass) *cloudprovider.InstanceType {
	return instancetype.NewInstanceType(
		ctx, info, "us-west-2", nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, class.AMIFamily(), nil,
	)
}
