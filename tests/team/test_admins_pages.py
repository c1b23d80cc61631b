"""What an admin meets in their first week."""

import html
import re

from tests.support.agent import Plain
from tests.support.server import PASSWORD
from tests.support.streams import asking_for
from tests.team.support import Browser, unique

ADD_USER = "/admin/approvals/user/add/"


def text_of(reply):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", reply.text)).split())


def test_a_name_that_exists_in_any_letter_case_is_an_error_at_its_field(site, staff):
    name = staff.hire().name
    for typed in (name, name.upper(), f" {name.title()} "):
        page = site.send_form(ADD_USER, username=typed, role="reviewer", usable_password="false")
        assert page.status_code == 200
        assert re.search(r'id="id_username_error".*?already exists', page.text)


def test_an_agents_error_clears_when_a_run_goes_through_or_its_address_is_corrected(root, play):
    thread, agent = play(Plain(500), asking_for("a"), Plain(500))
    path = f"agents/{thread.rested()['agent']}/"
    assert "HTTP 500" in root.get(path)["last_error"]
    thread.say("again")
    assert (root.get(path)["last_error"], root.get(path)["last_error_at"]) == ("", None)
    thread.submit("approve")
    assert root.ok("PATCH", path, {"name": "Renamed"})["last_error"]
    assert root.ok("PATCH", path, {"url": f"{agent.url}other"})["last_error"] == ""


def test_a_renamed_agent_keeps_its_whole_trail_and_gets_none_of_its_successors(root, agent):
    first, renamed = agent(), unique("renamed")
    root.start(first.slug, "a").submit("approve")
    before = root.all(f"audit/?agent={first.slug}")
    root.ok("PATCH", f"agents/{first.slug}/", {"slug": renamed})
    root.register(first.url, slug=first.slug)
    *earlier, rename = root.all(f"audit/?agent={renamed}")
    assert (earlier, rename["action"]) == (before, "agent.changed")


def test_audit_offers_choices_by_name_and_says_what_each_row_is_about(root, site, agent):
    slug = agent(name=(name := unique("Billing"))).slug
    thread = root.start(slug, "staging")
    thread.submit("approve")
    page = site.get(f"/audit/?agent={slug}&tool=deploy")
    assert f'<option value="{slug}" selected>{name}</option>' in page.text
    assert '<option value="deploy" selected>' in page.text
    assert f'<option value="{thread.id}">staging (' in page.text
    assert f'approved deploy {{"target": "staging"}} staging · {name}' in text_of(page)
    assert "started the thread" not in text_of(page)
    assert root.all(f"audit/?agent={slug}&tool=other") == []


def test_setting_a_password_unlocks_its_user(console, site, staff):
    user = staff.hire(password=PASSWORD)
    with Browser(console) as browser:
        assert [browser.sign_in(user.name, "wrong").status_code for _ in range(5)][-1] == 429
        path, new = user.page.replace("change", "password"), f"{PASSWORD} again"
        site.save(path, usable_password="true", password1=new, password2=new)
        assert browser.sign_in(user.name, new).status_code == 302


def test_settings_that_cannot_work_as_meant_get_a_warning(root, site, staff, agent):
    group = staff.group()
    requester = staff.hire("requester", group)
    assert f"does not let {requester.name} review anything" in text_of(site.get(requester.page))
    page = text_of(site.get(f"/agents/{agent(reviewer_groups=[group.name], required_approvals=100).slug}/"))
    assert "A call needs 100 approvals, but only" in page
    assert f"does not let {requester.name} review anything" in page


def test_ones_own_password_and_each_command_are_on_the_trail_as_what_they_were(console, root, site, staff):
    user, new = staff.hire(password=PASSWORD), f"{PASSWORD} again"
    with Browser(console) as browser:
        browser.sign_in(user.name)
        browser.send_form("/password/", old_password=PASSWORD, new_password1=new, new_password2=new)
        browser.sign_in(user.name, "wrong")
    console.shell(f"call_command('axes_reset_username', {user.name!r})")
    console.run("changepassword", user.name, input=f"{PASSWORD}\n{PASSWORD}\n", start_new_session=True)
    entries = [each for each in root.all("audit/?action=user") if each["data"]["user"] == user.name]
    assert [(each["actor"], each["action"], each["data"].get("via")) for each in entries[1:]] == [
        (user.name, "user.password_changed", None),
        ("console", "user.unlocked", "command"),
        ("console", "user.password_set", "command"),
    ]
    page = text_of(site.get("/audit/?action=user"))
    assert f"console command line set the password of {user.name}" in page
    assert "automatic" not in page


def test_django_admin_and_the_api_reference_lead_to_the_one_sign_in_page(console):
    with Browser(console, follow_redirects=True, headers={"Accept": "text/html"}) as browser:
        for path in ("/admin/approvals/user/", "/api/v1/docs/"):
            page = browser.get(path)
            assert (page.url.path, page.url.params["next"]) == ("/login/", path)


def test_an_auditor_reads_what_reviewers_read_and_cannot_act_even_in_a_thread_of_their_own(root, staff, agent):
    slug, person = agent(reviewer_groups=[staff.group().name]).slug, staff.hire("requester")
    thread = person.start(slug, "a")
    root.ok("POST", f"batches/{thread.batch['id']}/notes/", {"text": "For reviewers"})
    staff.change(person, "auditor")
    assert [note["text"] for note in thread.batch["notes"]] == ["For reviewers"]
    assert person.all(f"audit/?agent={slug}") == root.all(f"audit/?agent={slug}")
    assert person.refusal("POST", f"threads/{thread.id}/withdraw/") == (403, "permission_denied")
    thread.seen_by(root).submit("approve")
    assert person.get(f"insights/?agent={slug}") == root.get(f"insights/?agent={slug}")
