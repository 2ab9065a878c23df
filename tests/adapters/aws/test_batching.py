"""Few calls for many classes, side by side, with no class harmed by another."""

import asyncio
import threading
from datetime import date, timedelta

import pytest
from botocore.client import BaseClient
from botocore.session import Session

from nodeclass_provider.stored.pins import Pin
from tests.adapters.aws.runs import calls_of, connect, counted, error_text, finish, ids, run, select_each
from tests.support.catalogue import settings_for


def classes_with_a_parameter_each(sandbox, count):
    images = [sandbox.add_image(f"class-{number}") for number in range(count)]
    for number, image_id in enumerate(images):
        sandbox.put_parameter(f"/class/{number}", image_id)
    return images, [settings_for({"ssmParameter": f"/class/{number}"}) for number in range(count)]


@pytest.mark.parametrize(
    ("count", "reads", "look_ups"), [(10, 1, 1), (11, 2, 1), (50, 5, 1), (201, 21, 2), (500, 50, 3)]
)
def test_classes_share_calls_of_ten_parameters_and_200_images(sandbox, count, reads, look_ups):
    images, classes = classes_with_a_parameter_each(sandbox, count)
    assert [ids(selection) for selection in run(*classes)] == [[image_id] for image_id in images]
    assert counted(sandbox) == {"GetCallerIdentity": 1, "GetParameters": reads, "DescribeImages": look_ups}


def test_fifty_classes_on_one_alias_cost_what_one_does(sandbox):
    selections = run(*[settings_for("al2023@latest")] * 50, cluster_name="prod")
    assert len({tuple(ids(selection)) for selection in selections}) == 1
    assert counted(sandbox) == {"GetCallerIdentity": 1, "DescribeCluster": 1, "GetParameters": 1, "DescribeImages": 1}


def test_pinned_classes_need_no_ssm(sandbox):
    settings = settings_for("al2023@latest")
    (floating,) = run(settings)
    sandbox.calls.clear()
    pin = Pin.of(floating.images, settings.selectors).to_plain()
    assert {tuple(ids(each)) for each in run(*[settings] * 50, kubernetes_version="1.33", pin=pin)} == {
        (*ids(floating),)
    }
    assert counted(sandbox) == {"GetCallerIdentity": 1, "DescribeImages": 1}


def test_nothing_is_read_twice_in_a_run_and_nothing_is_kept_for_the_next(sandbox):
    classes = [settings_for(term) for term in ("al2023@latest", {"name": "worker-*"}, {"ssmParameter": "/absent"})]

    async def twice(catalogue):
        first = await select_each(classes, catalogue)
        sandbox.publish_release("al2023")
        sandbox.calls.clear()
        return first, await select_each(classes, catalogue)

    first, second = finish(twice(connect()))
    assert sandbox.calls == []
    assert ids(first[0]) == ids(second[0]) != ids(*run(classes[0]))


def test_stepping_back_through_300_releases_takes_a_handful_of_calls(sandbox):
    sandbox.reset(seed=False)
    releases = {age: f"v{date(2026, 12, 1) - timedelta(days=age):%Y%m%d}" for age in range(300)}
    for age, release in releases.items():
        where = {"regions": ["us-west-2"], "kubernetes": ["1.33"]}
        sandbox.publish_release("al2023", release, age_days=age + 0.5, recommend=age == 0, **where)
    (selection,) = run(settings_for("al2023@latest", minimumAge="298d"))
    assert selection.images.release == releases[298]
    assert counted(sandbox) == {"GetCallerIdentity": 1, "GetParameters": 2, "DescribeImages": 3}


def test_one_denied_name_in_a_batch_blames_only_its_class(sandbox):
    images, classes = classes_with_a_parameter_each(sandbox, 12)
    sandbox.inject("deny", name="/class/3")
    results = run(*classes)
    assert "cannot read /class/3: access denied to ssm:GetParameters" in error_text(results.pop(3))
    assert [ids(selection) for selection in results] == [[each] for each in images[:3] + images[4:]]


@pytest.mark.parametrize(
    "term",
    [
        {"id": "ami-1"},
        {"id": "ami-0123456789abcdef0"},
        {"ssmParameter": "/absent"},
        {"ssmParameter": "/aws/service/typo/image_id"},
        {"ssmParameter": "arn:aws:ssm:us-west-2:999988887777:parameter/class/0"},
        {"ssmParameter": "arn:aws:ssm:eu-west-1:123456789012:parameter/class/0"},
    ],
    ids=lambda term: next(iter(term.values())),
)
def test_a_bad_reference_fails_only_its_own_class(sandbox, term):
    (image_id,), (by_parameter,) = classes_with_a_parameter_each(sandbox, 1)
    bad, *good = run(settings_for(term), by_parameter, settings_for({"id": image_id}))
    assert next(iter(term.values())) in error_text(bad)
    assert [ids(selection) for selection in good] == [[image_id]] * 2


def test_key_pairs_go_together_and_an_impossible_name_harms_no_other(sandbox):
    sandbox.add_key_pair("dev")

    async def ask(catalogue):
        return await asyncio.gather(*(catalogue.public_keys([name]) for name in ("ops", "dev", "k" * 256)))

    assert [list(found) for found in finish(ask(connect()))] == [["ops"], ["dev"], []]
    assert len(calls_of(sandbox, "DescribeKeyPairs")) == 1


def test_independent_calls_are_in_flight_at_once_while_the_event_loop_runs(sandbox):
    """No call is answered until the loop has seen all five arrive, and lets them go."""
    _, classes = classes_with_a_parameter_each(sandbox, 20)
    sandbox.inject("hang", times=5)

    async def watch():
        searches = [settings_for({"name": "worker-*"}), settings_for({"tags": {"team": "platform"}})]
        work = asyncio.ensure_future(select_each(classes + searches, connect()))
        while len(sandbox.calls) < 5:
            await asyncio.sleep(0.01)
        in_flight = counted(sandbox)
        sandbox.clear_faults()
        return in_flight, await work

    in_flight, results = finish(watch(), seconds=9)
    assert in_flight == {"GetCallerIdentity": 1, "GetParameters": 2, "DescribeImages": 2}
    assert all(map(ids, results))


def test_botocore_never_runs_on_the_event_loops_thread(sandbox, monkeypatch, tmp_path):
    threads = set()

    def record(owner, name):
        original = getattr(owner, name)

        def recorded(*arguments, **keywords):
            threads.add(threading.current_thread())
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, recorded)

    for owner, name in ((Session, "__init__"), (Session, "create_client"), (BaseClient, "_make_api_call")):
        record(owner, name)
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    (tmp_path / "aws-config").write_text("[default]\nregion = us-east-1\n")

    assert ids(*run(settings_for("al2023@latest"), cluster_name="prod"))
    assert threads
    assert threading.current_thread() not in threads


def test_a_cancelled_class_does_not_take_others_with_it(sandbox):
    _, (shared, other) = classes_with_a_parameter_each(sandbox, 2)
    sandbox.latency = 0.05

    async def cancel_one(catalogue):
        doomed = asyncio.ensure_future(select_each([shared], catalogue))
        rest = asyncio.ensure_future(select_each([shared, other], catalogue))
        while not sandbox.calls:
            await asyncio.sleep(0.005)
        doomed.cancel()
        return await rest

    assert all(map(ids, finish(cancel_one(connect()), seconds=9)))
