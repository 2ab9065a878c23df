import pulumi

pulumi.export("name", "staging")
pulumi.export("nodeRole", "KarpenterNodeRole-staging")
