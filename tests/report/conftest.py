"""One interface to headless Chromium, through Playwright, and to headless Firefox, through WebDriver BiDi.

Playwright drives only its own patched build of Firefox, so the system's is driven through the protocol directly.
"""

import base64
import io
import itertools
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import PIL.Image
import pytest

LAPTOP_WIDTH = 1280
VIEWPORT_HEIGHT = 800
TIMEOUT = 60  # seconds
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
WEBDRIVER_KEYS = {"PageUp": "\ue00e", "PageDown": "\ue00f", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}


class ChromiumDriver:
    def __init__(self, page):
        self._page, self.log_messages = page, []
        page.on("console", lambda message: self.log_messages.append(message.text))
        page.on("pageerror", lambda error: self.log_messages.append(str(error)))

    def navigate(self, url):
        self._page.goto(url)

    def set_width(self, width):
        self._page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def move_mouse(self, position):
        self._page.mouse.move(*position)

    def drag_mouse(self, start, end):
        self.move_mouse(start)
        self._page.mouse.down()
        self.move_mouse(end)
        self._page.mouse.up()

    def tap(self, position):
        self._page.touchscreen.tap(*position)

    def press_key(self, key):
        self._page.keyboard.press(key)


class FirefoxDriver:
    def __init__(self, connection):
        self._connection, self._command_ids, self.log_messages = connection, itertools.count(), []
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self._context = self._send_command("browsingContext.create", type="tab")["context"]

    def navigate(self, url):
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_width(self, width):
        viewport = {"width": width, "height": VIEWPORT_HEIGHT}
        self._send_command("browsingContext.setViewport", context=self._context, viewport=viewport)

    def evaluate(self, expression):
        response = self._send_command(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert response["type"] == "success", response
        return json.loads(response["result"]["value"])

    def move_mouse(self, position):
        self._perform_pointer_actions("mouse", position)

    def drag_mouse(self, start, end):
        self._perform_pointer_actions("mouse", start, "pointerDown", end, "pointerUp")

    def tap(self, position):
        self._perform_pointer_actions("touch", position, "pointerDown", "pointerUp")

    def press_key(self, key):
        actions = [{"type": action, "value": WEBDRIVER_KEYS[key]} for action in ("keyDown", "keyUp")]
        self._perform_actions({"type": "key", "id": "keyboard", "actions": actions})

    def _perform_pointer_actions(self, pointer_type, *steps):
        """Each step is a position to move to, or the name of a button action."""
        actions = [
            {"type": step, "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "x": step[0], "y": step[1]}
            for step in steps
        ]
        parameters = {"pointerType": pointer_type}
        self._perform_actions({"type": "pointer", "id": pointer_type, "parameters": parameters, "actions": actions})

    def _perform_actions(self, source):
        self._send_command("input.performActions", context=self._context, actions=[source])

    def _send_command(self, method, **parameters):
        command_id = next(self._command_ids)
        self._connection.send(json.dumps({"id": command_id, "method": method, "params": parameters}))
        while (message := json.loads(self._connection.recv(TIMEOUT))).get("id") != command_id:
            self.log_messages.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


class Page:
    """Queries and actions by CSS selector. Positions are in viewport pixels."""

    def __init__(self, driver):
        self.driver = driver

    def query_all(self, selector, expression):
        """Evaluate `expression` for each matching `element`, once pending frames have been rendered."""
        return self.driver.evaluate(
            "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
            f".then(() => [...document.querySelectorAll({json.dumps(selector)})].map(element => {expression}))"
        )

    def get_texts(self, selector):
        return [" ".join(text.split()) for text in self.query_all(selector, "element.textContent")]

    def get_text(self, selector):
        return self.get_texts(selector)[0]

    def get_boxes(self, selector):
        """The left, top, width and height of each matching element."""
        return np.array(
            self.query_all(selector, "(box => [box.x, box.y, box.width, box.height])(element.getBoundingClientRect())")
        )

    def scroll_to_centre(self, selector, index=0):
        """Scroll an element into view, and return its centre."""
        self.driver.evaluate(
            f"document.querySelectorAll({json.dumps(selector)})[{index}].scrollIntoView({{block: 'center'}})"
        )
        box = self.get_boxes(selector)[index]
        return np.rint(box[:2] + box[2:] / 2).astype(int).tolist()

    def get_pixels(self, canvas_selector):
        """The RGB pixels of a canvas, on white."""
        (uri,) = self.query_all(canvas_selector, "element.toDataURL()")
        image = PIL.Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGBA")
        return np.asarray(PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image))[..., :3].astype(
            int
        )

    def activate_element(self, selector, index=0):
        position = self.scroll_to_centre(selector, index)
        self.driver.drag_mouse(position, position)

    def set_value(self, selector, value):
        events = "['input', 'change'].forEach(type => element.dispatchEvent(new Event(type, {bubbles: true})))"
        assert len(self.query_all(selector, f"(element.value = {json.dumps(value)}, {events})")) == 1

    def press_key(self, selector, key):
        self.query_all(selector, "element.focus()")
        self.driver.press_key(key)


def find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


@contextmanager
def launch_chromium(directory):
    executable = find_executable("chromium", "chromium-browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield ChromiumDriver(browser.new_page(offline=True, has_touch=True))


@contextmanager
def launch_firefox(directory):
    executable, client = find_executable("firefox-esr", "firefox"), pytest.importorskip("websockets.sync.client")
    command = [executable, "--headless", "--no-remote", "--profile", directory, "--remote-debugging-port", "0"]
    log_path, deadline = directory / "firefox.log", time.monotonic() + TIMEOUT
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not (match := re.search(r"listening on (ws://\S+)\s", log_path.read_text(errors="replace"))):
                assert process.poll() is None and time.monotonic() < deadline, log_path.read_text(errors="replace")
                time.sleep(0.1)
            with client.connect(f"{match[1]}/session", max_size=None, proxy=None) as connection:
                yield FirefoxDriver(connection)
        finally:
            process.terminate()


@pytest.fixture(scope="module", params=[launch_chromium, launch_firefox], ids=["chromium", "firefox"])
def driver(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def open_page(driver):
    """Opens a file. The page must log nothing, fetch nothing, fit the viewport, and parse no user text as markup."""

    @contextmanager
    def visit(path, width=LAPTOP_WIDTH):
        driver.log_messages.clear()
        driver.set_width(width)
        driver.navigate(path.as_uri())
        page = Page(driver)
        yield page
        assert page.get_texts("b, img[src=x]") == []
        assert all(page.query_all("img", "element.naturalWidth"))
        assert page.query_all("html", "element.scrollWidth <= innerWidth") == [True]
        assert driver.evaluate("performance.getEntriesByType('resource').length") == 0
        assert driver.log_messages == []

    return visit
