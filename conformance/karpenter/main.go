// The newest Karpenter as a judge. Each other file registers one question.
package main

import "pulumi-nodeclass/conformance/protocol"

func main() {
	protocol.Serve()
}
