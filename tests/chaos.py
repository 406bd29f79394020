"""Delivers numbered messages through seeded faults, and accounts for every one.

Faults that take a worker's messages from it excuse one repeat of each message that Redis had down
as that worker's at the time. No other fault excuses any.
"""

import os
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import TimeoutExpired

import click

from tests.support.processes import wait_for
from tests.support.proxy import FaultProxy
from tests.support.queues import QueueUnderTest
from tests.support.redis_server import ManagedRedisServer

EVIDENCE = Path(__file__).parents[1] / "evidence"
LEASE = 3
WORKERS = 3
REAPERS = 2
REJECTED = 1009
"""Multiples of this become dead letters."""
EXCHANGE = b'"acks"'
TAKEN_FOR_DEAD = "taken for dead: dropping all work"
HANDLER = f"""
async def handle(message):
    number = int(message.body.split()[0])
    await asyncio.sleep(0.005)
    if message.body.endswith(b"poison"):
        os.kill(os.getpid(), signal.SIGSTOP)  # Killed once the run has seen what it holds.
    if number % {REJECTED} == 0:
        raise Reject("by design")
    if number % 97 == 0 and message.attempt == 1:
        raise Retry("by design")
    line = f"{{number}} {{message.id}} {{message.ticket}} {{time.time():.4f}}\\n"
    os.write(_records, line.encode())
"""
SPEC = {
    "worker": {"lease": f"{LEASE}s"},
    "retry": {"initialDelay": "50ms"},
    "deliver": {"timeout": "10m"},
}
WEIGHTS = {
    "kill_worker": 5,
    "stop_worker": 2,
    "kill_reaper": 2,
    "lose_replies": 3,
    "delay_requests": 3,
    "cut_connections": 2,
    "silence_connections": 1,
    "flush_scripts": 1,
    "restart_redis": 2,
    "tear_a_write": 2,
    "fill_redis": 1,
    "freeze_worker": 1,
    "part_worker": 1,
    "stall_redis": 1,
    "push_poison": 1,
}


