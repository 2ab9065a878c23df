"""The core behind the Pulumi, command-line and Terraform fronts. Not a public API: import `pulumi_nodeclass`."""
