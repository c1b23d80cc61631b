"""The `tools` setting, and what it makes of a card and an inbox row."""

import html
import json
import re

import pytest

from tests.support.requests import Program
from tests.support.shop import plan
from tests.support.streams import STARTED, approval, paused, proposes, reports

ORDER_LINK = "https://shop.test/orders/{order}"


@pytest.fixture
def card(root, shop, pages_of):
    def page_for(arguments, **description):
        thread = root.start(shop(tools={"refund": description}).slug, plan([arguments]))
        thread.rested()
        return re.search(r"<article.*</article>", pages_of(root).get(f"/threads/{thread.id}/").text, re.DOTALL)[0]

    return page_for


@pytest.mark.parametrize(
    ("description", "place"),
    [
        ({"titel": "x"}, "titel"),
        ({"title": "Refund {amount"}, "title"),
        ({"title": "Refund {{amount}}"}, "title"),
        ({"title": "x" * 201}, "title"),
        ({"mask": ["items[0].card"]}, "mask"),
        ({"mask": ["items.0.card"]}, "mask"),
        ({"mask": "iban, card"}, "mask"),
        ({"mask": ["$.card"]}, "mask"),
        ({"subject": [1]}, "subject"),
        ({"mask": ["a"], "unmask": ["a"]}, "unmask"),
        ({"show": {"note": "markdown"}}, "show.note"),
        *(
            ({"show": {"order": link}}, "show.order")
            for link in (
                "javascript://shop.test/{order}",
                "https://{order}/",
                "https://shop.test{order}",
                "https://shop.test:{order}/",
                "https://{order}@shop.test/",
                "https://shop.test\\{order}",
            )
        ),
    ],
)
def test_a_wrong_description_is_refused_with_its_place(root, description, place):
    reply = root.request("POST", "agents/", {"slug": "never-saved", "tools": {"refund": description}})
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, f"tools.refund.{place}")


def test_a_pasted_description_is_stored_as_a_clean_one(shop):
    pasted = {" refund": {"title": "Refund\u00a0{ amount } ", "subject": "order\n", "caution": "", "mask": []}, "b": {}}
    assert shop().change(tools=pasted)["tools"] == {"refund": {"title": "Refund {amount}", "subject": ["order"]}}


def test_apply_sets_tools_and_a_file_without_them_takes_no_mask_off(console, root, tmp_path):
    file = tmp_path / "agents.toml"
    agent = '[agents.described]\nurl = "http://127.0.0.1:1/"\n'
    file.write_text(f'{agent}[agents.described.tools.refund]\nmask = ["iban"]\n')
    assert 'tool "refund": {} -> {"mask":["iban"]}' in console.run("apply", str(file)).stdout
    file.write_text(agent)
    assert "already" in console.run("apply", str(file)).stdout
    assert root.get("agents/described/")["tools"] == {"refund": {"mask": ["iban"]}}


def test_a_title_follows_the_edit_and_heads_the_inbox_row(root, shop, pages_of):
    agent = shop(tools={"refund": {"title": "Refund {amount} {currency} to {customer.name} {pin}", "mask": ["pin"]}})
    thread = root.start(agent.slug, plan([{"amount": 355, "customer": {"name": "Zoë\n<b>"}, "pin": 1234}, 5]))
    title = thread.batch["items"][0]["title"]
    assert re.fullmatch(r"Refund 355 \(no currency\) to Zoë <b> \[masked \w{8}\]", title)
    assert f"<bdi>{html.escape(title)}, and 1 more</bdi></a>" in pages_of(root).get(f"/?agent={agent.slug}").text
    assert thread.vote(0, "approve", edited_arguments={"amount": 35.5})["title"].startswith("Refund 35.5 ")


def test_a_row_with_no_description_is_titled_by_its_call(root, shop, pages_of):
    agent = shop()
    thread = root.start(agent.slug, plan([{"order": "17", "amount": 5, "reason": "Broken lid"}]))
    assert thread.batch["items"][0]["title"] == "refund"
    row = html.unescape(pages_of(root).get(f"/?agent={agent.slug}").text)
    assert '<bdi>refund (order: "17", amount: 5, reason: Broken lid)</bdi></a>' in row


@pytest.mark.parametrize(
    ("order", "address"),
    [
        (7, "https://shop.test/orders/7"),
        ("@evil.test/?a#b", "https://shop.test/orders/%40evil.test%2F%3Fa%23b"),
        ("..", None),
        ("", None),
        ({"id": 7}, None),
    ],
)
def test_a_value_cannot_bend_a_link(card, order, address):
    page = card({"order": order}, show={"order": ORDER_LINK})
    assert re.findall(r'href="(http[^"]*)"', page) == [address] * bool(address)


