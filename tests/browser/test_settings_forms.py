"""Two tabs, reloads, Back and double clicks on the forms that change settings or issue secrets."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.server import PASSWORD
from tests.team.support import unique

URL = "http://127.0.0.1:9/"


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def double_click(page, name):
    """The second click comes when the server has answered the first, but before the browser has seen that answer."""
    posts = []

    def lose_the_first_answer(route):
        posts.append(route.fetch())
        route.fulfill(response=posts[-1]) if len(posts) > 1 else route.fulfill(status=204)

    page.route(page.url, lose_the_first_answer, times=2)
    with page.expect_response(lambda response: response.status == 204):
        page.get_by_role("button", name=name, exact=True).click()
    press(page, name)


@pytest.fixture(params=["pages", "admin"])
def agent_form(request, root, sign_in):
    """A page with a new agent's settings, and the agent's route."""
    slug = root.register(URL, description="one\ntwo")
    if request.param == "pages":
        return sign_in(root, f"/agents/{slug}/settings/"), f"agents/{slug}/"
    page = sign_in(root, "/admin/approvals/agent/")
    page.goto(f"/admin/approvals/agent/?q={slug}")
    page.get_by_role("link", name=slug).click()
    page.wait_for_url("**/change/**")
    return page, f"agents/{slug}/"


def test_an_older_tab_saves_only_its_own_changes_and_is_told_of_a_conflict(agent_form, root):
    (page, route), group = agent_form, unique("group")
    root.register(URL, reviewer_groups=[group])
    page.reload()
    other = second_tab(page)
    other.get_by_label("Required approvals").fill("2")
    other.get_by_label("Allow self approval").uncheck()
    other.get_by_label("Description").fill("theirs")
    other.get_by_label(group).first.check()
    press(other, "Save")
    theirs = root.get(route)

    page.get_by_label("Hold seconds").fill("5")
    page.get_by_label("Required approvals").fill("3")
    press(page, "Save")
    expect(page.get_by_label("Required approvals")).to_have_accessible_description(re.compile("This is now “2”"))
    expect(page.get_by_label(group).first).to_be_checked()
    assert root.get(route) == theirs
    press(page, "Save")
    assert root.get(route) == theirs | {"hold_seconds": 5, "required_approvals": 3}


def test_back_and_save_does_not_repeat_a_change_that_a_colleague_has_replaced(agent_form, root):
    page, route = agent_form
    page.get_by_label("Allow self approval").uncheck()
    page.get_by_label("Required approvals").fill("2")
    press(page, "Save")
    theirs = root.ok("PATCH", route, {"required_approvals": 3})
    page.go_back()
    press(page, "Save")
    assert root.get(route) == theirs


def test_an_older_tab_does_not_enable_a_disabled_user(console, root, sign_in):
    user = console.client(unique("user"), "reviewer", unique("group"))
    page = sign_in(root, "/admin/approvals/user/")
    page.goto(f"/admin/approvals/user/?q={user.name}")
    page.get_by_role("link", name=user.name).click()
    page.wait_for_url("**/change/**")
    other = second_tab(page)
    other.get_by_label("Active").uncheck()
    press(other, "Save")
    page.get_by_label("Email address").fill("ann@example.com")
    press(page, "Save")
    expect(page.locator("#result_list")).to_contain_text("ann@example.com")
    assert user.refusal("GET", "threads/")[0] == 401


def test_a_double_click_a_reload_and_back_all_show_the_one_token(console, root, sign_in):
    user, page = console.client(unique("user")), sign_in(root, "/admin/approvals/token/add/")

    def fill():
        page.get_by_label("User:").select_option(label=user.name)
        page.get_by_label("Name:").fill("job")

    fill()
    double_click(page, "Save")
    secret = page.locator(".secret").text_content()
    page.reload()
    expect(page.locator(".secret")).to_have_text(secret)
    page.go_back()
    fill()
    press(page, "Save")
    expect(page.locator(".secret")).to_have_text(secret)
    issued = [token["id"] for token in root.all(f"tokens/?user={user.name}") if token["name"] == "job"]
    assert issued == [secret.partition(".")[0]]


def test_a_double_click_a_reload_and_back_all_show_the_one_signing_secret(root, sign_in):
    name, page = unique("hook"), sign_in(root, "/admin/approvals/receiver/add/")

    def choose_to_replace():
        page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").check()
        page.get_by_label("Action:").select_option("replace_secret")

    page.get_by_label("Name:").fill(name)
    page.get_by_label("URL:").fill(URL)
    page.get_by_label("Enabled").uncheck()
    double_click(page, "Save")
    first = page.locator(".secret").text_content()
    page.get_by_role("link", name="Back to the receivers").click()
    choose_to_replace()
    double_click(page, "Go")
    second = page.locator(".secret").text_content()
    page.reload()
    expect(page.locator(".secret")).to_have_text(second)
    page.go_back()
    choose_to_replace()
    press(page, "Go")
    expect(page.locator(".secret")).to_have_text(second)
    assert first != second
    actions = [entry["action"] for entry in root.all("audit/?action=receiver") if entry["data"]["receiver"] == name]
    assert actions == ["receiver.added", "receiver.secret_replaced"]


def test_a_double_click_changes_a_password_once_and_keeps_its_owner_signed_in(console, sign_in):
    user = console.client(unique("hurried"))
    console.set_password(user.name)
    page, posts = sign_in(user, "/password/"), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    for field, text in {
        "old_password": PASSWORD,
        "new_password1": "a new phrase",
        "new_password2": "a new phrase",
    }.items():
        page.locator(f"[name={field}]").fill(text)
    page.evaluate(
        "button => [0, 50].forEach(wait => setTimeout(() => button.click(), wait))",
        page.locator("form.solo button").element_handle(),
    )
    expect(page.get_by_text("Your password is changed.")).to_be_visible()
    assert len(posts) == 1
