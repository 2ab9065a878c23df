"""An in-memory catalogue, and short ways to fill it.

AWS's names and paths are spelt out here, not taken from the product, so that a slip in either shows.
"""

import asyncio
import hashlib
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Parameter
from nodeclass_provider.images.selection import Scope, select
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import Image

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
ACCOUNT, BUILDER, STRANGER = "123456789012", "111122223333", "999988887777"
BOTH = ("amd64", "arm64")
BUILDS = {
    "al2023": {"standard": BOTH, "nvidia": BOTH, "neuron": ("amd64",)},
    "al2": {"standard": BOTH, "nvidia": ("amd64",)},
    "bottlerocket": {"standard": BOTH, "nvidia": BOTH, "fips": BOTH},
    **{f"windows{year}": {"standard": ("amd64",), "full": ("amd64",)} for year in (2019, 2022, 2025)},
}


def id_of(*identity):
    return "ami-" + hashlib.sha256(repr(identity).encode()).hexdigest()[:17]


def image(name, age=10, *, arch="amd64", owner=ACCOUNT, deprecated_in=None, id=None, **fields):
    """`age` and `deprecated_in` are days from NOW."""
    deprecates = None if deprecated_in is None else NOW + timedelta(days=deprecated_in)
    return Image(id or id_of(name), name, arch, owner, NOW - timedelta(days=age), deprecates=deprecates, **fields)


def published_as(family, release, variant, arch, kubernetes):
    """The image's name, its release's parameter (Windows has none), and the parameter of the recommended release."""
    cpu = "x86_64" if arch == "amd64" else "arm64"
    if family.startswith("windows"):
        edition = "Core" if variant == "standard" else "Full"
        stem = f"Windows_Server-{family[-4:]}-English-{edition}-EKS_Optimized-{kubernetes}"
        return f"{stem}-{release}", None, f"/aws/service/ami-windows-latest/{stem}/image_id"
    if family == "bottlerocket":
        stem = f"aws-k8s-{kubernetes}" + ("" if variant == "standard" else f"-{variant}")
        name = f"bottlerocket-{stem}-{cpu.replace('arm64', 'aarch64')}-{release}-0a1b2c3d"
        folder = f"/aws/service/bottlerocket/{stem}/{cpu}"
        return name, f"{folder}/{release[1:]}/image_id", f"{folder}/latest/image_id"
    if family == "al2":
        flavour = "-gpu" if variant == "nvidia" else "-arm64" if arch == "arm64" else ""
        name, folder = f"amazon-eks{flavour}-node-{kubernetes}-{release}", f"amazon-linux-2{flavour}"
    else:
        name = f"amazon-eks-node-al2023-{cpu}-{variant}-{kubernetes}-{release}"
        folder = f"amazon-linux-2023/{cpu}/{variant}"
    folder = f"/aws/service/eks/optimized-ami/{kubernetes}/{folder}"
    return name, f"{folder}/{name}/image_id", f"{folder}/recommended/image_id"


class MemoryCatalogue:
    """What one account sees in one region. `asked` lists the kind of each question, in order."""

    def __init__(self, *images, region="us-west-2", account=ACCOUNT):
        self.region_name, self.account_id = region, account
        # Amazon's account differs by region.
        self.amazon = f"{int(id_of(region)[4:], 16) % 10**11 + 10**11}"
        self.held, self.tags, self.values, self.keys, self.eks = {}, {}, {}, {}, {}
        self.asked, self.abroad = [], {}
        for each in images:
            self.add(each)

    def add(self, image, tags=None):
        self.held[image.id] = image
        self.tags[image.id] = tags or {}
        return image

    def change(self, image, **fields):
        self.held[image.id] = replace(self.held[image.id], **fields)

    def put(self, name, value, type="String"):
        """`name` is the whole reference, with any ARN prefix and selector."""
        self.values[name] = Parameter(value, type)

    def publish(self, family, release, age, *, kubernetes="1.33", without=(), recommend=True, **fields):
        """Gives the images by variant and architecture. `recommend` is for all, for none, or a list of such pairs."""
        images = {}
        for variant, architectures in BUILDS[family].items():
            for arch in (arch for arch in architectures if (variant, arch) not in without):
                name, dated, recommended = published_as(family, release, variant, arch, kubernetes)
                facts = {"owner": self.amazon, "owner_alias": "amazon", "windows": dated is None, **fields}
                # Standard is the oldest by a minute, so that code which takes the newest gets a GPU image.
                days = age + (variant == "standard") / 1440
                made = images[variant, arch] = self.add(
                    image(name, days, arch=arch, id=id_of(name, self.region_name), **facts)
                )
                if dated:
                    self.put(dated, made.id)
                if recommend is True or (variant, arch) in (recommend or ()):
                    self.put(recommended, made.id)
        return images

    async def region(self):
        return self.region_name

    async def account(self):
        return self.account_id

    async def parameters(self, names):
        self.asked.append("parameters")
        return {name: self.values[name.text] for name in names if name.text in self.values}

    async def images(self, ids):
        self.asked.append("images")
        return {id_: self.held[id_] for id_ in ids if id_ in self.held}

    async def images_in(self, region, ids):
        self.asked.append("images_in")
        return {each.id: each for each in self.abroad.get(region, ()) if each.id in ids}

    async def search(self, search):
        self.asked.append("search")
        owners = {self.account_id if owner == "self" else owner for owner in search.owners}
        return [
            image
            for image in self.held.values()
            if (not owners or owners & {image.owner, image.owner_alias})
            and all(_matches(pattern, self._field(image, name)) for name, pattern in search.filters)
        ]

    async def public_keys(self, names):
        self.asked.append("public_keys")
        return {name: self.keys[name] for name in names if name in self.keys}

    async def clusters(self, names):
        self.asked.append("clusters")
        return {name: self.eks[name] for name in names if name in self.eks}

    def _field(self, image, name):
        if name.startswith("tag:"):
            return self.tags[image.id].get(name.removeprefix("tag:"))
        return {"name": image.name, "source-image-id": image.source_id}[name]


def _matches(pattern, text):
    pieces = re.findall(r"\\.|.", pattern)
    expression = "".join({"*": ".*", "?": ".?"}.get(piece) or re.escape(piece[-1]) for piece in pieces)
    return text is not None and re.fullmatch(expression, text) is not None


def settings_for(*terms, family=None, **settings):
    """A term that is plain text is an alias."""
    spec = {"amiSelectorTerms": [{"alias": term} if isinstance(term, str) else term for term in terms]}
    return validate(SelectionSettings, {"spec": spec | ({"amiFamily": family} if family else {}), **settings})


def selected(catalogue, settings, kubernetes="1.33", now=NOW, **scope):
    return asyncio.run(select(settings, Scope(catalogue, now, kubernetes, **scope)))


def refusal(catalogue, settings, **scope):
    """The error as a user reads it."""
    with pytest.raises(NodeClassError) as caught:
        selected(catalogue, settings, **scope)
    assert all(problem.hint for problem in caught.value.problems), "every problem names a next step"
    return str(caught.value)


def refused(catalogue, settings, **scope):
    """The error's problems."""
    with pytest.raises(NodeClassError) as caught:
        selected(catalogue, settings, **scope)
    assert all(problem.hint and problem.code for problem in caught.value.problems)
    return caught.value.problems


def codes(selection):
    return [notice.code for notice in selection.notices]


def names(selection):
    return {slot: record.name for slot, record in selection.images.images.items()}


def said(selection, level):
    return "\n".join(str(notice) for notice in selection.notices if notice.severity == level)
