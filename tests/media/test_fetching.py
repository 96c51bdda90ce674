"""Every name here leads to a loopback mock, and so does every address that is fetched."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media import fetching
from sherlock_infer.media.fetching import is_public
from sherlock_infer.media.loading import MediaLoader
from tests.media.documents import pdf
from tests.media.pictures import quadrants, saved


@pytest.fixture
async def site(monkeypatch):
    hits, lookups = [], []

    async def serve(request):
        hits.append(request.path)
        if request.path == "/redirect":
            raise web.HTTPFound(request.query.get("to", "/redirect"))
        if request.path == "/image":
            return web.Response(body=saved(quadrants()), content_type="text/plain")
        if request.path == "/document":
            return web.Response(body=pdf("One", "Two"))
        if request.path != "/endless":
            raise web.HTTPNotFound
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x" * int(request.query["size"]))
            await asyncio.sleep(0.01)

    async def resolve(host):
        lookups.append(host)
        if host == "unknown.localhost":
            raise socket.gaierror
        return ["127.0.0.1"]

    monkeypatch.setattr(fetching, "resolve", resolve)
    runner = web.ServerRunner(web.Server(serve, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    yield SimpleNamespace(port=port, url=f"http://localhost:{port}", hits=hits, lookups=lookups)
    await runner.cleanup()


async def load(url, *allowed, **limits):
    return await MediaLoader(Limits(**limits), 512, allowed).load(url)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
        *("169.254.169.254", "168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1", "::ffff:10.0.0.1"),
        *("::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::a00:1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "2600::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"])
def test_addresses_that_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2130706433", "user@localhost"])
async def test_a_private_host_is_refused_with_the_way_to_allow_it(site, host):
    with pytest.raises(InputError, match=r"not a public address.*--allow-media-host"):
        await load(f"http://{host}:{site.port}/image")
    assert site.hits == []


async def test_an_allowed_host_is_fetched_through_redirects(site):
    for allowed in ("LocalHost", f"localhost:{site.port}"):
        picture = await load(f"{site.url}/redirect?to=/image", allowed)
        assert picture.pixels.size == quadrants().size
    with pytest.raises(InputError, match="not a public address"):
        await load(f"{site.url}/image", "localhost:1")


async def test_a_redirect_is_checked_again(site):
    with pytest.raises(InputError, match=r"127\.0\.0\.1 is not a public address"):
        await load(f"{site.url}/redirect?to=http://127.0.0.1:{site.port}/image", "localhost")
    assert site.hits == ["/redirect"]


async def test_a_name_that_resolves_differently_the_second_time(site, monkeypatch):
    checks = iter([True, False])  # The same mock stands for a public and then a private host.
    monkeypatch.setattr(fetching, "is_public", lambda _: next(checks))
    with pytest.raises(InputError, match="not a public address"):
        await load(f"{site.url}/redirect?to=/image")
    assert site.hits == ["/redirect"]


async def test_the_connection_goes_to_the_address_that_was_checked(site, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("A second look-up."))
    monkeypatch.setattr(fetching, "is_public", lambda _: True)
    await load(f"{site.url}/image")
    assert (site.lookups, site.hits) == (["localhost"], ["/image"])


async def test_one_private_address_among_public_ones_is_refused(site, monkeypatch):
    async def twice(_):
        return ["127.0.0.1"] * 2

    checks = iter([True, False])
    monkeypatch.setattr(fetching, "resolve", twice)
    monkeypatch.setattr(fetching, "is_public", lambda _: next(checks))
    with pytest.raises(InputError, match="not a public address"):
        await load(f"{site.url}/image")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/gone", "status 404"),
        ("/redirect", "redirects more than 5 times"),
        ("/redirect?to=file:///no-such-image.png", r"only http\(s\)"),
        ("/endless?size=600000", "--max-body-mb"),
    ],
)
async def test_a_bad_download_names_its_cause(site, path, cause):
    with pytest.raises(InputError, match=f"^image: .*{cause}"):
        await load(site.url + path, "localhost", max_body_mb=1)


async def test_a_download_that_trickles_for_ever(site, monkeypatch):
    monkeypatch.setattr(fetching, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(InputError, match="did not finish"):
        await load(f"{site.url}/endless?size=1", "localhost")


async def test_dead_and_malformed_urls(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, cause in [
            (f"http://localhost:{closed.getsockname()[1]}/", "download failed"),
            (f"http://unknown.localhost:{site.port}/", "not found"),
            ("http://[", "not a valid URL"),
            ("http://", "with a host"),
        ]:
            with pytest.raises(InputError, match=cause):
                await load(url, "localhost")


async def test_a_pdf_is_fetched_once_for_all_its_pages(site):
    pages = await MediaLoader(Limits(), 64, ["localhost"]).load_all([f"{site.url}/document"])
    assert ([each.place.page for each in pages], site.hits) == ([1, 2], ["/document"])
