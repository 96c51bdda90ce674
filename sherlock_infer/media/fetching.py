"""Fetches an image URL without letting its sender reach this server's own network."""

import asyncio
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media.sizes import check_bytes

TIMEOUT_SECONDS = 20.0
MAX_REDIRECTS = 5

_HEADERS = {"User-Agent": "sherlock-infer", "Accept": "image/*,*/*", "Accept-Encoding": "identity"}
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python calls these global: protocol assignments, and Azure's host agent.
_ALSO_PRIVATE = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        translated = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _ALSO_PRIVATE)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def fetch(text: str, allowed_hosts: Sequence[str], limits: Limits) -> bytes:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            target: URL | bytes = URL(text)
            for _ in range(MAX_REDIRECTS + 1):
                assert isinstance(target, URL)
                target = await _get(target, await _addresses(target, allowed_hosts), limits)
                if isinstance(target, bytes):
                    return target
    except TimeoutError as error:
        raise _refusal(f"the download did not finish within {TIMEOUT_SECONDS:g} s.") from error
    except socket.gaierror as error:
        raise _refusal("the URL's host name was not found.") from error
    except ValueError as error:
        raise _refusal("this is not a valid URL.") from error
    except (aiohttp.ClientError, OSError) as error:
        raise _refusal(f"the download failed ({str(error)[:200]}).") from error
    raise _refusal(f"the URL redirects more than {MAX_REDIRECTS} times.")


async def _addresses(url: URL, allowed_hosts: Sequence[str]) -> list[str]:
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise _refusal("only http(s) URLs with a host are fetched.")
    addresses = await resolve(url.raw_host)
    names = {url.host, url.host_subcomponent, f"{url.host_subcomponent}:{url.port}"}
    if names.isdisjoint(map(str.lower, allowed_hosts)) and not all(map(is_public, addresses)):
        raise _refusal(
            f"{url.host} is not a public address. "
            f"To fetch from it, start the server with --allow-media-host {url.host}."
        )
    return addresses


async def _get(url: URL, addresses: list[str], limits: Limits) -> URL | bytes:
    """The body, or where the reply redirects to."""
    connector = aiohttp.TCPConnector(resolver=_Pinned(addresses))
    async with (
        aiohttp.ClientSession(connector=connector, auto_decompress=False) as session,
        session.get(url, headers=_HEADERS, allow_redirects=False) as reply,
    ):
        if reply.status in (301, 302, 303, 307, 308) and "location" in reply.headers:
            return url.join(URL(reply.headers["location"]))
        if reply.status != 200:
            raise _refusal(f"the URL answered with status {reply.status}.")
        check_bytes(limits, reply.content_length or 0, "the download")
        body = bytearray()
        async for chunk in reply.content.iter_any():
            body += chunk
            check_bytes(limits, len(body), "the download")
        return bytes(body)


class _Pinned(AbstractResolver):
    """Connects to the addresses that were checked: a second look-up could give others."""

    def __init__(self, addresses: list[str]) -> None:
        self.addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self.addresses
        ]

    async def close(self) -> None:
        pass


def _refusal(message: str) -> InputError:
    return InputError(message, code="invalid_image_url")
