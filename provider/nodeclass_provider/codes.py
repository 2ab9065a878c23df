"""Every finding's code, with its meaning. `make schema` writes docs/reference/findings.md from this.

A code is a promise to users' scripts. Add one only where a user would act differently.
"""

_REFUSALS = {
    "source-rolled-back": "The source, or an earlier wave, has rolled back from the images or is about to",
    "source-excluded": "The images are in the `exclude` of the source, or of an earlier wave",
    "source-diverged": "The images are in the source's state, but not in its manifest",
    "history-unknown": (
        "What was deployed or rolled back is unknown, as the clone is shallow or lacks the branch, or a pin or an "
        "earlier wave cannot be read"
    ),
    "rolled-back": "The stack that would get the images has rolled back from them",
    "downgrade": "The images are older than the target's, or than the pin that `pin` would replace",
    "too-young": "The image is younger than `minimumAge`",
    "terms-not-met": "The image lacks the name, owner or tags that the target's terms search for",
    "untried-build": (
        "With a soak: the source ran the release, but not for this Kubernetes version, variant or architecture"
    ),
    "not-recommended": "The release is newer than the one that AWS recommends, so it may have been withdrawn",
    "withdrawn-release": "AWS recalled or abandoned the release",
    "unsynced": "The source's cluster does not have what was deployed",
    "failing": "The source's roll-out is failing",
    "no-ready-node": "No Ready node in the source runs the images",
    "cluster-unread": "The source's cluster is linked, and could not be read",
    "on-hold": "The target's wave has a `hold`",
}

