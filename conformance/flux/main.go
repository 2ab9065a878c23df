// Flux's substitution of postBuild variables.
package main

import (
	"github.com/fluxcd/pkg/envsubst"

	"pulumi-nodeclass/conformance/protocol"
)

type substitution struct {
	Text      string
	Variables map[string]string
	// Strict is the feature gate StrictPostBuildSubstitutions, under which a variable without a value is an error.
	Strict bool
}

func main() {
	protocol.Register("substitute", func(asked substitution) (string, error) {
		return envsubst.Eval(asked.Text, func(name string) (string, bool) {
			value, exists := asked.Variables[name]
			return value, exists || !asked.Strict
		})
	})
	protocol.Serve()
}
