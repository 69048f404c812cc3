"""Settings of a Redis server under which it could lose counts."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from redis.exceptions import ResponseError

from worker.history.redis.ledger import RedisLedger


def settings_warnings(ledger: RedisLedger) -> list[str]:
    """Each risk once, with how to mend it. On a cluster, every primary is asked."""
    with ledger.server.client() as client:
        is_cluster = hasattr(client, "get_primaries")
        nodes = map(client.get_redis_connection, client.get_primaries()) if is_cluster else [client]
        return list(dict.fromkeys(risk for node in nodes for risk in _risks(_settings(node))))


def _settings(node: Any) -> dict[str, str]:
    """Managed services and narrow ACLs refuse CONFIG. INFO shows all but `appendfsync`."""
    with suppress(ResponseError):
        if settings := node.config_get("maxmemory*") | node.config_get("append*"):
            return dict(settings)
    with suppress(ResponseError):
        info = node.info("memory") | node.info("persistence")
        appendonly = {0: "no", 1: "yes"}.get(info.get("aof_enabled"), "")
        return {"maxmemory-policy": info.get("maxmemory_policy", ""), "appendonly": appendonly}
    return {}


def _risks(settings: Mapping[str, str]) -> Iterator[str]:
    policy, appendonly = settings.get("maxmemory-policy"), settings.get("appendonly")
    if not (policy and appendonly):
        yield (
            "Redis does not show its settings to this user; make sure that maxmemory-policy is "
            "noeviction and appendonly is yes"
        )
    if policy and policy != "noeviction":
        yield (
            f"maxmemory-policy is {policy}, so a full Redis would drop "
            "counts and receipts in silence; set it to noeviction"
        )
    if appendonly == "no":
        yield (
            "appendonly is off, so a crash of Redis loses all history since its last snapshot; "
            "set appendonly yes"
        )
    elif settings.get("appendfsync", "always") != "always":
        yield (
            f"appendfsync is {settings.get('appendfsync')}, so a power cut loses the latest "
            "counts; set it to always if none may be lost"
        )
