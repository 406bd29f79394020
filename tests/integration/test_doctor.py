import json

from tests.support.dead_letters import bury, letter, run_json
from tests.support.processes import free_port, wait_for
from tests.support.receiver import Receiver


def examine(queue, **options):
    done = queue.run("doctor", "-o", "json", **options)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["healthy"] else 1)
    return {found["code"]: found for found in report["findings"] if found["level"] != "ok"}


def test_a_sound_queue_has_no_findings_and_nothing_is_delivered(new_queue, managed_server):
    with Receiver() as receiver:
        queue = new_queue(on=managed_server, deliver={"webhook": {"url": receiver.url}})
        new_queue(on=managed_server, name="sms").worker()
        queue.worker()
        queue.push("{}")
        queue.wait_until(lambda found: found.totals.delivered)
        assert examine(queue).keys() == {"Idle"}
        assert len(receiver.requests) == 1


def test_an_unsafe_redis_and_a_destination_that_is_away(new_queue, start_redis):
    server = start_redis("--maxmemory-policy", "allkeys-lru")
    url = f"http://127.0.0.1:{free_port()}/"
    queue = new_queue(on=server, deliver={"webhook": {"url": url}})
    queue.redis.set("mail", "not a list")
    assert examine(queue).keys() == {"RedisEvicts", "NoPersistence", "WrongKeyType", "Unreachable"}


def test_the_destination_is_checked_even_without_redis(new_queue, server):
    queue = new_queue(deliver={"python": {"handler": "app:missing"}})
    server.process.end()
    assert examine(queue).keys() == {"RedisUnreachable", "BadDestination"}


def test_it_finds_a_wrong_database_and_a_wrong_name(new_queue, server):
    queue = new_queue()
    assert "NoOtherLists" in examine(queue)
    server.connect(db=3).lpush("mail", 1, 2)
    queue.push(1, to="laravel:mail")
    queue.push(1, to="audit")
    assert examine(queue)["LikelyLists"]["message"] == (
        "This queue does not read mail in database 3 (2 items), "
        "laravel:mail in database 0 (1 item), audit in database 0 (1 item)."
    )
    queue.push(1)  # A queue that is in use is told only of names like its own.
    assert "audit" not in examine(queue)["LikelyLists"]["message"]


def test_it_sees_other_consumers(new_queue, server):
    queue = new_queue()
    legacy = server.connect().connection_pool.get_connection()
    legacy.send_command("BRPOPLPUSH", "mail", "temp", 0)
    wait_for(lambda: queue.redis.info("clients")["blocked_clients"])
    assert "BRPOPLPUSH" in examine(queue)["OtherConsumers"]["message"]
    new_queue(name="rival", source={"lists": ["mail"]}).worker()
    assert "rival" in examine(queue)["SharedList"]["message"]


def test_a_hosted_redis_that_forbids_looking_is_not_called_broken(new_queue, server):
    queue = new_queue()
    rights = ["on", ">pw", "~*", "&*", "+@all", "-@dangerous", "-scan"]
    queue.redis.execute_command("ACL", "SETUSER", "app", *rights)
    found = examine(queue, url=queue.url.replace("//", "//app:pw@"))
    assert {"NoInfo", "ConsumersUnknown"} <= found.keys()
    assert {finding["level"] for finding in found.values()} == {"note"}


def test_on_redis_cluster_it_examines_the_node_that_has_the_queue(new_queue, start_redis):
    bus = free_port()
    home = start_redis("--cluster-enabled", "yes", "--cluster-port", bus, "--appendonly", "yes")
    other = start_redis("--cluster-enabled", "yes", "--cluster-port", free_port())
    home.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
    other.client.execute_command("CLUSTER MEET", "127.0.0.1", home.port, bus)
    for node in (home, other):
        wait_for(lambda n=node: n.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
    queue = new_queue(on=home)
    found = examine(queue, url=other.url)
    assert found.keys() == {"LazyFsync", "TornWrites", "NeverUsed", "NoOtherLists"}
    bury(queue, [letter("a")])
    assert run_json(queue, "dead", "replay", "--all", url=other.url) == {"replayed": 1}
