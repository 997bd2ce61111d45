"""Tells a Redis that refuses us from one that is down."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from paylatch_streams.settings import Settings


class RedisRefused(Exception):
    """The address, the password or the certificate is wrong."""


def ping_redis(url: str, timeout_s: float) -> None:
    """Tries once. Raises RedisError."""
    timeouts = {"socket_timeout": timeout_s, "socket_connect_timeout": timeout_s}
    with redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **timeouts) as client:
        client.ping()


def redis_answers(settings: Settings, timeout_s: float = 1.0) -> bool:
    """Raises RedisRefused. No message quotes the URL, which may hold a password."""
    try:
        ping_redis(settings.redis_url, timeout_s)
    except (ValueError, TypeError):
        raise RedisRefused("PAYLATCH_REDIS has an option that Redis does not know") from None
    except redis.AuthenticationError:
        raise RedisRefused(
            "Redis refused the password, or wants one. Check PAYLATCH_REDIS_PASSWORD"
        ) from None
    except redis.RedisError as error:
        if "certificate" in str(error).lower():
            raise RedisRefused(
                "Redis has a certificate that is not trusted or is for another host, or it wants "
                "a client's. Check PAYLATCH_REDIS_CA"
            ) from None
        return False
    return True
