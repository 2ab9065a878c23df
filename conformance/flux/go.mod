module pulumi-nodeclass/conformance/flux

go 1.27.3

require (
	github.com/fluxcd/pkg/envsubst v1.10.0
	pulumi-nodeclass/conformance/protocol v0.0.0
)

replace pulumi-nodeclass/conformance/protocol => ../protocol
