"""States of a class, and the findings of a comparison, in the few words that a table of cases needs."""

from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.images import Deployment, ImageRecord


def certainty(finding):
    return {"replaces-nodes": "yes", "may-replace-nodes": "maybe"}[finding.code]


def deployment(ids, at):
    """Return a turn of these images, by slot."""
    images = {slot: ImageRecord(id=image_id, name=image_id) for slot, image_id in ids.items()}
    return Deployment(images=images, first_deployed_at=at, deployed_at=at, deployed_in="test")


def deployed_class(ids, at, **more):
    return ClassState(None, object_name="general", **more).with_history([deployment(ids, at)])