def test_a_masked_value_is_in_no_link(card):
    assert "shop.test" not in card({"order": "A-7"}, show={"order": ORDER_LINK}, mask=["order"])


@pytest.mark.parametrize(
    ("link", "host", "misleads"),
    [
        ('<a href="https://evil.test/x">https://shop.example.com/pay</a>', "evil.test", True),
        ('<a href="https://shop.example.com@evil.test/">shop.example.com</a>', "evil.test", True),
        ('<a href="https://evil.test\\@shop.example.com/">shop.example.com</a>', "evil.test", True),
        ('<a href="https://sh\u043ep.example.com/">shop.example.com</a>', "xn--shp-ted.example.com", True),
        ('<!--><a href="https://evil.test/">Pay</a>-->', "evil.test", False),
        ('<a href="https://www.shop.example.com/">shop.example.com</a>', "www.shop.example.com", False),
    ],
)
def test_a_link_in_html_is_listed_by_the_host_that_a_browser_would_open(card, link, host, misleads):
    page = card({"note": link}, show={"note": "html"})
    assert re.findall(r'(really )?leads to <strong class="host">(.*?)<', page) == [("really " * misleads, host)]


def test_sql_is_laid_out_unless_that_could_change_what_it_seems_to_say(card):
    sql = "update orders set total = 0 where id = 7 or 1 = 1"
    assert "update orders\nset total = 0\nwhere id = 7\n  or 1 = 1" in card({"sql": sql}, show={"sql": "code"})
    assert "delete from orders -- where id = 7<" in card(
        {"sql": "delete from orders -- where id = 7"}, show={"sql": "code"}
    )


def test_a_diff_marks_its_lines(card):
    page = card({"patch": "--- a\n+++ b\n-old\n+new\n same\n"}, show={"patch": "diff"})
    assert re.findall(r"<(del|ins)>(.*?)<", page) == [("del", "old"), ("ins", "new")]


def test_a_lookup_of_the_same_subject_stands_beside_the_card_with_what_differs(root, play, pages_of):
    lookups = []
    for number in (7, 8):
        lookups += proposes(number, name="lookup", arguments=json.dumps({"id": number}))
        lookups.append(reports(number, json.dumps({"customer": {"name": "Ann", "iban": f"XX{number}1"}})))
    change = proposes("a", name="pay", arguments=json.dumps({"customer": "7", "name": "Ann", "iban": "XX99"}))
    thread, _ = play([STARTED, *lookups, *change, paused(approval("a"))], tools={"pay": {"subject": ["customer"]}})
    thread.rested()
    page = re.search(r"<article.*</article>", pages_of(root).get(f"/threads/{thread.id}/").text, re.DOTALL)[0]
    assert re.findall(r"<(del|ins)>&quot;(.*?)&", page) == [("del", "XX71"), ("ins", "XX99")]
    assert page.count("Earlier here") == 1
    assert "XX81" not in page


def test_a_misleading_link_is_pointed_out_with_no_description(card):
    link = f'<a href="https://evil.test/">{" " * 600}shop.exam\u200bple.com</a>'
    assert "but leads to evil.test" in card({"body": link})


def test_the_preview_names_what_it_leaves_out_however_much_else_there_is(card):
    junk = "".join(f"<x{number}>" for number in range(20))
    page = card({"body": f'{junk}<td background="https://evil.test/"><div hidden id=a><script>'}, show={"body": "html"})
    assert "The preview leaves out: images, styling, scripts, x0" in page


def test_one_changed_digit_is_marked(console, app, ann, pages_of):
    call = {
        "tool": "pay",
        "arguments": {"iban": "DE89370400440582013000"},
        "before": {"iban": "DE89370400440532013000"},
    }
    with Program(console) as program:
        request = app.ok("POST", "requests/", {"agent": program.slug, "calls": [call]})
    assert re.findall("<mark>(.*?)<", pages_of(ann).get(f"/threads/{request['id']}/").text) == ["3", "8"]


def test_search_finds_the_words_of_a_title(root, shop, pages_of):
    thread = root.start(shop(tools={"refund": {"title": "Reimburse {amount}"}}).slug, plan([4711]))
    thread.rested()
    assert thread.id in pages_of(root).get("/?q=reimburse+4711").text
