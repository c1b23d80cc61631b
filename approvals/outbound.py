"""How the console reaches agents, receivers and issuers: whom it trusts, and whether it goes through a proxy."""

import contextlib
import functools
import ipaddress
import ssl
import tempfile
import urllib.request
from typing import Any

import certifi
import httpx

_THIS_MACHINE = ("localhost", "127.0.0.0/8", "::1", "0.0.0.0")


class UnusableProxy(Exception):
    """The message leaves out the proxy's address, which may hold a password."""


@functools.lru_cache(100)
def tls_context(client_certificate: str = "") -> ssl.SSLContext:
    """It trusts the usual authorities, and the system's, which is where a company puts its own."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if client_certificate:
        with tempfile.NamedTemporaryFile() as file:  # Python reads one only from a file; this one is private and brief
            file.write(client_certificate.encode())
            file.flush()
            context.load_cert_chain(file.name, password="")  # without a password, OpenSSL would ask at the terminal
    return context


def requests_options(url: str) -> dict[str, Any]:
    """For Authlib's sessions, which are those of Requests."""
    proxy, authorities = proxy_for(httpx.URL(url)), ssl.get_default_verify_paths().cafile
    proxies = {"all": proxy} if proxy else {}
    return {"trust_env": False, "proxies": proxies, "verify": authorities or True, "default_timeout": 15}


def transport_to(url: httpx.URL, client_certificate: str = "") -> httpx.AsyncHTTPTransport:
    """A transport for one request. A bare one follows no redirect and keeps no cookie."""
    # A reused connection can die as the request leaves, and then nobody knows whether it arrived.
    limits = httpx.Limits(max_keepalive_connections=0)
    try:
        return httpx.AsyncHTTPTransport(verify=tls_context(client_certificate), limits=limits, proxy=proxy_for(url))
    except (ValueError, ImportError, httpx.InvalidURL):
        raise UnusableProxy(f"the proxy that is set for {url.scheme} is not an http or https address") from None


def proxy_for(url: httpx.URL) -> str | None:
    """By the usual variables. httpx would read them too, but it sends loopback to the proxy and knows no ranges."""
    proxy = _proxies().get(url.scheme) or _proxies().get("all")
    if not proxy or any(_covers(entry.strip(), url) for entry in never_proxied().split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def never_proxied() -> str:
    """`NO_PROXY`, with this machine added, because a proxy would take its names to mean the proxy's own."""
    listed = _proxies().get("no", "")
    return listed if listed == "*" else ",".join([listed, *_THIS_MACHINE])


def is_this_machine(url: httpx.URL) -> bool:
    return any(_covers(entry, url) for entry in _THIS_MACHINE)


@functools.cache
def _proxies() -> dict[str, str]:
    return {name: value.strip() for name, value in urllib.request.getproxies().items()}


def _covers(entry: str, url: httpx.URL) -> bool:
    """An entry is an address, a range, or a name with all its subdomains. It may have a port."""
    host, port = url.host.rstrip(".").removeprefix("::ffff:"), url.port or (443 if url.scheme == "https" else 80)
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.lstrip("*.").lower().replace("[", "").replace("]", "")
    return entry == "*" or any(f".{each}".endswith(f".{name}") for each in (host, f"{host}:{port}") if name)
