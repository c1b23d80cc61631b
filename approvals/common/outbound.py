"""How the console reaches agents, receivers and issuers: whom it trusts, and whether it goes through a proxy."""

import contextlib
import functools
import hashlib
import ipaddress
import os
import re
import ssl
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

import certifi
import httpx2
from django.conf import settings

_CERTIFICATE = re.compile(r"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")
_THIS_MACHINE = ("localhost", "127.0.0.0/8", "::1", "0.0.0.0")


class UnusableProxy(Exception):
    """The message leaves out the proxy's address, which may hold a password."""


@functools.lru_cache(100)
def tls_context(client_certificate: str = "") -> ssl.SSLContext:
    """Make a context that trusts the console's authorities, and shows the certificate if one is given."""
    context = ssl.create_default_context()
    context.load_verify_locations(_authorities_file())
    if client_certificate:
        with tempfile.NamedTemporaryFile() as file:  # Python reads one only from a file; this one is private and brief
            file.write(client_certificate.encode())
            file.flush()
            context.load_cert_chain(file.name, password="")  # With no password, OpenSSL would ask at the terminal.
    return context


def requests_options(url: str) -> dict[str, Any]:
    """Give the options for single sign-on, where Authlib uses Requests."""
    proxy = proxy_for(httpx2.URL(url))
    if proxy:
        proxies = {"all": proxy}
    else:
        proxies = {}
    return {"trust_env": False, "proxies": proxies, "verify": _authorities_file(), "default_timeout": 15}


def environment() -> dict[str, str]:
    """Give the variables for a process whose libraries take their trust and their proxies from them."""
    authorities = _authorities_file()
    return {**os.environ, "no_proxy": _never_proxied(), "REQUESTS_CA_BUNDLE": authorities, "SSL_CERT_FILE": authorities}


def _all_authorities() -> str:
    """Gather the public authorities, the company's and the system's, as PEM text."""
    named = [certifi.where(), settings.CA_FILE, os.environ.get("REQUESTS_CA_BUNDLE")]
    files = [Path(file) for file in named if file]
    system = ssl.get_default_verify_paths()
    if system.cafile:
        files.append(Path(system.cafile))
    if system.capath:
        files += Path(system.capath).glob("*.[0-9]")  # OpenSSL reads only the files that are named by their hash
    certificates: list[str] = []
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in files:
        with contextlib.suppress(OSError):  # As in OpenSSL, a dead link or a damaged file harms no other.
            trial.load_verify_locations(file)
            certificates += _CERTIFICATE.findall(file.read_text("ascii", "ignore"))
    return "".join(f"{each}\n" for each in dict.fromkeys(certificates))


@functools.cache
def _authorities_file() -> str:
    """Write the one file that every library trusts. It is with the data, since systems clear out temporary files."""
    if os.access(settings.DATA_DIR, os.W_OK):
        folder = settings.DATA_DIR
    else:
        folder = Path(tempfile.mkdtemp())
    certificates = _all_authorities()
    # Processes with different settings may share the folder, so the file is named after what it holds.
    file = Path(folder, f"authorities-{hashlib.sha256(certificates.encode()).hexdigest()[:16]}.pem")
    if not file.exists():
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, "draft")
            draft.write_text(certificates)
            draft.replace(file)
    return str(file)


def transport_to(url: httpx2.URL, client_certificate: str = "") -> httpx2.AsyncHTTPTransport:
    """Make a transport for one request. A bare one follows no redirect and keeps no cookie."""
    # A reused connection can die as the request leaves, and then nobody knows whether it arrived.
    limits = httpx2.Limits(max_keepalive_connections=0)
    try:
        return httpx2.AsyncHTTPTransport(verify=tls_context(client_certificate), limits=limits, proxy=_proxy_to(url))
    except (ValueError, ImportError, httpx2.InvalidURL):
        raise UnusableProxy(f"the proxy that is set for {url.scheme} is not an http or https address") from None


def _proxy_to(url: httpx2.URL) -> httpx2.Proxy | str | None:
    """A proxy that speaks TLS is trusted by the same authorities as everything else."""
    address = proxy_for(url)
    if address and httpx2.URL(address).scheme == "https":
        return httpx2.Proxy(address, ssl_context=tls_context())
    return address


def proxy_for(url: httpx2.URL) -> str | None:
    """Choose the proxy by the usual variables.

    The libraries read them too, but they send loopback to the proxy, and each misses some form of `NO_PROXY`.
    """
    proxy = _proxies().get(url.scheme) or _proxies().get("all")
    if not proxy or any(_covers(entry.strip(), url) for entry in _never_proxied().split(",")):
        return None
    if "://" in proxy:
        return proxy
    return f"http://{proxy}"


def _never_proxied() -> str:
    """Give `NO_PROXY` with this machine added, because a proxy would take its names to mean the proxy's own."""
    listed = _proxies().get("no", "")
    if listed == "*":
        return listed
    return ",".join([listed, *_THIS_MACHINE])


def is_this_machine(url: httpx2.URL) -> bool:
    return any(_covers(entry, url) for entry in _THIS_MACHINE)


@functools.cache
def _proxies() -> dict[str, str]:
    return {name: value.strip() for name, value in urllib.request.getproxies().items()}


def _covers(entry: str, url: httpx2.URL) -> bool:
    """An entry is an address, a range, or a name with all its subdomains. It may have a port."""
    host = url.host.rstrip(".").removeprefix("::ffff:")
    port = url.port or (443 if url.scheme == "https" else 80)
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.lstrip("*.").lower().replace("[", "").replace("]", "")
    return entry == "*" or any(f".{each}".endswith(f".{name}") for each in (host, f"{host}:{port}") if name)
