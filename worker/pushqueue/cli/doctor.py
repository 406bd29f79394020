"""`pushqueue doctor`."""

import asyncio
import difflib
import sys
from collections.abc import AsyncIterator
from dataclasses import replace

import click

from pushqueue.cli import EXIT_FAILED
from pushqueue.cli.cluster import Cluster
from pushqueue.cli.options import uses_store
from pushqueue.cli.output import describe, output_option, print_json
from pushqueue.destinations import create_destination
from pushqueue.errors import ConfigError, PushQueueError, StoreError
from pushqueue.outcomes import Outcome
from pushqueue.overview import Finding, count_of, explain
from pushqueue.spec import Queue
from pushqueue.store import Store
from pushqueue.store.checks import find_problems, server_info
from pushqueue.store.snapshot import take_snapshot
from pushqueue.store.surroundings import (
    OtherList,
    find_master,
    other_consumers,
    other_lists,
    server_setting,
)

CHECK_SECONDS = 10
MAX_NAMED = 5
RUNS_IN_THE_WORKER = ("python", "exec")


@click.command()
@uses_store
@output_option
async def doctor(store: Store, as_json: bool) -> None:
    """Check the spec, Redis and the destination.

    It says what to do about each finding, changes and delivers nothing, and exits
    with 1 if it finds a problem.

    \b
    Example:
      pushqueue doctor -f queue.yaml
    """
    findings = []
    async for finding in _examine(store, click.get_current_context().find_object(Cluster)):
        findings.append(finding)
        if not as_json:
            click.echo(describe(finding))
    healthy = all(finding.level != "problem" for finding in findings)
    if as_json:
        print_json({"healthy": healthy, "findings": [finding._asdict() for finding in findings]})
    if not healthy:
        sys.exit(EXIT_FAILED)


async def _examine(store: Store, cluster: Cluster | None) -> AsyncIterator[Finding]:
    yield Finding("ok", "Spec", f"The spec of {store.queue.name} is valid.")
    is_down = False
    try:
        async for finding in _redis(store):
            is_down |= finding.code == "DestinationDown"
            yield finding
    except StoreError as error:
        advice = "Check the URL, its password, and that this Redis is running."
        yield Finding("problem", "RedisUnreachable", f"{error}", advice)
    if cluster and (trouble := cluster.why_not_ready()):
        advice = f"`kubectl describe pushqueue {store.queue.name}` shows more."
        yield Finding("problem", "NotReady", f"The resource is not ready: {trouble}", advice)
    finding = await (_from_afar(store.queue, cluster) if cluster else _destination(store.queue))
    if is_down and finding.level == "ok":
        advice = "It still failed the workers' last real delivery: its own logs may say why."
        finding = finding._replace(level="note", advice=advice)
    yield finding


async def _redis(store: Store) -> AsyncIterator[Finding]:
    await find_master(store)
    info, problems = await server_info(store), await find_problems(store)
    version = info.get("valkey_version") or info.get("redis_version", "of unknown version")
    name = "Valkey" if "valkey_version" in info else "Redis"
    yield Finding(
        "ok", "Redis", f"{name} {version} answers; database {store.link.address.database}."
    )
    for problem in problems:
        if problem.reason != "WrongKeyType":  # `explain` has that one.
            yield Finding("problem", problem.reason, f"{problem.message}.")
    if any(problem.fatal for problem in problems):
        return
    if info.get("maxmemory_policy") == "noeviction":
        yield Finding("ok", "Eviction", "It never evicts keys.")
    if info.get("role") == "slave":
        yield Finding("problem", "RedisIsReplica", "It is a replica.", "Give the master's URL.")
    yield await _persistence(store, info)
    keeps_file = info.get("aof_enabled") == "1"
    if keeps_file and await server_setting(store, "aof-load-truncated") == "yes":
        message = "After a crash it may leave half a script in its file, and later lose messages."
        advice = (
            "Run BGREWRITEAOF, then set aof-load-truncated no. If it then refuses to start "
            "after a crash, run redis-check-aof --fix."
        )
        yield Finding("warning", "TornWrites", message, advice)
    yield await _consumers(store)
    unused = False
    for finding in explain(store, await take_snapshot(store)):
        if finding.code == "NeverUsed":
            unused = True
            finding = finding._replace(advice="If producers are pushing, it is to somewhere else.")
        yield finding
    if lists := await _likely_lists(store, info, unused):
        yield lists


