"""Advisory feeds and Bottlerocket's source files in AWS's formats, from plain data. All of it is made up."""

import json

from nodeclass_provider.adapters.feeds.release_notes import ReleaseNotes
from nodeclass_provider.adapters.feeds.source import Packages
from nodeclass_provider.stored.images import ImageRecord
from tests.support.notes import name_of


def update(advisory_id, cves, fixes, *, severity="Important", issued="2026-10-15 09:00", kit=None):
    references = [f'<reference href="https://example.test/{cve}" id="{cve}" type="cve" />' for cve in cves]
    if kit:
        link = f"https://example.test/bottlerocket-{kit[0]}-kit/blob/develop/advisories/{kit[1]}/{advisory_id}.toml"
        references.append(f'<reference href="{link}" id="{advisory_id}" type="brsa" />')
    packages = [
        '<package name="{}" version="{}" release="{}" epoch="1" arch="{}" />'.format(name, *build.split("-"), cpu)
        for cpu in ("x86_64", "aarch64")
        for name, build in fixes.items()
    ]
    head = f'<id>{advisory_id}</id><issued date="{issued}" /><severity>{severity}</severity>'
    body = (
        f"<references>{''.join(references)}</references><pkglist><collection>{''.join(packages)}</collection></pkglist>"
    )
    return f'<update type="security">{head}{body}</update>\n'


def feed(*updates):
    return f'<?xml version="1.0" ?>\n<updates>{"".join(updates)}</updates>'


def variables(folder, entries, *updates):
    """Write release notes and a folder of feeds, and return the variables that name them."""
    (folder / "feeds").mkdir(exist_ok=True)
    (folder / "feeds/all.xml").write_text(feed(*updates))
    (folder / "notes.md").write_text("".join(entries), encoding="utf-8")
    return {"NODECLASS_RELEASE_NOTES": str(folder / "notes.md"), "NODECLASS_ADVISORIES": str(folder / "feeds")}


def source_with(folder, entries, *updates):
    return Packages([folder], ReleaseNotes(variables(folder, entries, *updates)))


def add_bottlerocket(folder, release, included, **kits):
    tag = folder / "feeds/bottlerocket" / release
    (tag / "variants/aws-k8s-1.33").mkdir(parents=True)
    tables = [f'[[kit]]\nname = "bottlerocket-{name}-kit"\nversion = "{version}"\n' for name, version in kits.items()]
    (tag / "Twoliter.toml").write_text("".join(tables))
    if included:
        text = f"[package.metadata.build-variant]\nincluded-packages = {json.dumps(included)}\n"
        (tag / "variants/aws-k8s-1.33/Cargo.toml").write_text(text)


def image(release, kind="x86_64-standard"):
    name = f"bottlerocket-aws-k8s-1.33-x86_64-{release}-0123abcd" if "." in release else name_of(release, kind)
    return ImageRecord(id="", name=name)
