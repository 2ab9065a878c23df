"""Made-up images and changes on a fixed day, for the reports."""

from datetime import UTC, datetime, timedelta

from nodeclass_provider.commands.review_report import review_report
from nodeclass_provider.lifecycle.changes import Change, Review
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.images import ImageRecord, ImageSet

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)


def eks(release, *, architectures=("amd64", "arm64"), variant="standard", region="us-west-2", owner="602401143452"):
    created = datetime.strptime(release, "v%Y%m%d").replace(tzinfo=UTC)
    images = {
        slot: ImageRecord(
            id=f"ami-0{release[1:]}{len(variant)}{region[-1]}{index:06x}",
            name=f"amazon-eks-node-al2023-{'x86_64' if slot == 'amd64' else slot}-{variant}-1.33-{release}",
            owner=owner,
            owner_alias="amazon",
            created=created,
            deprecates=created + timedelta(days=730),
        )
        for index, slot in enumerate(architectures)
    }
    place = {"region": region, "account": "123456789012", "kubernetes_version": "1.33"}
    return ImageSet(images=images, release=release, ami_family="AL2023", variant=variant, **place)


def private(name, age_days, *, owner="111122223333", family="AL2023", days_left=None):
    image = ImageRecord(
        id=f"ami-{age_days:017x}",
        name=name,
        owner=owner,
        created=NOW - timedelta(days=age_days),
        deprecates=None if days_left is None else NOW + timedelta(days=days_left),
    )
    return ImageSet(images={"amd64": image}, ami_family=family, region="us-west-2", account="123456789012")


def review_of(changes, title="Review"):
    return review_report(title, [Review(changes, ["the program", "state"])], NOW)


def change(name, old, new, **more):
    return Change("prod", name, ClassState(old), ClassState(new, pinned=True), **more)
