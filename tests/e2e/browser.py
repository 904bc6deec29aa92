"""Headless Chromium, which can reach nothing but 127.0.0.1."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import until

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIND = """[...document.querySelectorAll(arguments[0])].find(
    (each) => each.checkVisibility() && each.textContent.includes(arguments[1]))"""


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.resize(1360, 1600)

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector, text=""):
        """Waits for a visible element that contains the text."""
        return until(lambda: self.evaluate(FIND, selector, text))

    def click(self, selector, text=""):
        """Finds and clicks in one step, since the page may move between two."""
        until(lambda: self.evaluate(
            f"((found) => found && !found.click())({FIND})", selector, text))

    def press(self, label, within="main"):
        self.click(f"{within} button", label)

    def type(self, name, text):
        field = self.find(f"input[name={name}]")
        field.send_keys(webdriver.Keys.CONTROL, "a")
        field.send_keys(text)

    def complaints(self):
        """Script errors, failed loads and breaches of the page's policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]
