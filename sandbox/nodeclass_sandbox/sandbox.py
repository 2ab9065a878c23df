"""The sandbox as tests and the demo use it: a running server, and the means to arrange what it holds."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

from nodeclass_sandbox import advisories, notes, releases
from nodeclass_sandbox.accounts import ACCOUNT, REGION, REGIONS
from nodeclass_sandbox.clients import client_for
from nodeclass_sandbox.cloud import Cloud
from nodeclass_sandbox.environment import child_environment
from nodeclass_sandbox.faults import Fault, Faults
from nodeclass_sandbox.seed import seeded
from nodeclass_sandbox.server import Server
from nodeclass_sandbox.services.image_writes import copy_image
from nodeclass_sandbox.services.key_pairs import made_up_public_key
from nodeclass_sandbox.services.sharing import with_permissions
from nodeclass_sandbox.services.ssm_writes import finish_validations
from nodeclass_sandbox.state import AWS, Build, Cluster, Image, Key, State, in_days
from nodeclass_sandbox.wire import AwsError, Call, Reply


class Sandbox:
    """A local AWS on a free loopback port, served from a thread of this process for the length of a ``with``."""

    def __init__(self, seed: bool = True) -> None:
        self._cloud = Cloud(seeded() if seed else State())
        self._server: Server | None = None
        self._withdrawn: set[str] = set()

    def __enter__(self) -> Self:
        self._server = Server(self._respond)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cloud.faults.release()
        if self._server:
            self._server.stop()
            self._server = None

    @property
    def url(self) -> str:
        """The endpoint of every AWS service."""
        if self._server is None:
            raise RuntimeError("The sandbox is not running: use it in a `with` statement.")
        return self._server.url

    @property
    def calls(self) -> list[Call]:
        """Every AWS request since the last reset, failed ones too. It may be cleared."""
        return self._cloud.calls

    @property
    def latency(self) -> float:
        """Seconds added to each call."""
        return self._cloud.latency

    @latency.setter
    def latency(self, seconds: float) -> None:
        self._cloud.latency = seconds

    @property
    def validation_delay(self) -> float:
        """Seconds until a value of type ``aws:ec2:image`` is stored or dropped."""
        return self._cloud.state.validation_delay

    @validation_delay.setter
    def validation_delay(self, seconds: float) -> None:
        self._cloud.state.validation_delay = seconds

    def reset(self, seed: bool = True) -> None:
        """Restores the state, and clears faults, latency and calls."""
        old, self._cloud = self._cloud, Cloud(seeded() if seed else State())
        old.faults.release()
        self._withdrawn = set()

    def inject(
        self,
        kind: str,
        *,
        action: str | None = None,
        times: int | None = None,
        name: str | None = None,
        seconds: float = 120.0,
    ) -> None:
        """Fails ``times`` calls, or all. ``name`` spares calls without that parameter; ``seconds`` bounds a hang."""
        self._cloud.faults.add(Fault(kind, action, times, name, seconds))

    def clear_faults(self) -> None:
        """Ends every fault that was injected."""
        old, self._cloud.faults = self._cloud.faults, Faults()
        old.release()

    def env(self, home: Path, account: str = ACCOUNT, region: str | None = REGION) -> dict[str, str]:
        """A whole environment for a child process. Pulumi's state and every config file lie under ``home``."""
        return child_environment(self.url, home, account, region)

    def client(self, service: str, account: str = ACCOUNT, region: str = REGION) -> Any:
        """A boto3 client. It does not retry, so that a fault shows as it was sent."""
        return client_for(self.url, service, account, region)

    def add_image(
        self,
        name: str,
        *,
        architecture: str = "x86_64",
        owner: str = ACCOUNT,
        region: str = REGION,
        age_days: float = 10.0,
        deprecated_in_days: float | None = None,
        state: str = "available",
        tags: Mapping[str, str] | None = None,
        public: bool = False,
        shared_with: Iterable[str] = (),
        image_id: str | None = None,
        volumes: Mapping[str, int] | None = None,
        encrypted: bool = False,
        platform: str | None = None,
        copied_from: tuple[str, str] | None = None,
        owner_alias: str | None = None,
    ) -> str:
        """Gives the image's id. ``volumes`` are GiB by device, root first; ``copied_from`` is an id and a region."""
        with self._state() as held:
            image = Image(
                id=image_id or held.unused_image_id(region, owner, name),
                name=name,
                owner=owner,
                region=region,
                created=in_days(-age_days),
                architecture=architecture,
                state=state,
                deprecated=None if deprecated_in_days is None else in_days(deprecated_in_days),
                public=public,
                shared_with=tuple(shared_with),
                tags={owner: dict(tags or {})},
                volumes=tuple((volumes or {"/dev/xvda": 20}).items()),
                encrypted=encrypted,
                platform=platform,
                copied_from=copied_from,
                owner_alias=owner_alias,
            )
            return held.put_image(image)

    def update_image(
        self,
        image_id: str,
        *,
        state: str | EllipsisType = ...,
        deprecated_in_days: float | EllipsisType | None = ...,
        shared_with: Iterable[str] | EllipsisType = ...,
        public: bool | EllipsisType = ...,
    ) -> None:
        """Changes what is given, and leaves the rest of the image as it is."""
        given: dict[str, Any] = {"state": state, "public": public}
        if not isinstance(deprecated_in_days, EllipsisType):
            given["deprecated"] = None if deprecated_in_days is None else in_days(deprecated_in_days)
        if not isinstance(shared_with, EllipsisType):
            given["shared_with"] = tuple(shared_with)
        changes = {field: value for field, value in given.items() if value is not ...}
        with self._state() as held:
            for image in _with_id(held, image_id):
                held.put_image(replace(image, **changes))

    def share_image(self, image_id: str, *accounts: str) -> None:
        """Adds to those who can see it. They get none of its tags but those under ``ec2:SharedTag/``."""
        with self._state() as held, _as_value_error():
            for image in _with_id(held, image_id):
                held.put_image(with_permissions(image, list(accounts), []))

    def copy_image(
        self, image_id: str, *, account: str | None = None, region: str | None = None, name: str | None = None
    ) -> str:
        """Gives the id of a copy that has no tags, is shared with nobody, and names its source.

        ``account`` must be able to see the image. What is left out is as on the source.
        """
        with self._state() as held, _as_value_error():
            source = _with_id(held, image_id)[0]
            params = {"SourceImageId": image_id, "SourceRegion": source.region, "Name": name or source.name}
            call = Call("ec2", "CopyImage", account or source.owner, region or source.region, params)
            return str(copy_image(held, call)["imageId"])

    def remove_image(self, image_id: str) -> None:
        """Deregisters an image."""
        with self._state() as held:
            for image in _with_id(held, image_id):
                del held.images[image.region][image_id]

    def put_parameter(
        self,
        name: str,
        value: str,
        *,
        account: str = ACCOUNT,
        region: str = REGION,
        labels: Iterable[str] = (),
        shared_with: Iterable[str] = (),
        type: str = "String",
    ) -> str:
        """Stores a new version at once, unvalidated, and gives the ARN. Names under /aws/service/ are public."""
        with self._state() as held:
            parameter = held.put_value(_parameter_key(account, region, name), value)
            readers = (*parameter.shared_with, *shared_with)
            parameter = replace(
                parameter, type=type, shared_with=readers, tier="Advanced" if readers else parameter.tier
            )
            held.parameters[parameter.key] = parameter.with_labels(parameter.versions[-1].number, tuple(labels))
            return parameter.arn

    def remove_parameter(self, name: str, *, account: str = ACCOUNT, region: str = REGION) -> None:
        """Deletes a parameter with all its versions."""
        with self._state() as held:
            del held.parameters[_parameter_key(account, region, name)]

    def add_key_pair(
        self, name: str, public_key: str | None = None, *, account: str = ACCOUNT, region: str = REGION
    ) -> str:
        """Adds a key pair, and gives its public key."""
        with self._state() as held:
            key = account, region, name
            held.public_keys[key] = public_key or made_up_public_key(key)
            return held.public_keys[key]

    def add_cluster(
        self, name: str, version: str, *, account: str = ACCOUNT, region: str = REGION, ip_family: str = "ipv4"
    ) -> None:
        """Adds an EKS cluster of this Kubernetes version."""
        with self._state() as held:
            held.clusters[account, region, name] = Cluster(version, in_days(0), ip_family)

    def publish_release(
        self,
        family: str,
        release: str | None = None,
        *,
        age_days: float = 0.0,
        regions: Iterable[str] = REGIONS,
        kubernetes: Iterable[str] | None = None,
        recommend: bool = True,
    ) -> str:
        """Publishes every variant and architecture, and gives the release: by default the next free name."""
        with self._state() as held:
            return releases.publish(
                held, family, release, age_days=age_days, regions=regions, kubernetes=kubernetes, recommended=recommend
            )

    def recommend(self, family: str, release: str, *, regions: Iterable[str] | None = None) -> None:
        """Makes a release the one that AWS recommends: by default in every region that has it."""
        with self._state() as held:
            releases.recommend(held, family, release, regions)

    def withdraw_release(self, release: str) -> None:
        """Marks it as recalled in the release notes. Its images and parameters stay, as on AWS."""
        self._withdrawn.add(release)

    def releases(self, family: str, region: str = REGION) -> list[str]:
        """Gives a family's releases, oldest first."""
        with self._state() as held:
            return releases.published(held, family, region)

    def release_image(
        self,
        family: str,
        release: str,
        *,
        architecture: str = "x86_64",
        variant: str = "standard",
        kubernetes: str = "1.33",
        region: str = REGION,
    ) -> str:
        """Gives the id of one of a release's images."""
        with self._state() as held:
            return releases.image_of(held, family, Build(release, kubernetes, architecture, variant), region)

    def _respond(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if method == "GET" and target.startswith(advisories.PATH):
            with self._state() as held:
                file = advisories.document(held, target.removeprefix(advisories.PATH))
            return Reply(200 if file else 404, {}, file or b"")
        if (method, target) != ("GET", notes.PATH):
            return self._cloud.respond(method, target, headers, body)
        with self._state() as held:
            text = notes.changelog(held, self._withdrawn)
        return Reply(200, {"Content-Type": "text/plain; charset=utf-8"}, text.encode())

    @contextmanager
    def _state(self) -> Iterator[State]:
        cloud = self._cloud
        with cloud.lock:
            finish_validations(cloud.state)
            yield cloud.state


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except AwsError as error:
        raise ValueError(error.message) from None


def _parameter_key(account: str, region: str, name: str) -> Key:
    return AWS if name.startswith("/aws/service/") else account, region, name


def _with_id(state: State, image_id: str) -> list[Image]:
    found = [images[image_id] for images in state.images.values() if image_id in images]
    if not found:
        raise LookupError(f"The sandbox has no image {image_id}.")
    return found
