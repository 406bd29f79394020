"""How many workers and reapers a queue has, and the Deployments that run them."""

import asyncio
from collections import Counter
from contextlib import suppress

from pushqueue.spec import Spec
from pushqueue.store.snapshot import Snapshot
from pushqueue_operator.api import Api, ApiError, Object
from pushqueue_operator.children import Children
from pushqueue_operator.manifests.common import Plan
from pushqueue_operator.manifests.deployments import deployment
from pushqueue_operator.pod_faults import role_of
from pushqueue_operator.scaling import Memory, decide

ROLES = ("worker", "reaper")
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


class Fleet:
    def __init__(self, queue_name: str, api: Api, children: Children) -> None:
        self._api = api
        self._children = children
        self._names = {role: f"{queue_name}-{role}" for role in ROLES}
        self._memory = Memory()
        self._why = ""
        # From the live values, so that a restart of the operator changes nothing.
        self._wanted = {role: _replicas(self._seen(role)) for role in ROLES}

    def deployments(self) -> list[Object]:
        return list(filter(None, map(self._seen, ROLES)))

    def rethink(self, spec: Spec, snapshot: Snapshot | None) -> bool:
        """Returns whether the Deployments must change."""
        before = self._wanted
        if snapshot:
            decision = decide(spec, snapshot, before["worker"], self._memory)
            self._wanted = {"worker": decision.workers, "reaper": decision.reapers}
            self._memory, self._why = decision.memory, decision.why
        else:
            self._memory = Memory()  # A cooldown counts only time that we have watched.
            if spec.replicas is not None:
                reapers = max(before["reaper"], min(spec.replicas, 1))
                self._wanted = {"worker": spec.replicas, "reaper": reapers}
                self._why = "spec.replicas is set"
        return self._wanted != before

    async def reconcile(
        self, plan: Plan, digests: dict[str, str], pods: list[Object], snapshot: Snapshot | None
    ) -> str | None:
        """Returns what to tell the user, if the number of workers has changed."""
        live = {role: await self._children.find("Deployment", self._names[role]) for role in ROLES}
        wanted, why, before = self._wanted, self._why, _replicas(live["worker"])
        if snapshot and 0 < wanted["worker"] < before:
            await self._mark_busy_pods(pods, snapshot)
        for role in ROLES:
            manifest = deployment(plan, role, wanted[role], digests, live[role])
            await self._children.ensure("Deployment", manifest, live[role])
        if wanted["worker"] == before:
            return None
        return f"from {before} to {wanted['worker']} workers: {why}"

    async def grow(self) -> None:
        """Adds pods to the Deployments as they stand. It removes none: they may not come back."""
        for role, wanted in self._wanted.items():
            if (live := self._seen(role)) and _replicas(live) < wanted:
                await self._children.scale(live, wanted)

    async def stop(self) -> None:
        self._wanted = dict.fromkeys(ROLES, 0)
        for live in filter(_replicas, self.deployments()):
            await self._children.scale(live, 0)

    async def _mark_busy_pods(self, pods: list[Object], snapshot: Snapshot) -> None:
        """The ReplicaSet removes the cheapest pods first."""
        held: Counter[str] = Counter()
        for worker in snapshot.workers:
            held[worker.host] += worker.in_flight

        async def mark(pod: Object) -> None:
            cost = str(held[pod["metadata"]["name"]])
            if pod["metadata"].get("annotations", {}).get(DELETION_COST, "0") != cost:
                pointer = f"/metadata/annotations/{DELETION_COST.replace('/', '~1')}"
                with suppress(ApiError):  # A busy pod that goes still finishes its deliveries.
                    await self._api.set("Pod", pod, {pointer: cost})

        await asyncio.gather(*(mark(pod) for pod in pods if role_of(pod) == "worker"))

    def _seen(self, role: str) -> Object | None:
        return self._children.seen("Deployment", self._names[role])


def _replicas(live: Object | None) -> int:
    return int(live["spec"]["replicas"]) if live else 0
