"""A page's form, read and sent back as a browser does."""

import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser


class Form(HTMLParser):
    """`values` are what the page's controls hold. Send an empty list to untick a box."""

    def __init__(self, browser, page):
        super().__init__()
        self.browser, self.page, self.values = browser, page, {}
        self._select = self._textarea = None
        self.feed(page.text)

    @classmethod
    def at(cls, browser, path):
        return cls(browser, browser.get(path))

    def send(self, **changes):
        return self.browser.post(self.page.url, data=self.values | changes)

    def save(self, **changes):
        reply = self.send(**changes)
        assert reply.status_code == 302, Form(self.browser, reply).errors

    def refused(self, **changes):
        """The form that comes back."""
        reply = self.send(**changes)
        assert reply.status_code in (200, 400)
        return Form(self.browser, reply)

    @property
    def errors(self):
        found = re.findall(r'class="errorlist.*?</ul>|class="(?:error|note tone-bad)".*?</p>', self.page.text)
        return html.unescape(" ".join(found))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "select":
            self._select = name
        elif tag == "option" and "selected" in given:
            self.values.setdefault(self._select, []).append(given["value"])
        elif tag == "textarea":
            self._textarea, self.values[name] = name, [""]
        elif tag == "input" and name and kind in ("checkbox", "radio"):
            self.values.setdefault(name, []).extend([given.get("value", "on")] * ("checked" in given))
        elif tag == "input" and name and kind != "submit":
            self.values[name] = [re.sub(r"[\r\n]", "", given.get("value", ""))]

    def handle_data(self, text):
        if self._textarea:
            self.values[self._textarea] = [re.sub(r"\r?\n", "\r\n", text.removeprefix("\n"))]

    def handle_endtag(self, tag):
        self._textarea = None


def secret_in(reply):
    assert "no-store" in reply.headers["cache-control"]
    return re.search(r'class="secret">(.*?)<', reply.text)[1]


def at_once(*acts):
    start = threading.Barrier(len(acts))

    def run(act):
        start.wait(30)
        return act()

    with ThreadPoolExecutor(len(acts)) as pool:
        return list(pool.map(run, acts))
