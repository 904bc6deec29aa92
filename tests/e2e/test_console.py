"""The console, in a real browser."""
import pytest

from browser import Browser
from harness import BUILD, until
from installed import skip_if_sanitized
from web import ANY_PORT

MARKUP = '</pre></code><img src=x onerror="document.title=1"><script>alert(1)</script>&amp;'
UPPER = {"plugin": BUILD / "examples/plugin.so", "core": 2, "max": 4, "cooldown": "1h"}
# Whether anything is drawn above the highest grid line, where only the marks of resizes go.
HAS_MARK = """(() => {
    const canvas = document.querySelector('.plot canvas');
    return canvas.getContext('2d').getImageData(0, 0, canvas.width, 10).data.some(Boolean);
})()"""


@pytest.fixture(scope="module")
def chromium():
    skip_if_sanitized()
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium, daemon):
    """It leaves the page before the daemon ends, and has then had nothing to complain of."""
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.complaints() == []


def sign_in(browser, daemon, executors):
    daemon.start(executors, listen=ANY_PORT)
    link = daemon.ctl("console").stdout.strip()
    browser.driver.get(link)
    browser.find("#daemon", "Live")
    return link


def test_failed_tasks_stay_text_and_can_be_retried(browser, daemon, gate):
    link = sign_in(browser, daemon, {"charges": {"worker": gate.worker, "core": 1}, "upper": UPPER})
    task = daemon("SUBMIT", "charges", MARKUP, "KEY", MARKUP)
    gate.next().fail(MARKUP)
    daemon.await_status("charges", failed_kept=1)
    daemon.save({}, **{MARKUP: 1})
    daemon.refusal("RELOAD")
    browser.click("a.name", "charges")
    browser.find("#trouble", MARKUP[:40])
    browser.find(".finding", "config file on disk")
    assert browser.find(".error").text == MARKUP
    browser.press("Inspect")
    browser.find("dialog", f"Task {task}")
    assert browser.evaluate(
        "[...document.querySelectorAll('dialog pre')].map((each) => each.textContent)"
    ) == [MARKUP] * 3
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 3
    assert browser.driver.title == "charges · executord"
    browser.press("Close", "dialog")

    browser.resize(375, 700)
    until(lambda: browser.evaluate(
        "[document.documentElement, ...document.querySelectorAll('.scroll')]"
        ".every((each) => each.scrollWidth <= each.clientWidth)"))
    browser.resize(1360, 1600)
    browser.press("Retry", "td")
    assert gate.next().succeed().id == task
    browser.find(".empty", "No failed task")

    origin = link.split("login")[0]
    loaded = browser.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(address.startswith(origin) for address in loaded) and len(loaded) > 10
    visited = browser.driver.execute_cdp_cmd("Page.getNavigationHistory", {})["entries"]
    assert not [entry for entry in visited if entry["url"] == link]

    daemon("TOKEN", "ROTATE")
    browser.click("a.brand")
    browser.find("#trouble", "This session has ended")
    browser.driver.get(link)
    browser.find("pre", "executorctl console")
    assert all("401" in complaint for complaint in browser.complaints())


def test_tuning_history_and_canaries(browser, daemon):
    sign_in(browser, daemon, {"upper": UPPER, "fanout": {"core": 1, "max": 2}})
    daemon("CALL", "upper", "x")
    until(lambda: any(daemon.main.json("SERIES", "upper")["completions"]))
    browser.click("a.name", "upper")
    browser.find(".legend", "Max 4")
    assert not browser.evaluate(HAS_MARK)
    browser.type("max", "<b>")
    browser.press("Apply")
    browser.find(".outcome .critical", "<b>")
    assert all("400" in complaint for complaint in browser.complaints())

    browser.type("max", "9")
    browser.type("others", "rate=30 per minute retry.attempts=3")
    daemon("TUNE", "upper", "queue", 7)
    browser.press("Apply")
    browser.find(".outcome", "Applied")
    overrides = daemon.status("upper")["overrides"]
    assert overrides == {
        "max": "9", "queue": "7", "rate": "30/60s", "retry": "true", "retry.attempts": "3"}
    browser.find(".legend", "Max 9")
    assert "max 4 → 9" in browser.find(".plot").get_attribute("aria-label")
    assert browser.evaluate(HAS_MARK)

    browser.find("td", "max 4 → 9")
    browser.press("Roll back to this")
    browser.press("Cancel", "dialog")
    browser.press("Pause")
    browser.press("Pause", "dialog")
    assert daemon.await_status("upper", state="paused")["max"] == 9
    browser.press("Roll back to this")
    browser.press("Roll back to this", "dialog")
    assert daemon.await_status("upper", max=4)["queue"] == 7
    browser.find("td", "rollback to 2")
    browser.type("max", "6")
    browser.press("Apply")
    browser.find(".outcome", "Held")
    browser.press("Fill in the form")
    browser.press("Apply")
    daemon.await_status("upper", max=6, pending=None)

    for name in ("<i>web-1", "web-2"):
        daemon.connect()("JOIN", "fanout", "INSTANCE", name)
    browser.evaluate("location.hash = '#/executors/fanout'")
    browser.find("td", "<i>web-1")
    browser.type("max", "5")
    browser.type("canary", "web-2")
    browser.press("Apply")
    browser.find("h2", "Canary max=5")
    assert [each["max"] for each in daemon.status("fanout")["instances"]] == [2, 5]
    browser.press("Promote")
    browser.press("Promote", "dialog")
    daemon.await_status("fanout", max=5, canary=None)
    browser.click("nav a", "History")
    browser.find("td", "promote")


def test_a_question_asked_right_after_another_gets_its_own_answer(browser, daemon):
    sign_in(browser, daemon, {"upper": UPPER})
    browser.click("a.name", "upper")
    browser.evaluate("""((pause) => {
        pause.click();
        document.querySelector('dialog[open] button').click();
        pause.click();
    })(arguments[0])""", browser.find("main button", "Pause"))
    browser.driver.execute_async_script(
        "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    browser.press("Pause", "dialog")
    daemon.await_status("upper", state="paused")


def test_a_selected_setting_stays_selected_when_it_changes(browser, daemon):
    sign_in(browser, daemon, {"upper": UPPER})
    browser.click("a.name", "upper")
    field = browser.find("input[name=max]")
    browser.evaluate("arguments[0].focus(), arguments[0].select()", field)
    daemon("TUNE", "upper", "max", 12)
    until(lambda: field.get_property("value") == "12")
    field.send_keys("6")
    assert field.get_property("value") == "6"


@pytest.mark.parametrize("name", [".", ".."])
def test_a_name_of_dots_reaches_its_own_executor(browser, daemon, name):
    sign_in(browser, daemon, {name: UPPER})
    browser.click("a.name", name)
    browser.find(".legend", "Max 4")
    browser.type("max", "9")
    browser.press("Apply")
    daemon.await_status(name, max=9)


@pytest.mark.xdist_group("postgres")
def test_every_host_is_listed_with_its_revision(fleet, browser):
    first, = fleet.start({"upper": UPPER}, listen=ANY_PORT)
    second, = fleet.start({"upper": UPPER})
    second("TUNE", "upper", "max", 8)
    browser.driver.get(first.ctl("console").stdout.strip())
    until(lambda: browser.evaluate(
        "[...document.querySelectorAll('.hosts td.number')].map((each) => each.textContent)"
    ) == ["2", "2"])
    browser.find(".hosts", str(second.socket))
