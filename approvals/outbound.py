"""How the console reaches agents and receivers: whom it trusts, and whether it goes through a proxy."""

import contextlib
import functools
import ipaddress
import ssl
import urllib.request

import certifi
import httpx


class UnusableProxy(Exception):
    """The message leaves out the proxy's address, which may hold a password."""


@functools.cache
def authorities() -> ssl.SSLContext:
    """The usual ones, and the system's, which is where a company puts its own."""
    trust = ssl.create_default_context()
    trust.load_verify_locations(certifi.where())
    return trust


def transport_to(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    """A transport for one request. A bare one follows no redirect and keeps no cookie."""
    # A reused connection can die as the request leaves, and then nobody knows whether it arrived.
    limits = httpx.Limits(max_keepalive_connections=0)
    try:
        return httpx.AsyncHTTPTransport(verify=authorities(), limits=limits, proxy=proxy_for(url))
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
    return listed if listed == "*" else f"{listed},localhost,127.0.0.0/8,::1,0.0.0.0"


@functools.cache
def _proxies() -> dict[str, str]:
    return {name: value.strip() for name, value in urllib.request.getproxies().items()}


def _covers(entry: str, url: httpx.URL) -> bool:
    """An entry is an address, a range, or a name with all its subdomains. It may have a port."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name, hosts = entry.lstrip("*.").lower(), (url.host, url.netloc.decode())
    return entry == "*" or any(f".{host}".endswith(f".{name}") for host in hosts if name)
