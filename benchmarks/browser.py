"""A large batch in a real Chromium."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from functools import partial

from playwright.async_api import async_playwright

from tests.support.server import PASSWORD

from .bench import AGENT, Row, milliseconds, new_console

_AFTER_THE_NEXT_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


async def opened_batch(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        console.set_password(console.admin.name)
        threads = [console.admin.start(AGENT, f"ask {size}") for size in (500, 50)]
        for thread in threads:
            await asyncio.to_thread(thread.rested)
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = await browser.new_page(base_url=console.url)
            await page.goto("/login/")
            await page.get_by_label("Username").fill(console.admin.name)
            await page.get_by_label("Password").fill(PASSWORD)
            await page.get_by_role("button", name="Sign in").click()
            await page.wait_for_url("/")

            async def open_batch(thread_id: str) -> None:
                await page.goto(f"/threads/{thread_id}/")
                await page.wait_for_selector(".card[data-current] .approve")
                await page.evaluate(_AFTER_THE_NEXT_PAINT)

            works = [partial(open_batch, thread.id) for thread in threads]
            await milliseconds(*works, rounds=1)
            times = await milliseconds(*works, rounds=11, pause=1)
    yield Row("Opening a batch of 500 in Chromium", *times, "ms", 3)
