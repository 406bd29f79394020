"""What else is on a queue's Redis: lists that producers may have meant, and other consumers."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from pushqueue.store.keys import Keys
from pushqueue.store.link import Link, Refused
from pushqueue.store.queue import Store

SEARCH_SECONDS = 2
MAX_DATABASES = 32
MAX_LISTS = 200
_OUR_POPS = {"brpoplpush", "blmove"}
_POPS = _OUR_POPS | {"rpoplpush", "lmove", "brpop", "blpop", "rpop", "lpop", "lmpop", "blmpop"}


class OtherList(NamedTuple):
    database: int
    name: str
    length: int


async def find_master(store: Store) -> None:
    """On Redis Cluster, leads the link to the queue's node, which commands without keys do not."""
    await store.link.call("EXISTS", store.keys.for_scripts[0])


async def other_lists(store: Store, info: dict[str, str]) -> tuple[list[OtherList], bool]:
    """Lists that the queue does not read, in any database, and whether all keys were searched."""
    home = store.link.address.database or 0
    used = [int(name[2:]) for name in info if re.fullmatch(r"db\d+", name)]
    databases = list(dict.fromkeys([home, *used]))
    found, complete = [], len(databases) <= MAX_DATABASES and info.get("cluster_enabled") != "1"
    for database in (databases := databases[:MAX_DATABASES]):
        link = Link(replace(store.link.address, database=database))
        try:
            names, searched_all = await _scan(link, SEARCH_SECONDS / len(databases))
            ours = {name.encode() for name in store.queue.lists}
            for name in names - ours if database == home else names | ours:
                if length := await _allowed(link, "LLEN", name):
                    found.append(OtherList(database, name.decode(errors="replace"), length))
        finally:
            await link.close()
        complete &= searched_all
    return found, complete


async def other_consumers(store: Store) -> tuple[list[str], list[str]] | None:
    """Other running queues that read our lists, and other clients that pop from some list.

    Redis tells a client's last command, but not its keys. None where it tells nothing.
    """
    clients = await _allowed(store.link, "CLIENT", "LIST")
    if clients is None:
        return None
    channels = await _allowed(store.link, "PUBSUB", "SHARDCHANNELS", "pushqueue:{*}:wake") or []
    rivals, lookouts = [], 0
    for name in sorted(
        channel.decode()[len("pushqueue:{") : -len("}:wake")] for channel in channels
    ):
        keys = Keys(name)
        lists = await _allowed(store.link, "SMEMBERS", keys.lists) or []
        lookouts += len(lists) * (await _allowed(store.link, "ZCARD", keys.workers) or 0)
        if name != store.queue.name and set(map(bytes.decode, lists)) & set(store.queue.lists):
            rivals.append(name)
    poppers = [
        client
        for client in _parse_clients(clients.decode(errors="replace").splitlines())
        if client.get("cmd") in _POPS and client.get("db") == str(store.link.address.database)
    ]
    if sum(client["cmd"] in _OUR_POPS for client in poppers) <= lookouts:
        poppers = [client for client in poppers if client["cmd"] not in _OUR_POPS]
    return rivals, [f"{client['addr']} ({client['cmd'].upper()})" for client in poppers]


async def server_setting(store: Store, name: str) -> str | None:
    reply = await _allowed(store.link, "CONFIG", "GET", name)
    return reply[1].decode() if reply else None


async def _scan(link: Link, seconds: float) -> tuple[set[bytes], bool]:
    names: set[bytes] = set()
    cursor, deadline = b"0", time.monotonic() + seconds
    while reply := await _allowed(link, "SCAN", cursor, "COUNT", 1000, "TYPE", "list"):
        cursor, keys = reply
        names.update(key for key in keys if not key.startswith(b"pushqueue:"))
        if cursor == b"0" or len(names) >= MAX_LISTS or time.monotonic() > deadline:
            break
    complete = bool(reply) and cursor == b"0" and len(names) <= MAX_LISTS
    return set(sorted(names)[:MAX_LISTS]), complete


async def _allowed(link: Link, *command: Any) -> Any:
    try:
        return await link.call(*command)
    except Refused:
        return None


def _parse_clients(lines: Iterable[str]) -> list[dict[str, str]]:
    return [dict(field.partition("=")[::2] for field in line.split()) for line in lines]
