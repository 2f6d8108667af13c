"""Drives Chromium through its DevTools pipe, with the events of a real mouse and keyboard."""

import base64
import json
import os
import select
import shutil
import subprocess
from fnmatch import fnmatch
from itertools import count
from time import monotonic, sleep

PROGRAM = shutil.which("chromium") or shutil.which("google-chrome")
# Only what hangs takes so long.
PATIENCE = 120
FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)
MODIFIERS = {"Alt": 1, "Ctrl": 2, "Shift": 8}
BUTTONS = {"left": 1, "right": 2, "middle": 4}
KEY_CODES = {"Backspace": 8, "Enter": 13, "Escape": 27, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46}


class Chromium:
    def __init__(self, profile):
        # It reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", PROGRAM, *FLAGS]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*command, f"--user-data-dir={profile}", "about:blank"], **pipes)
        self.numbers = count()
        self.unread = b""
        self.tabs = {}

    def send(self, method, session=None, **params):
        message = {"id": next(self.numbers), "method": method, "params": params}
        self.process.stdin.write(json.dumps(message | ({"sessionId": session} if session else {})).encode() + b"\0")
        self.process.stdin.flush()
        return message["id"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, session=None, **params):
        """Events that come before the answer go to their tabs."""
        number = self.send(method, session, **params)
        while (message := self.receive()).get("id") != number:
            if "method" in message and message.get("sessionId") in self.tabs:
                self.tabs[message["sessionId"]].hear(message["method"], message["params"])
        assert "error" not in message, (method, message)
        return message["result"]

    def close(self):
        with self.process:
            self.send("Browser.close")


class Tab:
    """`problems` has the page's uncaught exceptions, and whatever its Content-Security-Policy refused."""

    def __init__(self, browser, size=(1366, 768)):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        browser.tabs[self.session] = self
        self.problems = []
        self.handlers = {}
        for domain in ("Runtime", "Log", "Page"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call(
            "Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1, mobile=False
        )

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def hear(self, event, params):
        if event == "Runtime.exceptionThrown":
            self.problems.append(params["exceptionDetails"])
        elif event == "Log.entryAdded" and params["entry"]["source"] == "security":
            self.problems.append(params["entry"])
        elif event == "Page.javascriptDialogOpening":
            self.browser.send("Page.handleJavaScriptDialog", self.session, accept=True)
        elif event == "Fetch.requestPaused":
            self.answer(params["requestId"], params["request"])

    def intercept(self, handlers, stage="Request"):
        """For each pattern of addresses, `handler(method, body)` gives a status and JSON, "lose", or None to pass."""
        self.handlers = handlers
        self.call("Fetch.enable", patterns=[{"urlPattern": pattern, "requestStage": stage} for pattern in handlers])

    def answer(self, number, request):
        body = b"".join(base64.b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", []))
        handler = next(one for pattern, one in self.handlers.items() if fnmatch(request["url"], pattern))
        answer = handler(request["method"], json.loads(body) if body else None)
        if answer is None:
            self.browser.send("Fetch.continueRequest", self.session, requestId=number)
        elif answer == "lose":
            self.browser.send("Fetch.failRequest", self.session, requestId=number, errorReason="Failed")
        else:
            content = base64.b64encode(json.dumps(answer[1]).encode()).decode()
            self.browser.send(
                "Fetch.fulfillRequest", self.session, requestId=number, responseCode=answer[0], body=content
            )

    def visit(self, address):
        self.value("window.isLeft = true")
        self.call("Page.navigate", url=address)
        self.wait_for("!window.isLeft && document.readyState === 'complete'")

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)
        del self.browser.tabs[self.session]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression):
        deadline = monotonic() + PATIENCE
        while not self.value(f"Boolean({expression})"):
            assert not self.problems, self.problems
            assert monotonic() < deadline, (expression, self.text("body"))
            sleep(0.01)

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def place_of(self, selector, text=""):
        """The middle of the first visible element that holds the text, once there is one."""
        found = f"""[...document.querySelectorAll({json.dumps(selector)})].find(
            (one) => one.checkVisibility() && one.textContent.includes({json.dumps(text)}))"""
        self.wait_for(found)
        box = self.value(f"{found}.getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def mouse(self, kind, place, holding=None, **params):
        modifiers = MODIFIERS.get(holding, 0)
        self.call("Input.dispatchMouseEvent", type=kind, x=place[0], y=place[1], modifiers=modifiers, **params)

    def point_at(self, place):
        self.mouse("mouseMoved", place)

    def drag(self, *places, button="left", holding=None):
        """Presses at the first place and lets go at the last. With one place, it is a click."""
        self.mouse("mousePressed", places[0], holding, button=button, buttons=BUTTONS[button], clickCount=1)
        for place in places[1:]:
            self.mouse("mouseMoved", place, holding, button=button, buttons=BUTTONS[button])
        self.mouse("mouseReleased", places[-1], holding, button=button, clickCount=1)

    def click_on(self, selector, text=""):
        self.drag(self.place_of(selector, text))

    def turn_wheel(self, place, pixels):
        self.mouse("mouseWheel", place, deltaX=0, deltaY=pixels)

    def press(self, *keys, is_repeat=False):
        """Each is as "b", "Enter" or "Ctrl z"."""
        for chord in keys:
            *held, key = chord.split(" ")
            event = {"key": key, "modifiers": sum(MODIFIERS[name] for name in held), "autoRepeat": is_repeat}
            event["windowsVirtualKeyCode"] = KEY_CODES.get(key) or (ord(key.upper()) if key.isalnum() else 0)
            text = "" if held else "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
