"""Seeded prose, sent to the page as the key events that real keyboards make."""

import random

# ruff: noqa: RUF001

# These are the modifiers of Chromium's DevTools protocol. Windows reports AltGr as Ctrl with Alt.
OPTION, CTRL, SHIFT = 1, 2, 8
ALT_GR = CTRL | OPTION

CODES = [
    *(f"Digit{digit}" for digit in "1234567890"),
    *(f"Key{letter}" for letter in "QWERTYUIOPASDFGHJKL"),
    "Semicolon",
    *(f"Key{letter}" for letter in "ZXCVBNM"),
    *("Comma", "Period", "Slash"),
]
DEAD = "◌"
US = "1234567890qwertyuiopasdfghjkl;zxcvbnm,./"
# A layout gives what each key in CODES types with each modifier. A space means that the key types nothing.
LAYOUTS = {
    "US": {0: US, SHIFT: "!@#$%^&*()QWERTYUIOPASDFGHJKL:ZXCVBNM<>?"},
    "Dvorak": {0: "1234567890',.pyfgcrlaoeuidhtns;qjkxbmwvz", SHIFT: '!@#$%^&*()"<>PYFGCRLAOEUIDHTNS:QJKXBMWVZ'},
    "AZERTY": {0: "&é\"'(-è_çàazertyuiopqsdfghjklmwxcvbn,;:!", SHIFT: "1234567890AZERTY", ALT_GR: " ◌#{[|◌\\^@  €"},
    "QWERTZ": {0: "1234567890qwertzuiopasdfghjklöyxcvbnm,.-", SHIFT: '!"§$%&/()=QWERTZ', ALT_GR: " ²³   {[]}@ €"},
    "Czech": {0: "+ěščřžýáíéqwertzuiopasdfghjklůyxcvbnm,.-", ALT_GR: "~◌◌◌◌◌`◌◌◌\\|€"},
    "US International": {0: US, ALT_GR: "¡²³¤€¼½¾‘’äåé®þüúíóöáßð", ALT_GR | SHIFT: "¹  £      ÄÅÉ"},
    "Polish on a Mac": {0: US, OPTION: "Ń™€ßį§¶•Ľľō∑ę®†ī◌◌óĻąś∂ń©ķ∆Żł", OPTION | SHIFT: "ŕŘ‹›řŖŗŠšŞŌ„Ę£ś"},
    "Russian": {0: "1234567890йцукенгшщзфывапролджячсмитьбю.", SHIFT: '!"№;%:?*()ЙЦУКЕНГШЩЗФЫВАП'},
    "Persian": {0: "1234567890ضصثقفغعهخحشسیبلاتنمکظطزرذدئو./", CTRL | SHIFT: "\u200d\u200c\u200e\u200f"},
}
SPACE = (" ", "Space", 32, " ")
ENTER = ("Enter", "Enter", 13, "\r")
BACKSPACE = ("Backspace", "Backspace", 8, "")
ARROWS = [(name, name, 37 + at, "") for at, name in enumerate(["ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"])]
PAUSES_MS = [0, 0, 0, 150, 600, 900, 3000]


class Typist:
    """The page's clock jumps between words, so that slow typing takes no time to test."""

    def __init__(self, page, seed):
        self.page = page
        self.chance = random.Random(seed)
        self.devtools = page.context.new_cdp_session(page)
        page.clock.install()

    def strike(self, key, code, key_code=0, text="", *, modifiers=0, times=1):
        """Press a key, and hold it down until it has come this many times."""
        event = {"key": key, "code": code, "windowsVirtualKeyCode": key_code, "modifiers": modifiers}
        for at in range(times):
            self.devtools.send(
                "Input.dispatchKeyEvent", event | {"type": "keyDown", "text": text, "autoRepeat": at > 0}
            )
        self.devtools.send("Input.dispatchKeyEvent", event | {"type": "keyUp"})

    def type_in_every_layout(self):
        """Type a few words in each layout, and one through an input method."""
        self.page.clock.fast_forward(1000)
        # These come first, because a later letter may move the focus off a button.
        self.strike(*SPACE)
        self.strike(*ENTER)
        for layout in self.chance.sample(list(LAYOUTS.values()), k=len(LAYOUTS)):
            for modifiers in layout:
                self._type_word(layout, modifiers)
        self._compose("かきく")

    def _type_word(self, layout, modifiers):
        keys = [pair for pair in zip(layout[modifiers], CODES, strict=False) if pair[0] != " "]
        for character, code in self.chance.choices(keys, k=self.chance.randint(1, 5)):
            if character == DEAD:
                self.strike("Dead", code, modifiers=modifiers)
            else:
                self.strike(character, code, text=character, modifiers=modifiers)
        if pause := self.chance.choice(PAUSES_MS):
            self.page.clock.fast_forward(pause)
        ending = self.chance.choice([SPACE, SPACE, ENTER, ENTER, BACKSPACE, self.chance.choice(ARROWS)])
        # A quick typist has not always let go of Shift, AltGr or Option by the end of the word.
        if modifiers == CTRL | SHIFT or self.chance.random() < 0.5:
            modifiers = 0
        self.strike(*ending, modifiers=modifiers, times=self.chance.choice([1, 1, 3]))

    def _compose(self, word):
        for length in range(1, len(word) + 1):
            self.strike("Process", "KeyA", 229)
            self.devtools.send(
                "Input.imeSetComposition", {"text": word[:length], "selectionStart": 0, "selectionEnd": 0}
            )
        self.strike("Enter", "Enter", 229)
        self.devtools.send("Input.insertText", {"text": word})
