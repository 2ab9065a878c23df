// The pulumi-kubernetes plugin. Its own main package embeds generated files that its Go module lacks: the schema,
// which only code generators read, and a mapping for `pulumi convert`.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	provider.Serve("kubernetes", version.Version, []byte(`{"name": "kubernetes"}`), nil)
}