async def _persistence(store: Store, info: dict[str, str]) -> Finding:
    if not info:
        advice = "Ask its provider for maxmemory-policy noeviction, and for appendonly yes."
        return Finding("note", "NoInfo", "INFO is forbidden, so its settings are unknown.", advice)
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        advice = "Its disk may be full or read-only: read its log."
        return Finding("problem", "RedisCannotSave", "It cannot write to its disk.", advice)
    if info.get("aof_enabled") != "1":
        message = "It keeps no append-only file: a restart loses all since its last snapshot."
        return Finding("warning", "NoPersistence", message, "Set appendonly yes.")
    if (policy := await server_setting(store, "appendfsync")) in ("everysec", "no"):
        message = f"appendfsync is {policy}, so a power cut loses its last writes."
        return Finding("note", "LazyFsync", message, "Set appendfsync always to keep them.")
    return Finding("ok", "Persistence", "It keeps an append-only file.")


async def _consumers(store: Store) -> Finding:
    if (found := await other_consumers(store)) is None:
        return Finding(
            "note", "ConsumersUnknown", "CLIENT LIST is forbidden: consumers are unknown."
        )
    queues, clients = found
    if queues:
        message = (
            f"The queue {_some(queues)} reads our lists too, and takes a part of the messages."
        )
        return Finding("problem", "SharedList", message, "Give each queue lists of its own.")
    if clients:
        message = f"Other clients than PushQueue's workers pop in this database: {_some(clients)}."
        advice = (
            f"Redis does not say from which lists. Stop any that reads {_some(store.queue.lists)}: "
            "what it takes never reaches us."
        )
        return Finding("warning", "OtherConsumers", message, advice)
    return Finding("ok", "Consumers", "No other client is seen popping from lists.")


async def _likely_lists(store: Store, info: dict[str, str], unused: bool) -> Finding | None:
    def likeness(other: OtherList) -> float:
        theirs = other.name[:256].lower()
        return max(
            difflib.SequenceMatcher(None, ours, theirs).ratio() + (ours in theirs)
            for ours in map(str.lower, store.queue.lists)
        )

    found, complete = await other_lists(store, info)
    likely = sorted(
        (other for other in found if unused or likeness(other) >= 0.8), key=likeness, reverse=True
    )
    if not likely:
        searched = "this Redis" if complete else "the part of this Redis that could be searched"
        message = f"There is no other list in {searched}: do producers use another server?"
        return Finding("note", "NoOtherLists", message) if unused else None
    names = [f"{o.name} in database {o.database} ({count_of(o.length, 'item')})" for o in likely]
    advice = (
        "If producers mean one of them for this queue, set spec.source.lists or "
        "spec.redis.database to match."
    )
    return Finding("warning", "LikelyLists", f"This queue does not read {_some(names)}.", advice)


async def _destination(queue: Queue) -> Finding:
    kind = queue.spec.deliver.kind
    try:
        destination = create_destination(queue)
    except ConfigError as error:
        return Finding("problem", "BadDestination", f"{error}.", "Workers cannot start like this.")
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            await destination.check()
    except (Outcome, TimeoutError) as error:
        cause = f"no answer in {CHECK_SECONDS}s"
        if isinstance(error, Outcome):
            cause = error.reason + (f" ({error.detail})" if error.detail else "")
        advice = f"Check that it runs, and the address and credentials in spec.deliver.{kind}."
        return Finding("problem", "Unreachable", f"The destination fails: {cause}.", advice)
    finally:
        await destination.close()
    state = "is in place" if kind in RUNS_IN_THE_WORKER else "can be reached"
    return Finding("ok", "Destination", f"The {kind} destination {state} from this machine.")


async def _from_afar(queue: Queue, cluster: Cluster) -> Finding:
    """Workers have another network and image, so a failure here proves nothing."""
    kind = queue.spec.deliver.kind
    cause = "It runs inside the workers' image."
    if kind not in RUNS_IN_THE_WORKER:
        try:
            finding = await _destination(replace(queue, secrets=cluster.secrets_of(queue)))
        except PushQueueError as error:
            cause = f"{error}"
        else:
            if finding.code != "Unreachable":
                return finding
            cause = "It cannot be reached from here, as is usual for a Service of the cluster."
    message = f"The {kind} destination was not checked. {cause}"
    return Finding("note", "NotChecked", message, "`status` says if the workers find it down.")


def _some(names: list[str]) -> str:
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
