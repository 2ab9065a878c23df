"""The plugin `pulumi-resource-nodeclass` serves these components to programs in any language.

It needs the Python package `pulumi` 3.272 or later. Arguments and outputs are Python's in camelCase, though some hints
use Python's spelling. Pass Kubernetes and AWS providers in `providers`.

| Resource | How it differs from Python |
|---|---|
| `NodeClasses` | It is `from_config`, and takes more classes in `classes`. Put `transforms` on its parent |
| `NodeClass` | It has its selection's outputs itself. `importId` stands for the option `import` |
| `NodeLaunchTemplate` | `images` waits for its class. For Karpenter's own nodes, give an `AmiSelection`'s |
| `ManifestFile` | It sorts a map's keys |
| `resolve`, a function | It takes `AmiSelection`'s arguments and obeys blocks, but gets no stack config |

A stack can move between the plugin and `pulumi_nodeclass` with nothing replaced, if it keeps the project's name and
each resource's name and parent. One program must not use both, as they would not check each other's classes.

Pulumi hands the plugin one resource at a time, and never says which is the last. So only the classes of one
`NodeClasses` are all checked before any is delivered. The checks of what a program does not declare (`pin-unused`,
`manifest-left-behind` and `pin-left-behind`) can go only by state and by what has arrived.

The plugin cannot see a parent's aliases, and Pulumi 3.125 gives it none at all. After a failed update that renamed a
parent, it finds a class or launch template through state. Any other resource needs an alias of its own.

In an inline Node program, Pulumi's SDK strips the secrets from whatever a transform sees, so keep transforms off a
class that has one.
"""