SECTIONS = {
    "Settings": {
        "accelerated-nodes": (
            "The class in `fromFile` seems to serve GPU or Neuron nodes, which would get the standard image"
        ),
        "conflicting-settings": (
            "Two settings that exclude each other, or two environments that share a stack or their pins"
        ),
        "emptied-map": "Nulls leave an empty map, which Karpenter treats differently from a missing one",
        "incomplete-spec": "The spec has no role, no subnet terms or no security group terms",
        "invalid-name": "A name that cannot be an EC2NodeClass's, or is over 63 characters",
        "invalid-value": "A value that the setting does not take",
        "kubelet-left-behind": "A v1beta1 NodePool has kubelet settings, and the class lacks them",
        "missing-setting": "A required setting is missing or empty",
        "needs-quotes": "YAML read text as a number, a boolean or a date",
        "nested-too-deep": "An argument is nested too deep, or holds itself",
        "no-class-in-file": "`fromFile` holds no usable EC2NodeClass of this name, or `check` was given none",
        "other-object-name": "`fromFile`'s object has another name: an error for a live object, else a warning",
        "placeholder": "A field other than user data still has a template's variable, such as `${NAME}`",
        "stray-key": "A key in `fromFile` is wrongly indented",
        "too-many-entries": "A list or map is over its limit",
        "unknown-field": (
            "A key of the spec is misspelt or misplaced (an error), or unknown to this version (a warning)"
        ),
        "unknown-key": "A setting that does not exist",
        "v1beta1": "What changed when a v1beta1 class was converted to v1. A note, or from `check` a warning",
        "v1beta1-ubuntu": "v1 has no `amiFamily: Ubuntu`",
        "wrong-type": "A value has the wrong type, such as text in place of a map",
    },
    "Choosing images": {
        "al2-end-of-life": "The image is AL2, and the cluster is newer than 1.32",
        "architecture-missing": "One architecture has no usable image, though another has",
        "aws-incomplete-reply": "SSM's reply left a parameter out",
        "cluster-missing": "There is no EKS cluster of that name",
        "deprecated": "The image is deprecated: an error under `includeDeprecated: false`, else a warning",
        "deprecated-soon": "The image will be deprecated within 30 days",
        "excluded": ("The image is in `exclude`, or is a copy of one that is (`excluded-copy` waives the second)"),
        "family": (
            "The image is of another family or operating system than `amiFamily`, or a rollback would cross a change "
            "of family"
        ),
        "image-not-allowed": "The image fails the account's Allowed AMIs criteria, which are in audit mode",
        "image-unavailable": "An image is not visible to the account, or cannot launch",
        "invalid-release": "What was given is not a release of the class's family",
        "key-pair-missing": "There is no key pair of that name",
        "kubernetes-skew": (
            "The kubelet is newer than the cluster or over three minor versions older (an error), or older (a warning)"
        ),
        "kubernetes-version-missing": "An alias or `{kubernetesVersion}` needs the Kubernetes version",
        "lineage-unread": (
            "The region that an image was copied from did not answer, so it may be a copy of an excluded image"
        ),
        "mixed-builds": (
            "No build is usable for every architecture (an error), or one has held the other back for over 30 days (a "
            "warning)"
        ),
        "mixed-families": "The terms match images of several families",
        "mixed-variants": "The terms match images of several variants",
        "no-kubelet": "The image is known to have no kubelet, such as an image for ECS",
        "no-match": "No usable image matches the terms",
        "not-checked": "Note under `resolve --explain`: a check that could not be made",
        "not-published": (
            "AWS has no such image for this release, Kubernetes version and region. From `check`, a warning if "
            "Karpenter still finds other images"
        ),
        "parameter-missing": "The SSM parameter, version or label does not exist",
        "parameter-not-an-id": "The parameter holds no AMI id, or is a SecureString",
        "parameter-region": "A parameter's ARN is in another region",
        "pin-damaged": "The pin disagrees with itself or with EC2",
        "pin-missing": "The class has no pin, and pins are required, or it floats in a later wave",
        "pin-stale": "The pin was made for other selectors, another region or another Kubernetes version",
        "release-needs-alias": "A release was given for a class that has no alias",
        "release-unknown": "The class has `emit: alias`, but its images' names have no release",
        "search-too-wide": "A search had not ended after 1,000 pages",
        "stepped-back": "Note: an earlier release or build was taken, and why",
        "term-unmatched": "One of several terms matches no image",
        "term-unused": "Note: another term's image won over the one that an id or a parameter names",
        "unknown-placeholder": "A term has braces that are neither `{region}` nor `{kubernetesVersion}`",
        "windows-expiry": "AWS makes its Windows images private after four months, and this one within 30 days",
        "wrong-variant": "A named image is not of the class's `variant`",
    },
    "User data and launch templates": {
        "admin-container-off": "`keyName` needs the admin container, which the user data turns off",
        "admin-container-on": "`keyName` turns on Bottlerocket's admin container (a note)",
        "admin-data-unreadable": "The key cannot be added to the admin container's user data",
        "bottlerocket-settings": (
            "A Bottlerocket setting has the wrong type, is dropped or overruled, or is missing for `key_name`"
        ),
        "bottlerocket-too-old": "Identity labels need Bottlerocket v1.34.0",
        "cluster-not-ready": "The EKS cluster has no endpoint, certificate or service range yet",
        "experimental-on-windows": "The key and label scripts have never run on Windows (a note)",
        "foreign-encryption": "The image is encrypted and another account's, and access to its KMS key is not checked",
        "invalid-cluster-details": "EKS gave a name, endpoint, certificate or range that cannot go into a bootstrap",
        "invalid-label-key": "A kubelet may not set this identity label, or both have one key",
        "invalid-public-key": "The key pair's public key is not in OpenSSH format",
        "karpenter-boundary": "A line of the user data is Karpenter's MIME boundary",
        "malformed-mime": "The user data's MIME cannot be read",
        "malformed-node-config": "nodeadm cannot read a NodeConfig",
        "malformed-toml": "The user data's TOML cannot be read",
        "merge-conflict": "A file or the user data has git's conflict markers",
        "metadata-endpoint-off": "`metadataOptions.httpEndpoint` is disabled, so nodes could not read their user data",
        "powershell-tags": "`<powershell>` tags are surplus, missing or unclosed",
        "standard-variant": "Note: of an alias's variants, a launch template takes the standard image",
        "taken-for-node-config": "Karpenter would take a script or cloud-config for a NodeConfig",
        "template-architecture": "A launch template needs `architecture`, or there is no image for it",
        "template-argument": ("An argument of `NodeLaunchTemplate` is unknown, ill-typed, reserved or without effect"),
        "template-region": "The template and its images are in two regions",
        "template-without-cluster": "The template has neither a cluster nor its own bootstrap",
        "unused-volume": "The volume that was made larger is not the one that pods use",
        "user-data-family": (
            "A part of the user data would never run, or would break the family's bootstrap. The fact `reason` says "
            "which"
        ),
        "user-data-file": "The user data's file is empty, or has bare CR line ends",
        "user-data-format": "`userDataFormat` is missing, unknown or does not fit the family",
        "user-data-not-mergeable": "Nothing can be added to this user data as it is written",
        "user-data-not-utf8": "The user data is not UTF-8",
        "user-data-os": (
            "The key, labels or bootstrap were not written for the image's OS, or its Bottlerocket release is unknown"
        ),
        "user-data-too-large": "The user data is over EC2's limit of 16,384 bytes",
        "volume-size": "A volume is smaller than the image's snapshot. Karpenter's default volumes count too",
        "wrong-user-data-format": "The user data is in another family's format",
    },
    "Files": {
        "config-too-large": "An edit would grow the stack's config past what Pulumi can pass to a program",
        "duplicate-key": "A YAML or JSON file has one key twice, or two classes of one name",
        "file-changed": "A file changed between a command's reading and its writing, so nothing was written",
        "file-missing": (
            "A file that a setting names does not exist, or a deployed class's manifest is not in the working tree"
        ),
        "file-not-utf8": "A file is not UTF-8 text",
        "file-read-only": "A stack file or manifest that would change is read-only",
        "file-too-large": "A file is past a limit of size, depth or aliases",
        "file-unreadable": "A path is a folder, is not valid, or may not be read",
        "file-unwritable": "A file cannot be written or deleted",
        "format-too-new": "State or an owner file comes from a newer release",
        "key-needs-quotes": "Pulumi reads an unquoted key, such as `007`, under another name",
        "manifest-foreign": "A file in a manifest's place holds something that this stack did not write",
        "manifest-invalid": "A `ManifestFile`'s path or manifest is not usable",
        "manifest-kept": (
            "Warning: a deletion left a file that is not this stack's, or `render` kept one that an update may keep"
        ),
        "manifest-left-behind": "Warning: a manifest's owner file names this stack, which no longer has the class",
        "manifest-two-owners": "Another stack writes this file, or nothing shows that this one did",
        "owner-file-damaged": "A manifest's owner file names no owner",
        "plaintext-secret": "A manifest file would hold a secret, and `allowPlaintextSecrets` is not set",
        "stack-file-invalid": "A stack file has the wrong shape, or holds its pins or classes as one secret",
        "stack-file-locked": "Another command is editing the stack file",
        "stack-file-uneditable": "Anchors or an unusual layout keep a stack file from being edited safely",
        "yaml-invalid": "A file is not valid YAML",
    },
    "Commands": {
        "cluster-not-read": "Note: the source of a promotion is linked to no cluster",
        "file-diverged": (
            "A manifest is not what state has, or what the settings give, or the checkout lacks the commit that "
            "deployed the images. `adopt`: a hand-written manifest differs from the live class"
        ),
        "floats": "Note: the class has no pin, so its images may change at the next deployment",
        "follows": "Note: the class takes its images from an `AmiSelection`, whose pin holds it",
        "git-failed": "git failed, or this is no repository, or the deploy branch could not be fetched",
        "last-update-moved-no-image": "`rollback` was given no class, and the last deployment changed no image",
        "left-alone": "Note: the classes that the command did not change",
        "namespace-typo": "A config key's namespace is a near miss of `nodeclass`",
        "never-ran": "The source has not run the release that was named",
        "no-classes": "The program declares no class",
        "no-counterpart": "The target can see neither the source's image nor a copy of it",
        "no-earlier-images": "There is nothing to roll back to",
        "no-file": "The class has no manifest file, so nothing was rendered",
        "no-project": "There is no Pulumi project here or above",
        "no-such-class": (
            "The stack has no class of that name. As a wait in waves: the class may have been renamed in the wave "
            "before"
        ),
        "no-such-pin": "The class has no pin to remove",
        "no-such-stack": "The stack, or its file, does not exist",
        "not-compared": "Note: an object of a new class's name may exist already",
        "not-deployed": "The stack has not deployed that class, or any",
        "not-soaked": "The source has not run the images for `--min-soak`, or for its wave's `soak`",
        "other-project": "The stack belongs to another project",
        "outside-repository": "A path leads out of the repository",
        "passed-over": "Note: which images were skipped, and why",
        "pin-left-behind": "A class was renamed, and its pin was not",
        "pin-overrides-terms": "Note: the target's alias, id or parameter names other images than its new pin",
        "pin-unused": "A pin's class does not exist",
        "pins-not-read": "The stack would not read the pin from its file",
        "pulumi-failed": "Pulumi failed, or the program did, or a program could not read its stack's state",
        "render-needs-program": "More than the images would change in a manifest, so it needs `nodeclass render`",
        "source-is-output": "`fromFile` names a manifest that this stack writes",
        "tool-missing": "`pulumi` or `git` cannot be run",
        "unchecked": "Note: the program was not run, so settings in code are as last deployed",
        "images-unchecked": "AWS was not asked whether the images can still launch",
        "unrecorded-delivery": "No finished update recorded the images that are rolled back from",
        "update-will-fail": "Another problem would fail the deployment of this rollback",
        "used-twice": "Two resources have one name, file or parameter",
        "config-only": (
            "`nodeclass:configOnly` is set, and the program declares a class, selection or manifest in code, or "
            "changes one"
        ),
        "provider-python": (
            "Pulumi would run the resources' providers with another Python than the program's, which lacks this package"
        ),
        "extra-missing": (
            "`applyToCluster` or `NodeLaunchTemplate` lacks the extra `kubernetes` or `aws`, or its package is too old"
        ),
        "value-unknown": (
            "A value that the command needs comes only with the update, or is a secret or an ESC "
            "value that could not be read"
        ),
    },
    "The fleet": {
        "ambiguous-name": (
            "`--from` or `--to` is a stack of this project, and the name of another environment. For `check`, several"
            " classes share a name and cannot be paired. Or several Pulumi Cloud organisations have a stack of this "
            "name"
        ),
        "block-unseen": "Deployments from an environment's folder do not find the fleet file, and so ignore its blocks",
        "blocked": (
            "The fleet file blocks the image. Nothing waives this. In `rollout`, the class is on it, or is leaving it. "
            "After `unblock`, another fleet file still has the block"
        ),
        "fleet-file-exists": "`init` would overwrite a file",
        "fleet-file-missing": (
            "The command needs a fleet file, or `NODECLASS_FLEET` names none, or a fleet file has almost the right name"
        ),
        "fleet-file-uneditable": "Anchors or an unusual layout keep `blocked` from being edited safely",
        "no-such-environment": "The fleet file has no environment of that name",
        "not-blocked": "`unblock` found no such entry",
        "not-in-fleet": "Projects or stacks that the fleet file does not list were left out",
        "several-environments": "A name matches several environments where one is needed",
        "waves-invalid": (
            "An environment is in two waves, or no wave follows another. As a warning: a wave's setting does nothing"
        ),
    },
    "Packages": {
        "packages-unknown": "Neither release notes nor a package list give an image's packages",
        "advisories-unknown": (
            "The advisory feeds could not be read in full, so what an image is exposed to is not known"
        ),
        "no-advisory": "No feed has the id that `--advisory` names",
        "package-list-invalid": "A package list cannot be read. It is the `cause` of a `packages-unknown`",
        "package-not-listed": "No image lists the package that `--package` names",
        "withdrawal-unknown": "The release notes could not show whether AWS has withdrawn a release",
    },
    "The cluster": {
        "adopted-from-stack": "`adopt`: another stack may still deliver the class",
        "already-drifted": "`adopt`: some nodes have already drifted from the cluster's class",
        "budget-unreadable": "Karpenter cannot read a budget, and disrupts nothing in its pool",
        "budget-used-up": "Nodes that are not Ready use up the disruption budget, so none is replaced",
        "budget-window": "A scheduled disruption budget is zero now",
        "budget-zero": "A disruption budget is always zero",
        "claim-stranded": "A node never initialized, so Karpenter never replaces it. Delete its NodeClaim",
        "claims-not-judged": "`nodes` or `rollout` cannot tell current from outdated for a class's nodes",
        "class-file-exists": "`adopt`: the class's file would overwrite another",
        "class-missing": "The cluster has no such EC2NodeClass",
        "class-name-taken": "`adopt`: the stack uses that name for something else",
        "class-not-ready": "The EC2NodeClass is not Ready, so Karpenter launches no node from it",
        "class-unobserved": "Karpenter has not yet observed the class's latest spec",
        "classes-not-read": (
            "`adopt`: the stack would not read its classes from its file, or its program does not write them"
        ),
        "cluster-credentials": "The credential command failed, or the API server refused its result",
        "cluster-denied": "A list or a patch is not allowed",
        "cluster-error": "The API server answered with an error, or the server is not a Kubernetes API server",
        "cluster-mismatch": "The Kubernetes provider leads to another cluster than `nodeclass:kubeContext`",
        "cluster-not-linked": "The command needs a cluster, and the stack names none",
        "cluster-not-named": "`applyToCluster` has no context or kubeconfig to go by, or a provider that names none",
        "cluster-unreachable": "The API server did not answer",
        "pool-has-no-image": "The class has no image for any architecture that a NodePool allows",
        "node-updated-in-place": "A Bottlerocket node runs another release than its image has",
        "drift-loop": "New nodes drift as soon as they launch, so they are replaced again and again",
        "disruption-blocked": "Karpenter's events say that it cannot replace a node, as when its pods fit nowhere else",
        "context-missing": "The kubeconfig has no such context",
        "drain-forced": "The NodePool has a `terminationGracePeriod`, after which protected pods are evicted too",
        "engine-too-old": "`nodeclass:kubeContext` alone directs `applyToCluster` only on Pulumi 3.182 or later",
        "image-not-held-back": "A zero budget does not stop new or expired nodes from getting the new image",
        "image-untried": "Some of the promoted images ran on no Ready node",
        "karpenter-missing": "The cluster does not serve Karpenter's v1 kinds",
        "kubeconfig-invalid": "The kubeconfig is damaged, or names no server",
        "kubeconfig-missing": "No kubeconfig was found",
        "label-failed": "`nodes --label` could not patch some nodes",
        "launch-failed": "A NodeClaim's instance could not be launched",
        "live-images-differ": "The live class has other images than were deployed",
        "live-settings-differ": "The live class has other node settings than were deployed",
        "no-live-classes": "The cluster has no EC2NodeClass",
        "node-do-not-disrupt": "A node has the annotation `karpenter.sh/do-not-disrupt`",
        "node-not-initialized": "A NodeClaim is not initialized after `--node-timeout`",
        "node-not-ready": "An initialized node on the class's images is not Ready",
        "nodes-never-joined": "NodeClaims timed out before their nodes registered",
        "object-used-twice": "Two classes apply one `metadata.name` to one cluster",
        "other-kubernetes-version": "`adopt`: the live images are for another version than the stack's",
        "pdb-blocks": "A PodDisruptionBudget allows no eviction",
        "pdb-overlap": "A pod has several PodDisruptionBudgets, so it cannot be evicted",
        "pod-do-not-disrupt": "A pod has the annotation `karpenter.sh/do-not-disrupt`",
        "pool-at-limit": "A static NodePool has no room for a replacement under `limits.nodes`",
        "rollback-will-stall": "Broken nodes use up the disruption budget, so a rollback would replace none",
        "snapshot-invalid": (
            "The file is no snapshot, is damaged, or is of a later format, or is of another "
            "context than the environment's"
        ),
        "snapshot-stale": "The snapshot is too old, or from the future, or from before the deployment",
        "user-data-copied": "`adopt`: the class's file holds user data in plain text",
        "would-drift": (
            "`adopt`: our manifest, or rendering another, would replace nodes. With `--float`, a warning that a class"
            " keeps its pin"
        ),
    },
    "AWS, publishing and Terraform": {
        "access-denied": "IAM denied a call, or a role could not be assumed",
        "account-not-allowed": "The account is in `forbiddenAccountIds`, or not in `allowedAccountIds`",
        "aws-refused": "AWS refused a call for another reason, which it names",
        "aws-setting-not-followed": "An `aws:` setting must be given through the environment instead",
        "aws-settings": "An endpoint, region or CA bundle cannot be used",
        "aws-throttled": "AWS throttled a call on every attempt",
        "aws-unreachable": "AWS or the proxy did not answer, or failed",
        "explicit-aws-provider": "A resource has an `aws.Provider`, and does not repeat its region and credentials",
        "explicit-provider": "A program has made a provider of the plugin's package",
        "image-not-stored": "SSM accepted an image and never stored it",
        "label-refused": "SSM refused a label",
        "no-credentials": "AWS credentials are missing, expired or rejected, or the profile does not exist",
        "no-image-to-publish": "An `SsmAlias` has neither `image_id` nor a map of labels",
        "no-region": "No AWS region is set",
        "no-such-type": "The plugin has no such resource or function, or cannot import it",
        "parameter-foreign": "The parameter exists, and this stack did not create it",
        "parameter-full": "The parameter has 100 versions, and the oldest has a label",
        "parameter-other-writer": "Something else wrote the parameter during the update",
        "parameter-tier": "The parameter cannot go back to the standard tier",
        "parameter-type": "The parameter is a `SecureString` or a `StringList`",
        "plugin-cannot-start": (
            "A plugin lacks a shell, a writable folder, the `terraform` extra or a recent `pulumi` package"
        ),
        "plugin-version": (
            "The command and the Terraform provider are of different releases, or a newer release wrote the state"
        ),
        "provider-setting-unknown": "A setting of the Terraform provider is not known until apply",
        "wrong-account": "The credentials are not for the account that state records",
        "replaces-nodes": "A Terraform plan replaces nodes, or may",
        "record-damaged": "State has a record or a history of a class that this tool did not make",
        "no-deployment": "No `nodeclass_deployment` takes a class's record, or a plan has none at all",
        "moved-block-missing": "A plan would destroy a class and create it again at another address",
        "not-a-plan": "`--plan` was given something other than what `show -json` prints of a plan",
        "plan-failed": "`--plan` was given a plan that failed",
        "init-needed": "The root module needs `init`",
        "state-locked": "Another run holds the workspace's state lock",
        "no-such-workspace": "The root module has no such workspace",
        "terraform-failed": "`tofu` or `terraform` failed",
        "pins-file-invalid": (
            "A `pinsFile` is not JSON with a map under `pins`, or is named `*.auto.tfvars.json` and lies outside the "
            "root module"
        ),
        "no-pins-file": "The environment has no `pinsFile` to write to",
        "pin-not-wired": "A data source is not given the pin that the `pinsFile` has",
    },
    "Refusals that `--allow` lifts": _REFUSALS,
    "Risks that a review names": {
        "removed": "The class is removed",
        "unpinned": "The pin is removed, so the class floats",
        "delivery-change": "A manifest moves, or is no longer delivered",
        "history-lost": "The class loses its history, so it cannot be rolled back and its soak starts again",
        "advisory-returns": (
            "The new images lack a security fix that the old ones have. `pin`, `rollback` and `block` warn of it too"
        ),
        "owner-change": "An image comes from another account",
        "family-change": "The family changes",
        "variant-change": "The variant changes",
        "dropped-architecture": "An architecture loses its image",
        "withdrawn": "AWS withdrew the new release",
        "package-downgrade": "A package goes back to an older version",
        "package-major": "A package moves to another major version",
        "may-replace-nodes": "A change that may replace nodes, depending on the cluster",
    },
}

CODES = {code: meaning for section in SECTIONS.values() for code, meaning in section.items()}

ON_HOLD = "on-hold"
LIFTABLE = tuple(_REFUSALS)
"""The refusals of a promotion that `--allow` lifts. A block, `exclude` and the soak are the user's own words."""
LIFTABLE_BY_A_WAVE = tuple(code for code in LIFTABLE if code != ON_HOLD)
"""A hold is lifted for one promotion at a time. In a wave's `allow` it would undo that wave's own `hold`."""
