"""The managed Redis: one pod with a volume, its Service, its Secret and its NetworkPolicy."""

import base64
from urllib.parse import quote

from pushqueue.spec.resource import GROUP
from pushqueue.spec.units import format_size
from pushqueue_operator.conditions import find_condition
from pushqueue_operator.manifests.common import (
    Object,
    Plan,
    digest,
    pod_template,
    secret_env,
    selector,
)
from pushqueue_operator.manifests.redis_command import COMMAND, arguments

PORT = 6379
DATA = "/data"
MIB = 2**20
OWN_SETTINGS = f"{GROUP}/own-settings"
ALL_SETTINGS = f"{GROUP}/all-settings"

_PING = {"exec": {"command": ["sh", "-c", "redis-cli ping | grep -q PONG"]}, "timeoutSeconds": 5}


def claim_name(plan: Plan) -> str:
    return f"data-{plan.name('redis')}-0"


def secret(plan: Plan, password: str) -> Object:
    host = f"{plan.name('redis')}.{plan.namespace}.svc"
    database = f"/{number}" if (number := plan.queue.spec.redis.database) else ""
    url = f"redis://default:{quote(password, safe='')}@{host}:{PORT}{database}"
    values = {"url": url, "host": host, "port": str(PORT), "password": password}
    return {
        "metadata": plan.metadata("redis", outlives_queue=True),
        "data": {key: base64.b64encode(text.encode()).decode() for key, text in values.items()},
    }


def service(plan: Plan) -> Object:
    return {
        "metadata": plan.metadata("redis"),
        "spec": {
            "selector": selector(plan.queue.name, "redis"),
            "ports": [{"name": "redis", "port": PORT}],
        },
    }


def network_policy(plan: Plan) -> Object:
    return {
        "metadata": plan.metadata("redis"),
        "spec": {
            "podSelector": {"matchLabels": selector(plan.queue.name, "redis")},
            "ingress": [{"from": plan.settings.redis_clients, "ports": [{"port": PORT}]}],
        },
    }


def stateful_set(
    plan: Plan, password_digest: str, live: Object | None, pod: Object | None
) -> Object:
    template = _template(plan, password_digest)
    return {
        "metadata": plan.metadata("redis"),
        "spec": {
            "replicas": 1,
            "serviceName": plan.name("redis"),
            # With the ordered policy, a pod that never gets ready is never replaced.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete" if _can_wait(template, pod) else "RollingUpdate"},
            "selector": {"matchLabels": selector(plan.queue.name, "redis")},
            "template": template,
            # Kubernetes allows no change here. A larger size is set on the claim itself.
            "volumeClaimTemplates": live["spec"]["volumeClaimTemplates"]
            if live
            else [_claim(plan)],
        },
    }


def is_current(template: Object, pod: Object, annotation: str = OWN_SETTINGS) -> bool:
    wanted: str = template["metadata"]["annotations"][annotation]
    return bool(pod["metadata"].get("annotations", {}).get(annotation) == wanted)


def _can_wait(template: Object, pod: Object | None) -> bool:
    """A change that comes from the chart or the operator never restarts a working Redis."""
    return (
        pod is not None
        and find_condition(pod, "Ready").get("status") == "True"
        and is_current(template, pod)
        and not is_current(template, pod, ALL_SETTINGS)
    )


def _template(plan: Plan, password_digest: str) -> Object:
    redis = plan.queue.spec.redis
    mebibytes = -(-redis.max_memory // MIB)
    container = {
        "image": plan.settings.redis_image,
        "command": COMMAND,
        "args": arguments(DATA, redis.max_memory),
        "workingDir": DATA,
        "env": [secret_env("REDISCLI_AUTH", plan.name("redis"), "password")],
        "ports": [{"name": "redis", "containerPort": PORT}],
        "volumeMounts": [{"name": "data", "mountPath": DATA}],
        # Retries may take the data to 1.5 x maxMemory, and rewriting the AOF may copy all of it.
        "resources": {
            "requests": {"cpu": "50m", "memory": f"{mebibytes + 32}Mi"},
            "limits": {"memory": f"{3 * mebibytes + 128}Mi"},
        },
        # However long the data takes to load, starting again would not shorten it.
        "startupProbe": _PING | {"periodSeconds": 1, "failureThreshold": 86400},
        "livenessProbe": _PING | {"periodSeconds": 30, "failureThreshold": 4},
    }
    own = (redis.max_memory, redis.image, redis.env, redis.resources, redis.pod_template)
    pod = {
        "terminationGracePeriodSeconds": 60,
        "securityContext": {"fsGroupChangePolicy": "OnRootMismatch"},
    }
    annotations = {OWN_SETTINGS: digest(password_digest, *own)}
    template = pod_template(plan, "redis", container, pod, annotations)
    template["metadata"]["annotations"][ALL_SETTINGS] = digest(template)
    return template


def _claim(plan: Plan) -> Object:
    redis = plan.queue.spec.redis
    storage_class = redis.storage_class or plan.settings.storage_class
    return {
        "metadata": {"name": "data", "labels": plan.labels("redis")},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": format_size(redis.volume_size)}},
        }
        | ({"storageClassName": storage_class} if storage_class else {}),
    }
