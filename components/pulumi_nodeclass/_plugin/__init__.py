"""The plugin `pulumi-resource-nodeclass`, which serves the components to programs in any language.

A stack can move between the plugin and `pulumi_nodeclass` with nothing replaced, if it keeps the project's name and
each resource's name and parent. One program must not use both, as they would not check each other's classes.

Pulumi hands the plugin one resource at a time, and never says which is the last. So only the classes of one
`NodeClasses` are all checked before any is delivered. The checks of what a program does not declare (`pin-unused`,
`manifest-left-behind` and `pin-left-behind`) can go only by state and by what has arrived.

The plugin cannot see a parent's aliases, and Pulumi 3.125 gives it none at all. After a failed update that renamed a
parent, it finds a class or launch template through state. Any other resource needs an alias of its own.
"""