class Chaos:
    def __init__(self, folder, cleanup, seed):
        self.rng = random.Random(seed)
        self.server = ManagedRedisServer(folder, "--auto-aof-rewrite-min-size", "16mb")
        cleanup.callback(self.server.end)
        self.proxies = [FaultProxy(self.server.port) for _ in range(WORKERS)]
        for proxy in self.proxies:
            cleanup.callback(proxy.end)
        self.queue = QueueUnderTest(folder / "queue", self.server, HANDLER, **SPEC)
        cleanup.callback(lambda: [process.end() for process in self.queue.processes])
        self.reapers = [self.queue.reaper() for _ in range(REAPERS)]
        self.workers = [self.queue.worker(url=proxy.url) for proxy in self.proxies]
        self.accepted = 0
        self.in_flight_at_a_fault = set()
        """Tickets: each names one claim of one message."""
        self.absences = Counter()
        """How often each worker was kept from Redis past its lease."""
        self.poison = set()
        self.timeline = []

    def run(self, messages, faults):
        plan = [name for name, weight in WEIGHTS.items() for _ in range(weight)]
        plan = list(WEIGHTS)[:faults] + self.rng.choices(plan, k=max(0, faults - len(WEIGHTS)))
        self.rng.shuffle(plan)
        for turn, fault in enumerate(plan, 1):
            victim, pause = self.rng.randrange(WORKERS), self.rng.uniform(0, 0.02)
            self.workers[victim].wait_for_log('"working"')
            self.push(messages * turn // faults)
            time.sleep(pause)
            started, log = time.time(), self.workers[victim].log_path.name
            getattr(self, fault)(victim)
            self.timeline.append(f"{started:.4f} {time.time():.4f} {fault} {log}")
            exited = [p for p in self.workers + self.reapers if p.poll() is not None]
            assert not exited, f"a process exited after {fault}:\n{exited[0].log}"
        self.push(messages)
        left = None
        while left != (left := self.unfinished()) and left:  # Until it is done, or stands still.
            deadline = time.monotonic() + 10 * LEASE
            while self.unfinished() and time.monotonic() < deadline:
                time.sleep(0.1)
        return Counter(plan)

    def push(self, total):
        self.queue.push(*range(self.accepted, total))
        self.accepted = max(self.accepted, total)

    def unfinished(self):
        found = self.queue.snapshot()
        return found.waiting + found.in_flight + found.delayed

    def note_in_flight(self, worker):
        incarnation = worker.events("working")[-1]["worker"]
        tickets = self.queue.redis.hkeys(f"pushqueue:{{mail}}:held:{incarnation}")
        self.in_flight_at_a_fault.update(map(bytes.decode, tickets))

    def note_in_flight_past_the_lease(self, worker):
        self.absences[worker] += 1
        deadline = time.monotonic() + LEASE + 0.5
        while time.monotonic() < deadline:  # A request that was under way may claim more.
            self.note_in_flight(worker)
            time.sleep(0.1)

    def replace(self, victim):
        self.workers[victim] = self.queue.start("worker", url=self.proxies[victim].url)

    def kill_worker(self, victim):
        with (worker := self.workers[victim]).frozen():
            self.note_in_flight(worker)
            worker.end()
        self.replace(victim)

    def stop_worker(self, victim):
        (worker := self.workers[victim]).terminate()
        assert worker.wait(60) == 0, worker.log
        self.replace(victim)

    def freeze_worker(self, victim):
        with self.workers[victim].frozen():
            self.note_in_flight_past_the_lease(self.workers[victim])

    def part_worker(self, victim):
        self.proxies[victim].part()
        self.note_in_flight_past_the_lease(self.workers[victim])
        self.proxies[victim].cut()

    def push_poison(self, _):
        body = b"%d poison" % self.accepted
        self.queue.redis.rpush("mail", body)  # Ahead of the backlog.
        self.poison.add(self.accepted)
        self.accepted += 1

        def is_dead():
            for victim, worker in enumerate(self.workers):
                if worker.is_frozen():
                    self.kill_worker(victim)
            return any(letter["body"] == body for letter in self.queue.dead_letters())

        wait_for(is_dead, "the poison to be a dead letter")

    def kill_reaper(self, victim):
        self.reapers[victim % REAPERS].end()
        self.reapers[victim % REAPERS] = self.queue.start("reaper")

    def lose_replies(self, victim):
        lost = (proxy := self.proxies[victim]).lost
        proxy.lose_replies(2, to=EXCHANGE)
        wait_for(lambda: proxy.lost >= lost + 2, "lost replies")

    def delay_requests(self, victim):
        (proxy := self.proxies[victim]).hold_requests(1, containing=EXCHANGE)
        wait_for(lambda: proxy.late, "a late request")
        time.sleep(self.rng.uniform(0, 0.3))
        proxy.release()

    def cut_connections(self, victim):
        self.proxies[victim].cut()

    def silence_connections(self, victim):
        self.proxies[victim].silence()

    def flush_scripts(self, _):
        self.queue.redis.script_flush()

    def restart_redis(self, _):
        self.server.restart()

    def tear_a_write(self, _):
        self.server.die_after_writing(self.rng.randrange(8000))
        with suppress(TimeoutExpired):  # It may have gone on to a new file.
            self.server.process.wait(1)
        self.server.restart()
        self.push(self.accepted + 10)
        self.server.restart()  # What is left of the write would do its harm only now.

    def fill_redis(self, _):
        self.queue.redis.config_set("maxmemory", 1)
        time.sleep(0.5)
        self.queue.redis.config_set("maxmemory", 0)

    def stall_redis(self, _):
        with self.server.process.frozen():
            time.sleep(LEASE + 0.5)

    def deliveries(self):
        with (self.queue.folder / "records").open() as lines:
            for number, id, ticket, _time in map(str.split, lines):
                yield int(number), id, ticket

    def reaped_without_cause(self):
        reaped = Counter({p: len(p.events(TAKEN_FOR_DEAD)) for p in self.queue.processes})
        return (reaped - self.absences).total()


def account(accepted, deliveries, dead, in_flight_at_a_fault, poison):
    """Returns the figures, and the breaches of the promises among them."""
    excuses = set(in_flight_at_a_fault)
    ids, unexcused, total, changed = {}, Counter(), 0, set()
    for number, id, ticket in deliveries:
        total += 1
        if ids.setdefault(number, id) != id:
            changed.add(number)
        if ticket in excuses:
            excuses.remove(ticket)
        else:
            unexcused[number] += 1
    figures = {
        "accepted": accepted,
        "delivered": len(ids),
        "dead": len(dead),
        "repeated": total - len(ids),
        "in flight at a fault": len(in_flight_at_a_fault),
    }
    breaches = {
        "lost": len(set(range(accepted)) - ids.keys() - set(dead)),
        "repeated without a fault": sum(unexcused.values()) - len(unexcused),
        "repeated under another id": len(changed),
        "ids used twice": len(ids) - len(set(ids.values())),
        "dead without cause": len(dead)
        - len({n for n in dead if n % REJECTED == 0 or n in poison}),
    }
    return figures, breaches


@click.command(help=__doc__)
@click.option("--seed", default=1, show_default=True)
@click.option("--messages", type=click.IntRange(1), default=100_000, show_default=True)
@click.option("--faults", type=click.IntRange(0), default=30, show_default=True)
def main(seed, messages, faults):
    for name in [name for name in os.environ if name.startswith("PUSHQUEUE_")]:
        del os.environ[name]
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="chaos-", ignore_cleanup_errors=True) as folder:
        with ExitStack() as cleanup:
            chaos = Chaos(Path(folder), cleanup, seed)
            made = chaos.run(messages, faults)
            dead = [int(letter["body"].split()[0]) for letter in chaos.queue.dead_letters()]
        figures, breaches = account(
            chaos.accepted, chaos.deliveries(), dead, chaos.in_flight_at_a_fault, chaos.poison
        )
        breaches["live workers reaped"] = chaos.reaped_without_cause()
        if any(breaches.values()):
            kept = shutil.copytree(chaos.queue.folder, EVIDENCE / Path(folder).name)
            (kept / "in-flight").write_text("\n".join(sorted(chaos.in_flight_at_a_fault)))
            (kept / "faults").write_text("\n".join(chaos.timeline))
            shutil.copy(chaos.server.process.log_path, kept / "redis.log")
            click.echo(f"Deliveries, logs, the faults and what was in flight at them are in {kept}")
    kinds = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in made.most_common())
    click.echo(f"seed {seed}, {time.monotonic() - started:.0f} s, {faults} faults: {kinds}")
    for name, count in (figures | breaches).items():
        click.echo(f"{name:<26}{count:>10,}")
    raise SystemExit(any(breaches.values()))


if __name__ == "__main__":
    main()
