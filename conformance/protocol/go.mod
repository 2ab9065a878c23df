module pulumi-nodeclass/conformance/protocol

go 1.27.3
