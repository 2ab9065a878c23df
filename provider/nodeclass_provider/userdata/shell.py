"""The bash that runs on Linux nodes. Every script exits 0, since a node without labels beats no node.

AL2 has bash 4.2. Keys and label keys go in unescaped: validation leaves no character in them that bash acts on.
"""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.userdata.labels import Label
from nodeclass_provider.userdata.request import SIGNATURE, marker

# A bad label value makes the kubelet exit, hence the pattern. In the C locale its ranges hold only ASCII.
_READ_METADATA = r"""export LC_ALL=C
skip() { echo "pulumi-nodeclass: no identity labels: $1" >&2; exit 0; }
imds() { curl -fgs --noproxy '*' -m 2 "$@"; }
get() {
  for pause in 0 1 2; do
    sleep "$pause"
    for url in 'http://169.254.169.254' 'http://[fd00:ec2::254]'; do
      token=$(imds -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$url/latest/api/token") &&
        id=$(imds -H "X-aws-ec2-metadata-token: $token" "$url/latest/meta-data/$1") &&
        [[ $id =~ ^$2-[0-9a-f]{8,32}$ ]] && echo "$id" && return
    done
  done
  return 1
}
"""


def opening(job: str) -> str:
    """Return the first two lines of our script for this job, by which a later merge recognises it."""
    return f"#!/bin/bash\n{marker(job)}\n"


def key_script(authorized_key: str, user: str) -> str:
    """Return a script that adds the key to the user's `authorized_keys`."""
    # The key is written after a newline, in case the file's last line lacks one.
    return rf"""{opening("key")}trap 'echo "{SIGNATURE}: the SSH key was not installed" >&2; exit 0' ERR
key='{authorized_key}'
dir=/home/{user}/.ssh
file=$dir/authorized_keys
[ -d "$dir" ] || mkdir "$dir"
grep -qsxF "$key" "$file" || printf '\n%s\n' "$key" >>"$file"
chmod 700 "$dir"
chmod 600 "$file"
chown {user}: "$dir" "$file"
"""


def kubelet_unit_script(labels: Sequence[Label], units: Sequence[str]) -> str:
    """Put a `--node-labels` flag of our own right after the kubelet's path in its systemd units.

    Such flags add up, so Karpenter's and the user's stay. The documented ways cost more: a NodeConfig drop-in makes
    nodeadm rewrite files that the user's scripts edited, and KUBELET_EXTRA_ARGS replaces Karpenter's or loses to it.
    """
    flag = ",".join(f"{label.key}=${label.variable}" for label in labels)
    # An earlier flag of ours is replaced: in an image made from a node, it would come later and so win.
    earlier = ",".join(rf"{label.key}={label.prefix}-\w+" for label in labels)
    return rf"""{_read_ids(labels)}flag="--node-labels={flag}"
units=({" ".join(units)})
sed -Ei "s#^(ExecStart=\S*/kubelet)( --node-labels={earlier})? #\1 $flag #" "${{units[@]}}"
grep -qsFe "$flag" "${{units[@]}}" || skip 'found no kubelet unit to edit'
systemctl daemon-reload || skip 'systemd did not reload'
"""


def bootstrap_argument_script(labels: Sequence[Label]) -> str:
    """Give Ubuntu's bootstrap.sh a second line, which puts our flag in front of its `--kubelet-extra-args`.

    The kubelet is a snap, whose unit takes no flags, and whose settings bootstrap.sh overwrites. The line relies only
    on that option and its variable, and leaves the script in its place for the user's own edits.
    """
    flag = ",".join(f"{label.key}=${label.variable}" for label in labels)
    return rf"""{_read_ids(labels)}flag="--node-labels={flag}"
script=/etc/eks/bootstrap.sh
head -n 1 "$script" | grep -q '^#!.*bash' || skip 'found no bootstrap.sh to edit'
line="export KUBELET_EXTRA_ARGS=\"$flag \${{KUBELET_EXTRA_ARGS-}}\"; for ((nc = 1; nc < \$#; nc++)); do"
line+=" [[ \${{!nc}} != --kubelet-extra-args ]] ||"
line+=" set -- \"\${{@:1:nc}}\" \"$flag \${{*:nc+1:1}}\" \"\${{@:nc+2}}\"; done"
sed -i --follow-symlinks -e '/ # {SIGNATURE}$/d' -e "1a $line # {SIGNATURE}" "$script" || skip 'could not edit it'
"""


def apiclient_script(labels: Sequence[Label]) -> str:
    """Set the labels through Bottlerocket's API, which keeps those already there."""
    pairs = ",".join(f'"{label.key}":"\'"${label.variable}"\'"' for label in labels)
    settings = '{"kubernetes":{"node-labels":{' + pairs + "}}}"
    return f"{_read_ids(labels)}apiclient set --json '{settings}' || skip 'apiclient failed'\n"


def _read_ids(labels: Sequence[Label]) -> str:
    reads = "".join(
        f"{label.variable}=$(get {label.path} {label.prefix}) || skip 'could not read {label.path}'\n"
        for label in labels
    )
    return opening("labels") + _READ_METADATA + reads
